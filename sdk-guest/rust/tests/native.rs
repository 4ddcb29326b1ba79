//! Tests of what only this SDK has: its fake host, and its conversions. The rest
//! is tested on the real host, in cmd/macp-host/languages_test.go.

use std::time::Duration;

use macp::testing::Host;
use macp::{Context, Conversation, Draft, Error, Json, Message, Plugin, Refusal, Result};
use macp::{object, ops};

const PLUGIN: Plugin = Plugin::new().on_message(handle).on_timer(|c, timer| {
    let to = timer.data.as_str().unwrap_or("nobody");
    c.send(to, Draft::new(&timer.name).with("messageId", "mine"));
    Ok(())
});

fn handle(c: &mut Context, m: &Message) -> Result<()> {
    c.set("last", &m.content);
    match m.content.as_str() {
        "fail" => return Err(Error::Permanent("no".into())),
        "later" => return Err(Error::RetryAfter(Duration::from_millis(250))),
        "remind" => c.schedule("t", Duration::MAX, &m.from),
        "goals" => drop(ops::list_goals(object! {})?),
        _ => {}
    }
    c.reply(macp::env("HUE").unwrap_or_else(macp::agent_id))
}

#[test]
fn the_stand_in_keeps_what_commits() {
    let mut host = Host::new(PLUGIN);
    host.start(object! {"env": object! {"HUE": "red"}}).unwrap();

    let done = host.deliver(Draft::new("remind").with("messageId", "m"));
    let reply = object! {"destinationAgentId": "tester", "replyTo": "m", "content": "red"};
    assert_eq!(done.unwrap().sent, [reply]);
    let reminder = object! {"destinationAgentId": "tester", "messageId": "mine", "content": "t"};
    assert_eq!(host.fire("t").unwrap().sent, [reminder]);
    let spent = host.fire("t").unwrap();
    assert_eq!(spent.sent[0]["destinationAgentId"], "nobody".into());

    let later = Error::RetryAfter(Duration::from_millis(250));
    assert_eq!(host.deliver("later").unwrap_err(), later);
    assert_eq!(
        host.deliver("fail").unwrap_err(),
        Error::Permanent("no".into())
    );
    assert_eq!(host.state("last"), "remind".into());
}

#[test]
fn a_notice_gets_no_reply() {
    let notice = Draft::new("x").with("from", object! {"agentId": "macp:host"});
    assert_eq!(Host::new(PLUGIN).deliver(notice).unwrap().sent, []);
}

#[test]
fn a_stub_answers_a_direct_call() {
    let mut host = Host::new(PLUGIN);
    host.stub("list_goals", |_| {
        Err(Refusal::new("MACP_ERR_FORBIDDEN", "no"))
    });
    let failed = Error::Failed("no (MACP_ERR_FORBIDDEN)".into());
    assert_eq!(host.deliver("goals").unwrap_err(), failed);
}

#[test]
#[should_panic(expected = "list_goals, which needs Host::stub")]
fn a_direct_call_with_no_stub_panics() {
    let _ = Host::new(PLUGIN).deliver("goals");
}

#[test]
fn list_goes_on_past_pages_that_are_all_deleted() {
    let mut host = Host::new(Plugin::new().on_message(|c, _| {
        for key in ["k1", "k2", "k3", "k4", "k5", "k7", "other"] {
            ops::state_set(object! {"key": key, "value": 0})?;
        }
        for key in ["k2", "k3", "k4"] {
            c.delete(key);
        }
        c.set("k6", 6);
        let listed = c.list("k", "k1", 2)?;
        assert_eq!(listed, [("k5".into(), 0.into()), ("k6".into(), 6.into())]);
        Ok(())
    }));
    host.deliver("go").unwrap();
}

#[test]
fn numbers_convert_only_when_nothing_is_lost() {
    let numbers: Json = "[18446744073709551615, -1, 0.5, 1e999]".parse().unwrap();
    assert_eq!(numbers[0].as_u64(), Some(u64::MAX));
    assert_eq!(numbers[0].as_i64(), None);
    assert_eq!(numbers[1].as_u64(), None);
    assert_eq!(numbers[2].as_f64(), Some(0.5));
    assert_eq!(numbers[3].as_f64(), None);
    assert_eq!(Json::from([0.1, f64::NAN]).to_string(), "[0.1,null]");
}

#[test]
fn a_parse_error_says_where() {
    let error = "[1, é]".parse::<Json>().unwrap_err();
    assert_eq!(error.to_string(), "expected a JSON value at byte 4");
}

#[test]
fn the_stand_in_calls_tools() {
    let mut host = Host::new(Plugin::new().on_tool(|c, call| {
        c.set("last", &call.arguments["n"]);
        c.send(&call.caller, "hi");
        match call.name.as_str() {
            "keep" => Ok(c.get("last")?),
            _ => Err(Error::Failed("no".into())),
        }
    }));
    let done = host.call_tool("keep", object! {"n": 1}).unwrap();
    assert_eq!(done.result, 1.into());
    assert_eq!(done.sent[0]["destinationAgentId"], "tester".into());
    let failed = host.call_tool("other", object! {"n": 2});
    assert_eq!(failed.unwrap_err(), Error::Failed("no".into()));
    assert_eq!(host.state("last"), 1.into());
}

#[test]
fn the_stand_in_runs_hooks() {
    let plugin = Plugin::new()
        .on_sending(|e| {
            e.content.make_ascii_uppercase();
            e.channel
                .take()
                .map_or(Ok(()), |channel| Err(Error::Refused(channel)))
        })
        .on_sent(|e| Err(Error::Failed(e.content.clone())))
        .before_tool_call(|call| {
            match call.name.as_str() {
                "a.no" => return Err(Error::Refused("no".into())),
                "a.who" => call.arguments = object! {"who": &call.caller},
                _ => {}
            }
            Ok(())
        });
    let mut host = Host::new(plugin);
    assert_eq!(host.sending("hi").unwrap(), "HI");
    assert_eq!(host.sending("SAME").unwrap(), "SAME");
    let broadcast = Draft::new("hi").with("channelId", "ops");
    assert_eq!(host.sending(broadcast), Err(Error::Refused("ops".into())));
    assert_eq!(host.sent("seen"), Err(Error::Failed("seen".into())));

    let mut screen = |name| host.before_tool_call(name, object! {"n": 1});
    assert_eq!(screen("a.same"), Ok(object! {"n": 1}));
    assert_eq!(screen("a.who"), Ok(object! {"who": "tester"}));
    assert_eq!(screen("a.no"), Err(Error::Refused("no".into())));

    let unhooked = Host::new(PLUGIN).sending("hi").unwrap_err();
    assert!(unhooked.to_string().ends_with("hook message_sending"));
}

#[test]
fn the_stand_in_keeps_conversations_apart() {
    let plugin = Plugin::new()
        .concurrent()
        .on_message(|c, m| {
            let turns = c.conversation_get("turns")?.as_u64().unwrap_or(0);
            c.conversation_set("turns", turns + 1);
            c.append_history([object! {"role": "user", "text": &m.content}]);
            c.schedule(&m.content, Duration::ZERO, Json::Null);
            c.cancel(&m.content);
            let name = c.conversation().and_then(|c| c.name.clone());
            let turns = c.conversation_get("turns")?;
            c.reply(format!("{name:?} {turns} {}", c.history(1000)?.len()))
        })
        .on_timer(|c, _| {
            c.conversation_set("turns", Json::Null);
            Ok(())
        });
    let mut host = Host::new(plugin);
    for (name, content, want) in [
        ("ann", "one", r#"Some("ann") 1 0"#),
        ("bob", "other", r#"Some("bob") 1 0"#),
        ("ann", "two", r#"Some("ann") 2 1"#),
    ] {
        let done = host
            .deliver(Draft::new(content).with("conversation", name))
            .unwrap();
        assert_eq!(done.sent[0]["content"], want.into());
        assert_eq!(done.cancelled, [content]);
    }
    host.fire("other").unwrap();
    let named = |name: &str| Conversation {
        from: Some("tester".into()),
        name: Some(name.into()),
        ..Conversation::default()
    };
    assert_eq!(host.history(&named("ann"))[1]["text"], "two".into());
    assert_eq!(host.conversation_state(&named("ann"), "turns"), 2.into());
    assert_eq!(host.conversation_state(&named("bob"), "turns"), Json::Null);
}

#[test]
fn the_stand_in_answers_questions() {
    let plugin = Plugin::new()
        .on_message(
            |c, m| match c.ask("boss", &m.content, Some(Duration::MAX)) {
                Ok(answer) => c.reply(format!("{} says {}", answer.from, answer.content)),
                Err(refusal) => c.reply(refusal.code),
            },
        )
        .on_tool(|c, _| Ok(c.ask("boss", "sure?", None)?.content.into()));
    let mut host = Host::new(plugin);
    host.answer(|question| {
        assert_eq!(question["timeoutMs"].as_u64(), Some(315_576_000_000));
        (question["content"] == "sure?".into()).then(|| "yes".into())
    });
    for (content, want) in [("sure?", "boss says yes"), ("late", "MACP_ERR_NO_ANSWER")] {
        let done = host.deliver(content).unwrap();
        assert_eq!(done.sent[0]["content"], want.into());
    }
    let refused = host.call_tool("t", object! {}).unwrap_err();
    assert!(refused.to_string().contains("MACP_ERR_WRONG_STATE"));
}

#[test]
fn a_timer_that_retries_keeps_its_data_and_keys() {
    let plugin = Plugin::new()
        .on_message(|c, _| {
            c.schedule("t", Duration::ZERO, "data");
            Ok(())
        })
        .on_timer(|c, timer| {
            let keys = ["a", "a", "", ""].map(|name| c.idempotency_key(name).unwrap());
            assert!(keys[0] == keys[1] && keys[2] != keys[3]);
            ops::send_direct(object! {"keys": keys, "data": &timer.data})?;
            c.set("dropped", true);
            Err(Error::RetryAfter(Duration::from_secs(1)))
        });
    let mut host = Host::new(plugin);
    host.deliver("go").unwrap();
    let first = host.fire("t").unwrap();
    assert_eq!(first.retry_after, Some(Duration::from_secs(1)));
    assert_eq!(first.effects, []);
    assert_eq!(host.fire("t").unwrap().sent, first.sent);
    host.deliver("go").unwrap();
    assert_ne!(host.fire("t").unwrap().sent, first.sent);
}
