//! A plugin for the host's tests, like the one in C. It echoes a message of type
//! "echo", and tells its conversation's name to one of type "name".
//! Any other message, and a timer's data, is a list of steps such as
//! `["get", "key"]`, and the reply is the list of their results. The tool `do`
//! takes steps too. Its hooks act on the words "change", "refuse" and "fail".

use std::hint::black_box;
use std::time::Duration;

use macp::{Context, Draft, Error, Json, Message, Plugin, Result, SendEvent, ToolCall};
use macp::{base64, log, object, ops};

/// Only the concurrent probe can ask, since a plugin that imports `ask` gets no batches.
const CONCURRENT: bool = false;

const PLUGIN: Plugin = if CONCURRENT {
    HANDLERS.concurrent()
} else {
    HANDLERS
};
const HANDLERS: Plugin = Plugin::new()
    .on_start(start)
    .on_message(handle)
    .on_timer(|c, timer| run(c, &timer.data).map(drop))
    .on_tool(tool)
    .on_sending(sending)
    .on_sent(sent)
    .before_tool_call(calling);
macp::export!(PLUGIN);

fn start() -> Result<()> {
    match macp::config()["refuse"].as_str() {
        Some(why) => Err(Error::Failed(why.into())),
        None => Ok(()),
    }
}

fn handle(c: &mut Context, m: &Message) -> Result<()> {
    if m.kind == "echo" {
        return c.reply(&m.content);
    }
    if m.kind == "name" {
        return c.reply(m.conversation.as_deref().unwrap_or("none"));
    }
    let results = run(c, &m.content.parse()?)?;
    let draft = Draft::new(results.to_string());
    c.reply(draft.with("type", format!("attempt {}", m.attempt)))
}

fn tool(c: &mut Context, call: &ToolCall) -> Result<Json> {
    match call.name.as_str() {
        "do" => run(c, &call.arguments["steps"]),
        "show" => Ok(object! {"caller": &call.caller, "arguments": &call.arguments}),
        _ => Ok(Json::Null),
    }
}

/// Whether a hook is to make a change.
fn verdict(word: &str) -> Result<bool> {
    match word {
        "refuse" => Err(Error::Refused("not \"that\"".into())),
        "fail" => Err(Error::Failed("out of order".into())),
        _ => Ok(word == "change"),
    }
}

fn sending(e: &mut SendEvent) -> Result<()> {
    if verdict(&e.content)? {
        let seen = object! {
            "from": &e.from,
            "agent": e.agent.take().unwrap_or_default(),
            "channel": e.channel.take().unwrap_or_default(),
            "type": &e.input["type"],
            "inHook": macp::in_hook(),
        };
        e.content = seen.to_string();
    }
    Ok(())
}

fn sent(e: &SendEvent) -> Result<()> {
    if e.content == "observe" {
        log::warn(e.message_id.as_deref().unwrap_or_default());
    }
    Ok(())
}

fn calling(call: &mut ToolCall) -> Result<()> {
    if verdict(call.arguments["word"].as_str().unwrap_or_default())? {
        call.arguments = object! {"tool": &call.name, "caller": &call.caller};
    }
    Ok(())
}

fn run(c: &mut Context, steps: &Json) -> Result<Json> {
    let mut results = Vec::new();
    for step in steps.items() {
        results.extend(take(c, step)?);
    }
    Ok(results.into())
}

fn take(c: &mut Context, step: &Json) -> Result<Option<Json>> {
    let text = |i: usize| step[i].as_str().unwrap_or_default();
    let number = |i: usize| step[i].as_u64().unwrap_or_default();
    let found = |result: Json| Ok(Some(result));
    match text(0) {
        "get" => return found(c.get(text(1))?),
        "keys" => {
            let entries = c.list(text(1), "", 2000)?;
            return found(entries.into_iter().map(|(key, _)| key).collect());
        }
        "set" => c.set(text(1), &step[2]),
        "delete" => c.delete(text(1)),
        "fill" => c.set(text(1), text(2).repeat(number(3) as usize)),
        "filled" => {
            let wanted = text(2).repeat(number(3) as usize);
            return found((c.get(text(1))?.as_str() == Some(&wanted)).into());
        }
        "allocate" => drop(black_box(Vec::<u8>::with_capacity(number(1) as usize))),
        "reply" => c.reply(text(1))?,
        "send" => return found(c.send(text(1), text(2)).into()),
        "broadcast" => {
            let draft = Draft::new(text(2)).with("priority", &step[3]);
            return found(c.broadcast(text(1), draft).into());
        }
        "send in" => {
            let draft = Draft::new(text(2)).with("conversation", text(3));
            return found(c.send(text(1), draft).into());
        }
        "cancel" => c.cancel(text(1)),
        "conversation" => return found(c.conversation().into()),
        "history" => return found(c.history(1000)?.into()),
        "append" => c.append_history([object! {"role": "user", "text": text(1)}]),
        "get private" => return found(c.conversation_get(text(1))?),
        "set private" => c.conversation_set(text(1), &step[2]),
        "ask" if CONCURRENT => {
            let timeout = step[3].as_u64().map(Duration::from_millis);
            let answer = c.ask(text(1), text(2), timeout);
            return found(
                answer
                    .map_or_else(|refusal| refusal.code, |m| m.content)
                    .into(),
            );
        }
        "key" => return found(c.idempotency_key(text(1))?.into()),
        "stall" => drop(ops::wait(object! {"timeoutMs": 3_600_000})?),
        "schedule" => c.schedule(text(1), Duration::from_millis(number(2)), &step[3]),
        "unschedule" => c.unschedule(text(1)),
        "effect" => c.effect(text(1), step[2].clone()),
        "optional" => c.optional_effect(text(1), step[2].clone()),
        "call" => return found(call(text(1), step[2].clone())),
        "fail once" if first_time(text(1))? => return Err(Error::Failed(text(1).into())),
        "retry once" if first_time(text(1))? => return Err(Error::RetryAfter(Duration::ZERO)),
        "give up" => return Err(Error::Permanent(text(1).into())),
        "panic" => panic!("{}", text(1)),
        "in hook" => return found(macp::in_hook().into()),
        "warn" => log::warn(text(1)),
        "settings" => {
            return found(
                [
                    macp::agent_id().into(),
                    macp::config(),
                    macp::env("HUE").into(),
                ]
                .into(),
            );
        }
        "parse" => return found(text(1).parse().map_or(Json::Null, |v: Json| [v].into())),
        "int" => return found(step[1].as_i64().into()),
        "unquote" => return found(text(1).parse::<Json>()?.as_str().into()),
        "base64" => return found(base64::decode(text(1)).ok().map(base64::encode).into()),
        "encode" => return found(base64::encode(text(1)).into()),
        _ => {}
    }
    Ok(None)
}

fn call(op: &str, input: Json) -> Json {
    let result = match op {
        "state_get" => ops::state_get(input),
        _ => ops::list_goals(input),
    };
    result.unwrap_or_else(|refusal| object! {"code": refusal.code, "metadata": refusal.metadata})
}

/// It stores state with a direct call, which the handler's failure does not undo.
fn first_time(key: &str) -> Result<bool> {
    let first = ops::state_get(object! {"key": key})?["value"].is_null();
    ops::state_set(object! {"key": key, "value": true})?;
    Ok(first)
}
