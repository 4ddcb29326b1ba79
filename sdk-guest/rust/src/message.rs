use crate::{Json, object};

/// One delivery to this agent.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Message {
    /// The message's id, which a reply has in `replyTo`.
    pub id: String,
    /// The sender's agent id.
    pub from: String,
    /// The channel, or None for a direct message.
    pub channel: Option<String>,
    /// The name of the message's conversation, or None for the default conversation.
    pub conversation: Option<String>,
    /// The sender's `type`: a label to branch on.
    pub kind: String,
    /// The text, byte for byte as it was sent.
    pub content: String,
    /// The id of the message that this one answers.
    pub reply_to: Option<String>,
    /// The number of this attempt, starting at 1.
    pub attempt: u64,
    /// Every field of the delivery but `content`, such as `priority`.
    pub envelope: Json,
}

impl Message {
    pub(crate) fn new(mut delivery: Json) -> Self {
        let text = |field: &Json| field.as_str().map(String::from);
        Message {
            id: text(&delivery["messageId"]).unwrap_or_default(),
            from: text(&delivery["from"]["agentId"]).unwrap_or_default(),
            channel: text(&delivery["channelId"]),
            conversation: text(&delivery["conversation"]),
            kind: text(&delivery["type"]).unwrap_or_default(),
            content: delivery.take("content").into_string().unwrap_or_default(),
            reply_to: text(&delivery["replyTo"]),
            attempt: delivery["attempt"].as_u64().unwrap_or(1),
            envelope: delivery,
        }
    }
}

/// A timer that is due.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Timer {
    /// The name that the timer was scheduled under, or has in the manifest.
    pub name: String,
    /// The data that the timer was scheduled with, or null.
    pub data: Json,
}

/// A message to be sent. Any function that takes a draft also takes plain text.
#[derive(Clone, Debug)]
pub struct Draft(pub(crate) Json);

impl Draft {
    /// Starts a message with its content.
    pub fn new(content: impl Into<String>) -> Self {
        Draft(object! {"content": content.into()})
    }

    /// Sets a field of `send_direct`, such as `priority`, `type`, `replyTo` or `conversation`.
    #[must_use]
    pub fn with(mut self, field: &str, value: impl Into<Json>) -> Self {
        self.0.insert(field, value);
        self
    }
}

impl<T: Into<String>> From<T> for Draft {
    fn from(content: T) -> Self {
        Draft::new(content)
    }
}
