use crate::context::Changes;
use crate::error::millis;
use crate::tools_hooks::{run_sending_hook, run_tool_call_hook};
use crate::{Context, Conversation, Error, Json, Message, Result, SendEvent, Timer, ToolCall};
use crate::{instance, object};

/// The host accepts 8 MiB from one call. 64 bytes are left for the JSON around the outcomes.
const OUTPUT_LIMIT: usize = (8 << 20) - 64;
/// No handler starts once the output is this large, because its outcome might not fit.
const OUTPUT_SOFT_LIMIT: usize = 4 << 20;

/// A plugin's handlers. Make it a constant, and pass it to [`export!`](crate::export).
///
/// Hooks run on separate instances, and may read but not write. Each hook must be in the manifest,
/// and sees only what `permissions.intercept` covers.
#[derive(Clone, Copy, Default)]
pub struct Plugin {
    concurrent: bool,
    start: Option<fn() -> Result<()>>,
    message: Option<fn(&mut Context, &Message) -> Result<()>>,
    timer: Option<fn(&mut Context, &Timer) -> Result<()>>,
    tool: Option<fn(&mut Context, &ToolCall) -> Result<Json>>,
    sending: Option<fn(&mut SendEvent) -> Result<()>>,
    sent: Option<fn(&SendEvent) -> Result<()>>,
    before_tool_call: Option<fn(&mut ToolCall) -> Result<()>>,
}

/// Makes a [`Plugin`] the one that this module exports. Use it once.
#[macro_export]
macro_rules! export {
    ($plugin:expr) => {
        const _: $crate::Plugin = $plugin;
        $crate::export!(@ $plugin, "on_start");
        $crate::export!(@ $plugin, "on_messages");
        $crate::export!(@ $plugin, "on_timer");
        $crate::export!(@ $plugin, "on_tool");
        $crate::export!(@ $plugin, "on_hook");
    };
    (@ $plugin:expr, $name:literal) => {
        #[cfg(target_family = "wasm")]
        const _: () = {
            #[unsafe(export_name = $name)]
            extern "C" fn __macp_export() -> i32 {
                $plugin.__serve($name)
            }
        };
    };
}

impl Plugin {
    /// A plugin with no handlers.
    pub const fn new() -> Self {
        Plugin {
            concurrent: false,
            start: None,
            message: None,
            timer: None,
            tool: None,
            sending: None,
            sent: None,
            before_tool_call: None,
        }
    }

    /// Declares that the plugin may serve many conversations at the same time, each on an instance
    /// of its own. The turns of one conversation still run in order. Instances share no memory, so
    /// the plugin must not keep state in statics from one call to the next.
    pub const fn concurrent(mut self) -> Self {
        self.concurrent = true;
        self
    }

    /// Registers a function to run on every new instance, before any handler. An error on the first
    /// instance disables the plugin.
    pub const fn on_start(mut self, handler: fn() -> Result<()>) -> Self {
        self.start = Some(handler);
        self
    }

    /// Registers the handler for messages. Without a handler, messages stay queued until the plugin
    /// polls.
    pub const fn on_message(mut self, handler: fn(&mut Context, &Message) -> Result<()>) -> Self {
        self.message = Some(handler);
        self
    }

    /// Registers the handler for timers. After an error the timer fires again later.
    pub const fn on_timer(mut self, handler: fn(&mut Context, &Timer) -> Result<()>) -> Self {
        self.timer = Some(handler);
        self
    }

    /// Registers the handler for all the tools in the manifest. Its effects commit before the
    /// caller gets the result. An error goes to the caller, and nothing is retried.
    pub const fn on_tool(mut self, handler: fn(&mut Context, &ToolCall) -> Result<Json>) -> Self {
        self.tool = Some(handler);
        self
    }

    /// Registers the `message_sending` hook. It may change the `content`, or return
    /// [`Error::Refused`]. After any other error the message is not sent, but the sender may try
    /// again.
    pub const fn on_sending(mut self, hook: fn(&mut SendEvent) -> Result<()>) -> Self {
        self.sending = Some(hook);
        self
    }

    /// Registers the `message_sent` hook. It runs after the commit, at most once.
    pub const fn on_sent(mut self, hook: fn(&SendEvent) -> Result<()>) -> Self {
        self.sent = Some(hook);
        self
    }

    /// Registers the `before_tool_call` hook. It may change the `arguments`, or return
    /// [`Error::Refused`]. After any other error the call fails as unavailable.
    pub const fn before_tool_call(mut self, hook: fn(&mut ToolCall) -> Result<()>) -> Self {
        self.before_tool_call = Some(hook);
        self
    }

    #[doc(hidden)]
    #[cfg(target_family = "wasm")]
    pub fn __serve(self, export: &str) -> i32 {
        crate::sys::serve(|input| self.call(export, input))
    }

    /// Runs an export, and returns its output as JSON.
    pub(crate) fn call(self, export: &str, input: Json) -> Result<String> {
        match export {
            "on_start" => self.start(input),
            "on_messages" => self.deliver(input),
            "on_timer" => self.fire(input),
            "on_tool" => self.run_tool(input),
            _ => self.run_hook(input).map(|output| output.to_string()),
        }
    }

    fn start(self, input: Json) -> Result<String> {
        instance::SETTINGS.set(input);
        if let Some(handler) = self.start {
            handler()?;
        }
        let has_hook =
            self.sending.is_some() || self.sent.is_some() || self.before_tool_call.is_some();
        let unhandled = [
            self.message.is_none().then_some("on_messages"),
            self.timer.is_none().then_some("on_timer"),
            self.tool.is_none().then_some("on_tool"),
            (!has_hook).then_some("on_hook"),
        ];
        let unhandled: Json = unhandled.into_iter().flatten().collect();
        Ok(object! {"unhandled": unhandled, "concurrent": self.concurrent}.to_string())
    }

    /// Runs the handler for each message of a batch. If a delivery gets no outcome here, the host
    /// delivers it again and does not count a failure.
    fn deliver(self, mut input: Json) -> Result<String> {
        let Some(handler) = self.message else {
            return Err(Error::Failed("macp: there is no on_message".into()));
        };
        let mut earlier = Changes::new();
        let mut outcomes = String::new();
        let conversation = Conversation::read(&input["conversation"]);
        for delivery in input.take("deliveries").into_items() {
            let message = Message::new(delivery);
            let mut c = Context::new(Some(&message), &earlier);
            c.conversation = conversation.as_ref();
            let result = handler(&mut c, &message);
            let ends_batch = c.ends_batch && result.is_ok();
            let result = result.map(|()| (c.effects, c.written));
            let (outcome, written) = encode_outcome(&message.envelope["deliveryId"], result);
            if outcomes.len() + outcome.len() > OUTPUT_LIMIT {
                break;
            }
            if !outcomes.is_empty() {
                outcomes.push(',');
            }
            outcomes += &outcome;
            earlier.extend(written);
            if ends_batch || outcomes.len() > OUTPUT_SOFT_LIMIT {
                break;
            }
        }
        Ok(format!(r#"{{"outcomes":[{outcomes}]}}"#))
    }

    fn fire(self, mut input: Json) -> Result<String> {
        let timer = Timer {
            name: input.take("name").into_string().unwrap_or_default(),
            data: input.take("data"),
        };
        let earlier = Changes::new();
        let mut c = Context::new(None, &earlier);
        match self.timer.map_or(Ok(()), |handler| handler(&mut c, &timer)) {
            Ok(()) => within_limit(object! {"effects": c.effects}),
            Err(Error::RetryAfter(delay)) => {
                Ok(object! {"retryAfterMs": millis(delay)}.to_string())
            }
            Err(error) => Err(error),
        }
    }

    fn run_tool(self, input: Json) -> Result<String> {
        let Some(handler) = self.tool else {
            return Err(Error::Failed("macp: there is no on_tool".into()));
        };
        let earlier = Changes::new();
        let mut c = Context::new(None, &earlier);
        handler(&mut c, &ToolCall::new(input, "name", "arguments"))
            .and_then(|result| within_limit(object! {"result": result, "effects": c.effects}))
            .or_else(|error| Ok(object! {"error": shortened_message(&error)}.to_string()))
    }

    fn run_hook(self, mut input: Json) -> Result<Json> {
        let event = input.take("event");
        let name = input["name"].as_str().unwrap_or_default();
        let output = match name {
            "message_sending" => self.sending.map(|hook| run_sending_hook(hook, event)),
            "before_tool_call" => self
                .before_tool_call
                .map(|hook| run_tool_call_hook(hook, event)),
            "message_sent" => self
                .sent
                .map(|hook| hook(&SendEvent::new(event)).map(|()| object! {})),
            _ => None,
        };
        output.ok_or_else(|| {
            Error::Failed(format!("macp: there is no handler for the hook {name}"))
        })?
    }
}

/// Returns a delivery's outcome as JSON, and the changes that it will commit.
fn encode_outcome(id: &Json, result: Result<(Vec<Json>, Changes)>) -> (String, Changes) {
    let done = result.and_then(|(effects, written)| {
        let outcome = within_limit(object! {"deliveryId": id, "effects": effects})?;
        Ok((outcome, written))
    });
    let failure = match done {
        Ok(done) => return done,
        Err(Error::RetryAfter(delay)) => object! {"deliveryId": id, "retryAfterMs": millis(delay)},
        Err(error) => object! {
            "deliveryId": id,
            "error": shortened_message(&error),
            "permanent": matches!(error, Error::Permanent(_)),
        },
    };
    (failure.to_string(), Changes::new())
}

fn within_limit(output: Json) -> Result<String> {
    let text = output.to_string();
    if text.len() > OUTPUT_LIMIT {
        let why = "macp: the handler's result and effects are over the 8 MiB that the host takes";
        return Err(Error::Permanent(why.into()));
    }
    Ok(text)
}

/// Returns at most 4,096 characters of an error's text. An error may quote a whole message, and
/// must still fit in the output.
pub(crate) fn shortened_message(error: &Error) -> String {
    let mut text = error.to_string();
    if let Some((end, _)) = text.char_indices().nth(4096) {
        text.truncate(end);
        text.push('…');
    }
    text
}
