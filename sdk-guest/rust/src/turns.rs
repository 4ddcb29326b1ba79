use std::time::Duration;

use crate::{Context, Draft, Message, Refusal, object, ops};

/// The host waits for an answer for at most 10 years.
const MAX_TIMEOUT_MS: u128 = 315_576_000_000;

impl Context<'_> {
    /// Sends a question at once, and returns the first reply from that agent. With no timeout it
    /// waits for 30 days. [`Draft::with`] sets any other field of the operation `ask`.
    ///
    /// The host ends the call meanwhile, and replays the handler when the answer has come. The
    /// refusal's code is `MACP_ERR_NO_ANSWER` if the agent fails or the time runs out. Asking anyone
    /// but the sender of the current message needs the `direct` grant.
    pub fn ask(
        &self,
        agent_id: &str,
        question: impl Into<Draft>,
        timeout: Option<Duration>,
    ) -> Result<Message, Refusal> {
        let Draft(mut input) = question.into().with("agentId", agent_id);
        if let Some(timeout) = timeout {
            let timeout_ms = timeout.as_millis().clamp(1, MAX_TIMEOUT_MS) as u64;
            input.insert("timeoutMs", timeout_ms);
        }
        let request_id = ops::ask(input)?.take("requestId");
        let answer = ops::answer(object! {"requestId": request_id})?.take("answer");
        Ok(Message::new(answer))
    }

    /// Returns a key for a request's `Idempotency-Key` header, which is the same in every attempt
    /// at this turn. The same name gives the same key. With an empty name, each call gives the
    /// turn's next key.
    pub fn idempotency_key(&self, name: &str) -> Result<String, Refusal> {
        let key = ops::idempotency_key(object! {"name": name})?.take("key");
        Ok(key.into_string().unwrap_or_default())
    }
}
