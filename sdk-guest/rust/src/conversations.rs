use crate::{Context, Json, Refusal, object, ops};

/// One of the agent's conversations.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Conversation {
    /// The sender, for direct messages and tool calls.
    pub from: Option<String>,
    /// The channel, for a channel's messages.
    pub channel: Option<String>,
    /// The run, for a run's events.
    pub run: Option<String>,
    /// None for the default conversation of the sender or the channel.
    pub name: Option<String>,
}

impl Conversation {
    /// Returns None for null.
    pub(crate) fn read(json: &Json) -> Option<Self> {
        let text = |field: &str| json[field].as_str().map(String::from);
        (!json.is_null()).then(|| Conversation {
            from: text("from"),
            channel: text("channelId"),
            run: text("runId"),
            name: text("name"),
        })
    }
}

impl From<&Conversation> for Json {
    fn from(c: &Conversation) -> Self {
        let fields = [
            ("from", &c.from),
            ("channelId", &c.channel),
            ("runId", &c.run),
            ("name", &c.name),
        ];
        let mut json = object! {};
        for (field, value) in fields {
            if let Some(value) = value {
                json.insert(field, value);
            }
        }
        json
    }
}

impl Context<'_> {
    /// The conversation of the current message. It is None unless the plugin is
    /// [concurrent](crate::Plugin::concurrent), and in the handler of a timer or a tool. Those
    /// handlers can still use their conversation's history and state.
    pub fn conversation(&self) -> Option<&Conversation> {
        self.conversation
    }

    /// Returns the entries of the conversation's newest exchanges that fit in `max_bytes`, oldest
    /// first. It does not include what this handler has appended.
    pub fn history(&self, max_bytes: usize) -> Result<Vec<Json>, Refusal> {
        let mut result = ops::history_read(object! {"maxBytes": max_bytes})?;
        Ok(result.take("entries").into_items())
    }

    /// Adds entries, each as `{role, text, data}`, to the conversation's history.
    pub fn append_history(&mut self, entries: impl IntoIterator<Item = Json>) {
        let entries: Json = entries.into_iter().collect();
        self.effect("history_append", object! {"entries": entries});
    }

    /// Like [`get`](Self::get), for the state that is private to the conversation.
    pub fn conversation_get(&self, key: &str) -> Result<Json, Refusal> {
        match self.conversation_written.get(key) {
            Some(value) => Ok(value.clone()),
            None => Ok(ops::conversation_get(object! {"key": key})?.take("value")),
        }
    }

    /// Like [`set`](Self::set), for the state that is private to the conversation. Null removes the
    /// key.
    pub fn conversation_set(&mut self, key: &str, value: impl Into<Json>) {
        let input = object! {"key": key, "value": value.into()};
        self.effect("conversation_set", input);
    }

    /// Remembers an effect that changes the conversation's state, so that this handler's reads see
    /// it.
    pub(crate) fn record_conversation_change(&mut self, op: &str, input: &Json) {
        self.ends_batch |= matches!(op, "conversation_set" | "history_append");
        if let ("conversation_set", Some(key)) = (op, input["key"].as_str()) {
            let named = Conversation::read(&input["conversation"]);
            if named.is_none() || named.as_ref() == self.conversation {
                let value = input["value"].clone();
                self.conversation_written.insert(key.into(), value);
            }
        }
    }
}
