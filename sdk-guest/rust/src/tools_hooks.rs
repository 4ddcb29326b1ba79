//! The inputs of tools and hooks, and the encoding of what a hook decides.

use crate::{Error, Json, Result, object};

/// A call of a tool.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ToolCall {
    /// The tool's name in the manifest. A hook gets the full name, as `PLUGIN.TOOL`.
    pub name: String,
    /// The id of the calling agent.
    pub caller: String,
    /// The arguments, which the host has checked against the tool's schema.
    pub arguments: Json,
}

impl ToolCall {
    pub(crate) fn new(mut input: Json, name: &str, arguments: &str) -> Self {
        ToolCall {
            name: input.take(name).into_string().unwrap_or_default(),
            caller: input.take("caller").into_string().unwrap_or_default(),
            arguments: input.take(arguments),
        }
    }
}

/// A send, as a hook sees it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SendEvent {
    /// The sender's agent id.
    pub from: String,
    /// The recipient of a direct message.
    pub agent: Option<String>,
    /// The channel, or None for a direct message.
    pub channel: Option<String>,
    /// The text.
    pub content: String,
    /// The message's id, once it has been sent.
    pub message_id: Option<String>,
    /// Every field of the send but `content`, such as `priority`.
    pub input: Json,
}

impl SendEvent {
    pub(crate) fn new(mut event: Json) -> Self {
        let mut input = event.take("input");
        SendEvent {
            from: event.take("from").into_string().unwrap_or_default(),
            agent: input["destinationAgentId"].as_str().map(String::from),
            channel: input["channelId"].as_str().map(String::from),
            content: input.take("content").into_string().unwrap_or_default(),
            message_id: event.take("messageId").into_string(),
            input,
        }
    }
}

pub(crate) fn run_sending_hook(
    hook: fn(&mut SendEvent) -> Result<()>,
    event: Json,
) -> Result<Json> {
    let mut send = SendEvent::new(event);
    let content = send.content.clone();
    match hook(&mut send) {
        Ok(()) if send.content == content => Ok(object! {}),
        Ok(()) => Ok(object! {"content": send.content}),
        Err(Error::Refused(reason)) => Ok(object! {"cancel": true, "reason": reason}),
        Err(error) => Err(error),
    }
}

pub(crate) fn run_tool_call_hook(
    hook: fn(&mut ToolCall) -> Result<()>,
    event: Json,
) -> Result<Json> {
    let mut call = ToolCall::new(event, "tool", "params");
    let arguments = call.arguments.clone();
    match hook(&mut call) {
        Ok(()) if call.arguments == arguments => Ok(object! {}),
        Ok(()) => Ok(object! {"params": call.arguments}),
        Err(Error::Refused(reason)) => Ok(object! {"block": true, "reason": reason}),
        Err(error) => Err(error),
    }
}
