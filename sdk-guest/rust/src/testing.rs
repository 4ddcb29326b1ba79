//! Runs a plugin's handlers in `cargo test`, with no Wasm and no host.

mod turns;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::mem;
use std::time::Duration;

use crate::{Conversation, Draft, Error, Json, Plugin, Refusal, Result, new_id, object};
use turns::Turns;

/// A fake macp-host. It keeps state, histories and timers, and records what is sent. It does not
/// check grants or inputs. A thread can have only one `Host` at a time.
pub struct Host {
    plugin: Plugin,
    started: bool,
    concurrent: bool,
    on_this_thread: PhantomData<*const ()>,
}

/// What a handler did, if it succeeded.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Done {
    /// The inputs of the handler's sends: first its direct calls, and then its effects.
    pub sent: Vec<Json>,
    /// The ids of the messages that the handler cancelled.
    pub cancelled: Vec<String>,
    /// All the handler's effects, each as `{op, input, optional}`.
    pub effects: Vec<Json>,
    /// What a tool returned, or null.
    pub result: Json,
    /// The delay that a timer's handler has asked for with [`Error::RetryAfter`]. The timer is
    /// still set.
    pub retry_after: Option<Duration>,
}

type Stub = Box<dyn FnMut(Json) -> Result<Json, Refusal>>;

#[derive(Default)]
struct Store {
    state: BTreeMap<String, Json>,
    /// Each timer's data, the conversation that set it, and the id of its turn.
    timers: BTreeMap<String, (Json, Conversation, String)>,
    sent: Vec<Json>,
    cancelled: Vec<String>,
    /// The conversation of the current call.
    conversation: Conversation,
    conversations: BTreeMap<Conversation, StoredConversation>,
}

#[derive(Default)]
struct StoredConversation {
    history: Vec<Json>,
    state: BTreeMap<String, Json>,
}

thread_local! {
    static STORE: RefCell<Store> = RefCell::default();
    static TURNS: RefCell<Turns> = RefCell::default();
    static STUBS: RefCell<BTreeMap<String, Stub>> = RefCell::default();
}

impl Host {
    /// Makes a host with empty state.
    pub fn new(plugin: Plugin) -> Self {
        STORE.take();
        TURNS.take();
        STUBS.take();
        Host {
            plugin,
            started: false,
            concurrent: false,
            on_this_thread: PhantomData,
        }
    }

    /// Sets the answer to direct calls of an operation. Without a stub, a direct call panics unless
    /// it is about state, histories, timers, sending, cancelling, questions or idempotency keys.
    pub fn stub(&mut self, op: &str, answer: impl FnMut(Json) -> Result<Json, Refusal> + 'static) {
        STUBS.with_borrow_mut(|stubs| stubs.insert(op.into(), Box::new(answer)));
    }

    /// Answers the plugin's questions at once. `answerer` gets the input of `ask`, and returns the
    /// answer's content, or None to let the time run out.
    pub fn answer(&mut self, answerer: impl FnMut(&Json) -> Option<String> + 'static) {
        TURNS.with_borrow_mut(|turns| turns.answerer = Some(Box::new(answerer)));
    }

    /// Starts the plugin with any of `{agentId, config, env, forHooks}`. The id is "plugin" by
    /// default. If a test does not call this, the plugin starts before its first handler runs.
    pub fn start(&mut self, mut settings: Json) -> Result<()> {
        fill_defaults(&mut settings, object! {"agentId": "plugin"});
        let output: Json = self.plugin.call("on_start", settings)?.parse()?;
        self.concurrent = output["concurrent"].as_bool() == Some(true);
        self.started = true;
        Ok(())
    }

    /// Passes the plugin a message from "tester". [`Draft::with`] sets any field of the delivery,
    /// such as `from`, `conversation` or `attempt`.
    pub fn deliver(&mut self, message: impl Into<Draft>) -> Result<Done> {
        self.ensure_started()?;
        let Draft(mut delivery) = message.into();
        let defaults = object! {
            "deliveryId": new_id(),
            "messageId": new_id(),
            "from": object! {"agentId": "tester"},
            "type": "discovery",
            "priority": 1,
        };
        fill_defaults(&mut delivery, defaults);
        let conversation = conversation_of(&delivery);
        self.begin_turn(delivery["messageId"].to_string(), true)?;
        let shown = self.concurrent.then_some(&conversation);
        let input = object! {"deliveries": [delivery], "conversation": shown};
        let output = self.call("on_messages", input, conversation)?;
        let outcome = &output["outcomes"][0];
        if let Some(delay) = outcome["retryAfterMs"].as_u64() {
            return Err(Error::RetryAfter(Duration::from_millis(delay)));
        }
        match (outcome["error"].as_str(), outcome["permanent"].as_bool()) {
            (Some(why), Some(true)) => Err(Error::Permanent(why.into())),
            (Some(why), _) => Err(Error::Failed(why.into())),
            (None, _) => Ok(commit(outcome["effects"].items())),
        }
    }

    /// Fires a timer now. It may be a timer that the plugin has set, or one from its manifest.
    pub fn fire(&mut self, name: &str) -> Result<Done> {
        let timer = STORE.with_borrow(|store| store.timers.get(name).cloned());
        let (data, conversation, turn_id) =
            timer.unwrap_or_else(|| (Json::Null, Conversation::default(), new_id()));
        self.begin_turn(turn_id, true)?;
        let input = object! {"name": name, "data": data};
        let output = self.call("on_timer", input, conversation)?;
        let retry_after = output["retryAfterMs"].as_u64().map(Duration::from_millis);
        if retry_after.is_none() {
            STORE.with_borrow_mut(|store| store.timers.remove(name));
        }
        Ok(Done {
            retry_after,
            ..commit(output["effects"].items())
        })
    }

    /// Calls a tool as "tester".
    pub fn call_tool(&mut self, name: &str, arguments: Json) -> Result<Done> {
        let input = object! {"name": name, "arguments": arguments, "caller": "tester"};
        let conversation = Conversation {
            from: Some("tester".into()),
            ..Conversation::default()
        };
        self.begin_turn(new_id(), false)?;
        let mut output = self.call("on_tool", input, conversation)?;
        if let Some(why) = output.take("error").into_string() {
            return Err(Error::Failed(why));
        }
        let result = output.take("result");
        Ok(Done {
            result,
            ..commit(output["effects"].items())
        })
    }

    /// Runs the `message_sending` hook on a send by "tester", and returns the resulting content.
    /// [`Draft::with`] sets any field, such as `channelId`.
    pub fn sending(&mut self, message: impl Into<Draft>) -> Result<String> {
        let Draft(mut input) = message.into();
        let mut output = self.hook(
            "message_sending",
            object! {"from": "tester", "input": &input},
        )?;
        let changed = output.take("content").into_string();
        Ok(changed
            .or(input.take("content").into_string())
            .unwrap_or_default())
    }

    /// Runs the hook `message_sent` on a send by "tester".
    pub fn sent(&mut self, message: impl Into<Draft>) -> Result<()> {
        let event = object! {"from": "tester", "input": message.into().0, "messageId": new_id()};
        self.hook("message_sent", event).map(drop)
    }

    /// Runs the `before_tool_call` hook on a call by "tester", and returns the resulting arguments.
    pub fn before_tool_call(&mut self, name: &str, arguments: Json) -> Result<Json> {
        let event = object! {"caller": "tester", "tool": name, "params": &arguments};
        match self.hook("before_tool_call", event)?.take("params") {
            Json::Null => Ok(arguments),
            changed => Ok(changed),
        }
    }

    /// A key's committed value, or null.
    pub fn state(&self, key: &str) -> Json {
        STORE.with_borrow(|store| store.state.get(key).into())
    }

    /// A conversation's committed history, since its last restart.
    pub fn history(&self, conversation: &Conversation) -> Vec<Json> {
        STORE.with_borrow_mut(|store| store.stored(conversation).history.clone())
    }

    /// Like [`state`](Self::state), for the state that is private to a conversation.
    pub fn conversation_state(&self, conversation: &Conversation, key: &str) -> Json {
        STORE.with_borrow_mut(|store| store.stored(conversation).state.get(key).into())
    }

    fn hook(&mut self, name: &str, event: Json) -> Result<Json> {
        let input = object! {"name": name, "event": event};
        let mut output = self.call("on_hook", input, Conversation::default())?;
        match output.take("reason").into_string() {
            Some(reason) => Err(Error::Refused(reason)),
            None => Ok(output),
        }
    }

    fn ensure_started(&mut self) -> Result<()> {
        if !self.started {
            self.start(object! {})?;
        }
        Ok(())
    }

    fn begin_turn(&mut self, id: String, can_ask: bool) -> Result<()> {
        self.ensure_started()?;
        TURNS.with_borrow_mut(|turns| turns.begin(id, can_ask));
        Ok(())
    }

    fn call(&mut self, export: &str, input: Json, conversation: Conversation) -> Result<Json> {
        self.ensure_started()?;
        STORE.with_borrow_mut(|store| {
            store.sent.clear();
            store.cancelled.clear();
            store.conversation = conversation;
        });
        Ok(self.plugin.call(export, input)?.parse()?)
    }
}

/// Returns the conversation that a delivery is in, unless it is a reply.
fn conversation_of(delivery: &Json) -> Conversation {
    let text = |field: &Json| field.as_str().map(String::from);
    let channel = text(&delivery["channelId"]);
    Conversation {
        from: text(&delivery["from"]["agentId"]).filter(|_| channel.is_none()),
        channel,
        run: None,
        name: text(&delivery["conversation"]),
    }
}

fn fill_defaults(object: &mut Json, defaults: Json) {
    if let (Json::Object(fields), Json::Object(defaults)) = (object, defaults) {
        for (key, value) in defaults {
            fields.entry(key).or_insert(value);
        }
    }
}

fn commit(effects: &[Json]) -> Done {
    STORE.with_borrow_mut(|store| {
        for effect in effects {
            store.apply(effect["op"].as_str().unwrap_or_default(), &effect["input"]);
        }
        Done {
            sent: mem::take(&mut store.sent),
            cancelled: mem::take(&mut store.cancelled),
            effects: effects.to_vec(),
            result: Json::Null,
            retry_after: None,
        }
    })
}

/// Answers a direct call.
pub(crate) fn answer(op: &str, input: Json) -> Result<Json, Refusal> {
    STUBS.with_borrow_mut(|stubs| match stubs.get_mut(op) {
        Some(stub) => stub(input),
        None => TURNS
            .with_borrow_mut(|turns| turns.apply(op, &input))
            .or_else(|| {
                STORE
                    .with_borrow_mut(|store| store.apply(op, &input))
                    .map(Ok)
            })
            .unwrap_or_else(|| panic!("the plugin called {op}, which needs Host::stub")),
    })
}

impl Store {
    /// Performs an operation. Returns None if the fake host does not implement it.
    fn apply(&mut self, op: &str, input: &Json) -> Option<Json> {
        let text = |field: &str| String::from(input[field].as_str().unwrap_or_default());
        match op {
            "state_get" => return Some(object! {"value": self.state.get(&text("key"))}),
            "state_list" => {
                let limit = input["limit"].as_u64().unwrap_or(100) as usize;
                return Some(self.list(&text("prefix"), &text("after"), limit));
            }
            "send_direct" | "send_channel" => {
                self.sent.push(input.clone());
                let id = input["messageId"].as_str().map_or_else(new_id, Into::into);
                return Some(object! {"messageId": id});
            }
            "cancel" => self.cancelled.push(text("messageId")),
            "state_set" => drop(self.state.insert(text("key"), input["value"].clone())),
            "state_delete" => drop(self.state.remove(&text("key"))),
            "schedule" => {
                let timer = (input["data"].clone(), self.conversation.clone(), new_id());
                self.timers.insert(text("name"), timer);
            }
            "unschedule" => drop(self.timers.remove(&text("name"))),
            _ => return self.apply_in_conversation(op, input),
        }
        Some(object! {})
    }

    /// A history is returned whole, whatever its size.
    fn apply_in_conversation(&mut self, op: &str, input: &Json) -> Option<Json> {
        let named = Conversation::read(&input["conversation"]);
        let stored = self.stored(&named.unwrap_or_else(|| self.conversation.clone()));
        let key = input["key"].as_str().unwrap_or_default();
        let is_set = |field: &str| input[field].as_bool() == Some(true);
        match op {
            "history_read" => {
                return Some(object! {"entries": stored.history.clone(), "more": false});
            }
            "history_append" if is_set("ifEmpty") && !stored.history.is_empty() => {}
            "history_append" => {
                if is_set("restart") {
                    stored.history.clear();
                }
                stored.history.extend_from_slice(input["entries"].items());
            }
            "conversation_get" => return Some(object! {"value": stored.state.get(key)}),
            "conversation_set" => drop(stored.state.insert(key.into(), input["value"].clone())),
            _ => return None,
        }
        Some(object! {})
    }

    fn stored(&mut self, conversation: &Conversation) -> &mut StoredConversation {
        self.conversations.entry(conversation.clone()).or_default()
    }

    fn list(&self, prefix: &str, after: &str, limit: usize) -> Json {
        let mut entries = (self.state.iter())
            .filter(|(key, _)| key.starts_with(prefix) && key.as_str() > after)
            .map(|(key, value)| object! {"key": key, "value": value});
        let page: Json = entries.by_ref().take(limit).collect();
        object! {"entries": page, "more": entries.next().is_some()}
    }
}
