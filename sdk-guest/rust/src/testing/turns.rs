//! The fake host's questions and idempotency keys.

use std::collections::BTreeMap;

use crate::{Json, Refusal, new_id, object};

type Answerer = Box<dyn FnMut(&Json) -> Option<String>>;

#[derive(Default)]
pub(super) struct Turns {
    pub(super) answerer: Option<Answerer>,
    /// The id of the current turn. It is the same in every attempt.
    id: String,
    can_ask: bool,
    unnamed_keys: u64,
    /// The keys that have been given out, by turn, name and number.
    keys: BTreeMap<(String, String, u64), String>,
    /// The results of the questions, by request id, until the plugin reads them.
    answers: BTreeMap<String, Result<Json, Refusal>>,
}

impl Turns {
    pub(super) fn begin(&mut self, id: String, can_ask: bool) {
        self.id = id;
        self.can_ask = can_ask;
        self.unnamed_keys = 0;
        self.answers.clear();
    }

    /// Performs an operation. Returns None if it is not about turns.
    pub(super) fn apply(&mut self, op: &str, input: &Json) -> Option<Result<Json, Refusal>> {
        let text = |field: &str| input[field].as_str().unwrap_or_default();
        Some(match op {
            "ask" => self.ask(input),
            "answer" => self
                .answers
                .remove(text("requestId"))
                .unwrap_or_else(|| Err(Refusal::new("MACP_ERR_NOT_FOUND", "no such question"))),
            "idempotency_key" => Ok(self.idempotency_key(text("name"))),
            _ => return None,
        })
    }

    fn ask(&mut self, input: &Json) -> Result<Json, Refusal> {
        if !self.can_ask {
            let why = "only the turn of a message or a timer can ask";
            return Err(Refusal::new("MACP_ERR_WRONG_STATE", why));
        }
        let Some(answerer) = &mut self.answerer else {
            panic!("the plugin asked a question, which needs Host::answer");
        };
        let id = new_id();
        let agent_id = &input["agentId"];
        let result = match answerer(input) {
            Some(content) => Ok(object! {"answer": object! {
                "messageId": new_id(),
                "from": object! {"agentId": agent_id},
                "replyTo": &id,
                "content": content,
            }}),
            None => Err(Refusal {
                metadata: object! {"reason": "timeout", "agentId": agent_id, "messageId": &id},
                ..Refusal::new("MACP_ERR_NO_ANSWER", "the time for an answer ran out")
            }),
        };
        self.answers.insert(id.clone(), result);
        Ok(object! {"requestId": &id, "messageId": &id})
    }

    fn idempotency_key(&mut self, name: &str) -> Json {
        let mut number = 0;
        if name.is_empty() {
            self.unnamed_keys += 1;
            number = self.unnamed_keys;
        }
        let entry = self.keys.entry((self.id.clone(), name.into(), number));
        object! {"key": entry.or_insert_with(new_id).as_str()}
    }
}
