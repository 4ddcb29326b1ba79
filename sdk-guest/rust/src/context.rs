use std::collections::BTreeMap;
use std::time::Duration;

use crate::error::millis;
use crate::{Draft, Error, Json, Message, Refusal, Result, new_id, object, ops};

/// The sender of the host's own notices.
const HOST_AGENT_ID: &str = "macp:host";

/// State that is not yet committed: each key's new value, or None if it is deleted.
pub(crate) type Changes = BTreeMap<String, Option<Json>>;

/// Collects what one handler does. The host commits it all together after the
/// handler succeeds. If it refuses any of it, none of it happens and the
/// handler counts as failed.
pub struct Context<'a> {
    /// None in a timer or a tool.
    message: Option<&'a Message>,
    /// The changes of the handlers before this one in the batch.
    earlier: &'a Changes,
    pub(crate) written: Changes,
    pub(crate) effects: Vec<Json>,
    /// There is an optional change to state, which the host may yet skip.
    pub(crate) unsure: bool,
}

impl<'a> Context<'a> {
    pub(crate) fn new(message: Option<&'a Message>, earlier: &'a Changes) -> Self {
        Context {
            message,
            earlier,
            written: Changes::new(),
            effects: Vec::new(),
            unsure: false,
        }
    }

    /// Answers the message in hand, directly to its sender. It needs no grant.
    /// A notice from the host cannot be answered, and this then does nothing.
    pub fn reply(&mut self, draft: impl Into<Draft>) -> Result<()> {
        let Some(message) = self.message else {
            let why = "macp: a timer or a tool has no message to reply to; send with replyTo";
            return Err(Error::Failed(why.into()));
        };
        let Draft(mut input) = draft.into();
        if input["content"].as_str() == Some("") {
            return Err(Error::Permanent("macp: a reply cannot be empty".into()));
        }
        if message.from != HOST_AGENT_ID {
            input.insert("destinationAgentId", &message.from);
            input.insert("replyTo", &message.id);
            self.effect("send_direct", input);
        }
        Ok(())
    }

    /// Writes to an agent, and returns the id that an answer will have in
    /// `reply_to`. It needs the `direct` grant, unless its `replyTo` names a
    /// message from that agent.
    pub fn send(&mut self, agent_id: &str, draft: impl Into<Draft>) -> String {
        let draft = draft.into().with("destinationAgentId", agent_id);
        self.post("send_direct", draft)
    }

    /// Writes to a channel that the agent is in, and returns the message's id.
    pub fn broadcast(&mut self, channel_id: &str, draft: impl Into<Draft>) -> String {
        self.post("send_channel", draft.into().with("channelId", channel_id))
    }

    fn post(&mut self, op: &str, draft: Draft) -> String {
        let chosen = draft.0["messageId"].as_str();
        let id = chosen.map_or_else(new_id, String::from);
        self.effect(op, draft.with("messageId", &id).0);
        id
    }

    /// Reads a key's value, or null. It sees what is set but not yet committed.
    pub fn get(&self, key: &str) -> Result<Json, Refusal> {
        match self.written.get(key).or_else(|| self.earlier.get(key)) {
            Some(value) => Ok(value.clone().unwrap_or_default()),
            None => Ok(ops::state_get(object! {"key": key})?.take("value")),
        }
    }

    /// Returns, in key order, up to `limit` entries whose keys have the prefix
    /// and follow `after`. It sees what is set but not yet committed.
    pub fn list(
        &self,
        prefix: &str,
        after: &str,
        limit: usize,
    ) -> Result<Vec<(String, Json)>, Refusal> {
        let mut entries = BTreeMap::new();
        let (mut from, mut more) = (after.to_owned(), true);
        while more && entries.len() < limit {
            let query = object! {"prefix": prefix, "after": &from, "limit": limit.min(1000)};
            let mut page = ops::state_list(query)?;
            more = page["more"].as_bool() == Some(true);
            for mut entry in page.take("entries").into_items() {
                from = entry.take("key").into_string().unwrap_or_default();
                if !self.written.contains_key(&from) && !self.earlier.contains_key(&from) {
                    entries.insert(from.clone(), entry.take("value"));
                }
            }
        }
        for (key, change) in self.earlier.iter().chain(&self.written) {
            if key.starts_with(prefix) && key.as_str() > after {
                match change {
                    Some(value) => entries.insert(key.clone(), value.clone()),
                    None => entries.remove(key),
                };
            }
        }
        Ok(entries.into_iter().take(limit).collect())
    }

    /// Stores a value under a key, in the agent's private, durable state.
    pub fn set(&mut self, key: &str, value: impl Into<Json>) {
        self.effect("state_set", object! {"key": key, "value": value.into()});
    }

    /// Removes a key.
    pub fn delete(&mut self, key: &str) {
        self.effect("state_delete", object! {"key": key});
    }

    /// Sets a durable timer, or replaces the one of that name.
    pub fn schedule(&mut self, name: &str, after: Duration, data: impl Into<Json>) {
        let input = object! {"name": name, "afterMs": millis(after), "data": data.into()};
        self.effect("schedule", input);
    }

    /// Removes a timer.
    pub fn unschedule(&mut self, name: &str) {
        self.effect("unschedule", object! {"name": name});
    }

    /// Adds any operation that can be an effect, by its bare name.
    pub fn effect(&mut self, op: &str, input: Json) {
        self.add(op, input, false);
    }

    /// Adds an effect that is skipped if the host refuses it. This handler's own reads
    /// see such a change to state. Other handlers see it only once it has committed.
    pub fn optional_effect(&mut self, op: &str, input: Json) {
        self.add(op, input, true);
    }

    fn add(&mut self, op: &str, input: Json, optional: bool) {
        if let ("state_set" | "state_delete", Some(key)) = (op, input["key"].as_str()) {
            let value = (op == "state_set").then(|| input["value"].clone());
            self.written.insert(key.into(), value);
            self.unsure |= optional;
        }
        let effect = object! {"op": op, "input": input, "optional": optional};
        self.effects.push(effect);
    }
}
