use std::collections::BTreeMap;
use std::time::Duration;

use crate::error::millis;
use crate::{Conversation, Draft, Error, Json, Message, Refusal, Result, new_id, object, ops};

/// The sender of the host's own notices.
const HOST_AGENT_ID: &str = "macp:host";

/// State that is not yet committed: each key's new value, or None if it is deleted.
pub(crate) type Changes = BTreeMap<String, Option<Json>>;

/// Collects the effects of one handler. The host commits them together after the handler succeeds.
/// If the host refuses any effect, none of them happens and the handler counts as failed.
pub struct Context<'a> {
    /// None in a timer or a tool.
    message: Option<&'a Message>,
    /// The changes of the handlers before this one in the batch.
    earlier: &'a Changes,
    pub(crate) written: Changes,
    pub(crate) effects: Vec<Json>,
    /// Set only for a message of a concurrent plugin.
    pub(crate) conversation: Option<&'a Conversation>,
    /// This handler's changes to the conversation's state.
    pub(crate) conversation_written: BTreeMap<String, Json>,
    /// Whether the next handler could read a change of this one only once the host has committed it.
    pub(crate) ends_batch: bool,
}

impl<'a> Context<'a> {
    pub(crate) fn new(message: Option<&'a Message>, earlier: &'a Changes) -> Self {
        Context {
            message,
            earlier,
            written: Changes::new(),
            effects: Vec::new(),
            conversation: None,
            conversation_written: BTreeMap::new(),
            ends_batch: false,
        }
    }

    /// Answers the current message with a direct message to its sender. It needs no grant. If the
    /// message is a notice from the host, this does nothing.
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

    /// Sends a direct message to an agent. Returns the message's id, which an answer will have in
    /// `reply_to`. It needs the `direct` grant, unless the draft's `replyTo` names a message from
    /// that agent.
    pub fn send(&mut self, agent_id: &str, draft: impl Into<Draft>) -> String {
        let draft = draft.into().with("destinationAgentId", agent_id);
        self.send_with_id("send_direct", draft)
    }

    /// Sends a message to a channel that the agent has joined, and returns the message's id.
    pub fn broadcast(&mut self, channel_id: &str, draft: impl Into<Draft>) -> String {
        self.send_with_id("send_channel", draft.into().with("channelId", channel_id))
    }

    /// Cancels a message that the plugin has sent. Its turn stops or never starts, and the plugin
    /// gets a reply of type `macp.cancelled`.
    pub fn cancel(&mut self, message_id: &str) {
        self.effect("cancel", object! {"messageId": message_id});
    }

    fn send_with_id(&mut self, op: &str, draft: Draft) -> String {
        let chosen = draft.0["messageId"].as_str();
        let id = chosen.map_or_else(new_id, String::from);
        self.effect(op, draft.with("messageId", &id).0);
        id
    }

    /// Returns a key's value, or null. It sees changes that are not yet committed.
    pub fn get(&self, key: &str) -> Result<Json, Refusal> {
        match self.written.get(key).or_else(|| self.earlier.get(key)) {
            Some(value) => Ok(value.clone().unwrap_or_default()),
            None => Ok(ops::state_get(object! {"key": key})?.take("value")),
        }
    }

    /// Returns up to `limit` entries, in key order, whose keys have the prefix and sort after
    /// `after`. It sees changes that are not yet committed.
    pub fn list(
        &self,
        prefix: &str,
        after: &str,
        limit: usize,
    ) -> Result<Vec<(String, Json)>, Refusal> {
        let mut entries = BTreeMap::new();
        let mut from = after.to_owned();
        let mut more = true;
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

    /// Sets a durable timer, or replaces the timer with that name.
    pub fn schedule(&mut self, name: &str, after: Duration, data: impl Into<Json>) {
        let input = object! {"name": name, "afterMs": millis(after), "data": data.into()};
        self.effect("schedule", input);
    }

    /// Removes a timer.
    pub fn unschedule(&mut self, name: &str) {
        self.effect("unschedule", object! {"name": name});
    }

    /// Adds any operation that can be an effect, by its name without a prefix.
    pub fn effect(&mut self, op: &str, input: Json) {
        self.add(op, input, false);
    }

    /// Adds an effect that the host skips if it refuses it. If the effect changes state, this
    /// handler's own reads see the change at once, and other handlers see it only after it has
    /// committed.
    pub fn optional_effect(&mut self, op: &str, input: Json) {
        self.add(op, input, true);
    }

    fn add(&mut self, op: &str, input: Json, optional: bool) {
        if let ("state_set" | "state_delete", Some(key)) = (op, input["key"].as_str()) {
            let value = (op == "state_set").then(|| input["value"].clone());
            self.written.insert(key.into(), value);
            self.ends_batch |= optional;
        }
        self.record_conversation_change(op, &input);
        let effect = object! {"op": op, "input": input, "optional": optional};
        self.effects.push(effect);
    }
}
