// A plugin for the host's tests, with an equivalent in Rust. It echoes a message of
// type "echo", and tells its conversation's name to one of type "name".
// Any other message, and a timer's data, is a list of steps such
// as ["get", "key"], and the reply is the list of their results. The tool "do"
// takes steps too. Its hooks act on the words "change", "refuse" and "fail".

#include "macp-sdk/macp.h"

// Only the concurrent probe can ask, since a plugin that imports ask gets no batches.
#define CONCURRENT false

static bool is(macp_text text, const char *word) { return macp_equal(text, macp_str(word)); }

static macp_json or_null(macp_json value) {
  return macp_json_kind_of(value) == MACP_JSON_ABSENT ? macp_json_parse(macp_str("null")) : value;
}

static const char *terminated(macp_text text) { return MACP_JOIN(text, {"", 1}).data; }

static macp_text repeat(macp_text text, macp_json times) {
  size_t size = text.size * (size_t)macp_json_as_int(times, 0);
  char *data = macp_alloc(size);
  for (size_t i = 0; i < size; i++) data[i] = text.data[i % text.size];
  return (macp_text){data, size};
}

static macp_json keys(macp_context *c, macp_text prefix) {
  macp_json found[16];
  size_t count = 0;
  for (macp_text key = {0}; count < 16 && macp_next_key(c, prefix, &key);) {
    found[count++] = macp_json_string(key);
  }
  return macp_json_array(found, count);
}

static macp_json call(macp_text op, macp_json input) {
  macp_result r = is(op, "state_get") ? macp_op_state_get(input) : macp_op_list_goals(input);
  return r.ok ? r.value : MACP_OBJECT({"code", macp_json_string(r.code)}, {"metadata", r.metadata});
}

// It stores state with a direct call, which the handler's failure does not undo.
static bool first_time(macp_json key) {
  macp_json seen = macp_json_get(macp_op_state_get(MACP_OBJECT({"key", key})).value, "value");
  macp_op_state_set(MACP_OBJECT({"key", key}, {"value", macp_json_bool(true)}));
  return !macp_json_as_bool(seen, false);
}

static macp_json take(macp_context *c, const macp_json *step, macp_outcome *outcome) {
  macp_text verb = macp_json_as_text(step[0]);
  macp_text a = macp_json_as_text(step[1]), b = macp_json_as_text(step[2]);
  if (is(verb, "get")) return or_null(macp_get(c, a));
  if (is(verb, "keys")) return keys(c, a);
  if (is(verb, "set")) macp_set(c, a, step[2]);
  if (is(verb, "delete")) macp_delete(c, a);
  if (is(verb, "fill")) macp_set(c, a, macp_json_string(repeat(b, step[3])));
  if (is(verb, "filled")) {
    return macp_json_bool(macp_equal(macp_json_as_text(macp_get(c, a)), repeat(b, step[3])));
  }
  if (is(verb, "allocate")) macp_alloc((size_t)macp_json_as_int(step[1], 0));
  if (is(verb, "reply")) macp_reply(c, a, MACP_ABSENT);
  if (is(verb, "send")) return macp_json_string(macp_send(c, a, b, MACP_ABSENT));
  if (is(verb, "broadcast")) {
    return macp_json_string(macp_broadcast(c, a, b, MACP_OBJECT({"priority", step[3]})));
  }
  if (is(verb, "send in")) return macp_json_string(macp_send(c, a, b, MACP_OBJECT({"conversation", step[3]})));
  if (is(verb, "cancel")) macp_cancel(c, a);
  if (is(verb, "conversation")) return or_null(macp_conversation(c));
  if (is(verb, "history")) return macp_history(c, 1000);
  if (is(verb, "append")) {
    macp_append_history(c, MACP_ARRAY(MACP_OBJECT({"role", macp_json_string(macp_str("user"))}, {"text", step[1]})));
  }
  if (is(verb, "get private")) return or_null(macp_conversation_get(c, a));
  if (is(verb, "set private")) macp_conversation_set(c, a, step[2]);
  if (CONCURRENT && is(verb, "ask")) {
    macp_result r = macp_ask(a, b, macp_json_as_int(step[3], 0), MACP_ABSENT);
    return r.ok ? macp_json_get(r.value, "content") : macp_json_string(r.code);
  }
  if (is(verb, "key")) return macp_json_string(macp_idempotency_key(c, a));
  if (is(verb, "stall")) macp_op_wait(MACP_OBJECT({"timeoutMs", macp_json_int(3600000)}));
  if (is(verb, "schedule")) macp_schedule(c, a, macp_json_as_int(step[2], 0), step[3]);
  if (is(verb, "unschedule")) macp_unschedule(c, a);
  if (is(verb, "effect")) macp_effect(c, terminated(a), step[2]);
  if (is(verb, "optional")) macp_optional_effect(c, terminated(a), step[2]);
  if (is(verb, "call")) return call(a, step[2]);
  if (is(verb, "fail once") && first_time(step[1])) *outcome = macp_fail(a);
  if (is(verb, "retry once") && first_time(step[1])) *outcome = macp_retry_after(0);
  if (is(verb, "give up")) *outcome = macp_fail_permanently(a);
  if (is(verb, "panic")) macp_panic(terminated(a));
  if (is(verb, "in hook")) return macp_json_bool(macp_in_hook());
  if (is(verb, "warn")) macp_log(MACP_WARN, a);
  if (is(verb, "settings")) {
    return MACP_ARRAY(macp_json_string(macp_agent_id()), macp_config(),
                      macp_json_string(macp_env("HUE")));
  }
  if (is(verb, "parse")) {
    macp_json value = macp_json_parse(a);
    return value.source.size ? MACP_ARRAY(value) : or_null(value);
  }
  if (is(verb, "int")) {
    int64_t n = macp_json_as_int(step[1], 1);
    return or_null(n == macp_json_as_int(step[1], 2) ? macp_json_int(n) : MACP_ABSENT);
  }
  if (is(verb, "unquote")) return macp_json_string(macp_json_as_text(macp_json_parse(a)));
  if (is(verb, "base64")) {
    return or_null(macp_base64_decode(a, &b) ? macp_json_string(macp_base64_encode(b)) : MACP_ABSENT);
  }
  if (is(verb, "encode")) return macp_json_string(macp_base64_encode(a));
  return MACP_ABSENT;
}

static macp_outcome run(macp_context *c, macp_json steps, macp_json *all) {
  size_t count = 0;
  for (macp_json_cursor at = macp_json_each(steps); macp_json_next(&at);) count++;
  macp_json *results = macp_alloc(count * sizeof *results);
  macp_outcome outcome = macp_done();
  count = 0;
  for (macp_json_cursor at = macp_json_each(steps); macp_json_next(&at);) {
    macp_json step[4] = {MACP_ABSENT};
    macp_json_cursor word = macp_json_each(at.value);
    for (size_t i = 0; i < 4 && macp_json_next(&word); i++) step[i] = word.value;
    results[count] = take(c, step, &outcome);
    if (results[count].source.size) count++;
  }
  *all = macp_json_array(results, count);
  return outcome;
}

static macp_outcome start(void) {
  macp_text why = macp_json_as_text(macp_json_get(macp_config(), "refuse"));
  return why.size ? macp_fail(why) : macp_done();
}

static macp_outcome handle(macp_context *c, const macp_message *m) {
  if (is(m->type, "echo")) {
    macp_reply(c, m->content, MACP_ABSENT);
    return macp_done();
  }
  if (is(m->type, "name")) {
    macp_reply(c, m->conversation.size ? m->conversation : macp_str("none"), MACP_ABSENT);
    return macp_done();
  }
  macp_json results;
  macp_outcome outcome = run(c, macp_json_parse(m->content), &results);
  macp_text type = MACP_JOIN(macp_str("attempt "), macp_json_int(m->attempt).source);
  macp_reply(c, results.source, MACP_OBJECT({"type", macp_json_string(type)}));
  return outcome;
}

static macp_outcome fire(macp_context *c, const macp_timer *timer) {
  macp_json results;
  return run(c, timer->data, &results);
}

static macp_outcome tool(macp_context *c, const macp_tool_call *t) {
  if (is(t->name, "show")) {
    return macp_return(MACP_OBJECT({"caller", macp_json_string(t->caller)}, {"arguments", t->arguments}));
  }
  if (!is(t->name, "do")) return macp_done();
  macp_json results;
  macp_outcome outcome = run(c, macp_json_get(t->arguments, "steps"), &results);
  return outcome.macp__kind == MACP__DONE ? macp_return(results) : outcome;
}

static macp_outcome verdict(macp_text word) {
  if (is(word, "refuse")) return macp_refuse(macp_str("not \"that\""));
  return is(word, "fail") ? macp_fail(macp_str("out of order")) : macp_done();
}

static macp_outcome sending(macp_send_event *e) {
  if (!is(e->content, "change")) return verdict(e->content);
  macp_json seen = MACP_OBJECT({"from", macp_json_string(e->from)}, {"agent", macp_json_string(e->agent)},
                               {"channel", macp_json_string(e->channel)},
                               {"type", macp_json_get(e->input, "type")},
                               {"inHook", macp_json_bool(macp_in_hook())});
  e->content = seen.source;
  return macp_done();
}

static macp_outcome sent(const macp_send_event *e) {
  if (is(e->content, "observe")) macp_log(MACP_WARN, e->message_id);
  return macp_done();
}

static macp_outcome calling(macp_tool_call *t) {
  macp_text word = macp_json_as_text(macp_json_get(t->arguments, "word"));
  if (!is(word, "change")) return verdict(word);
  t->arguments = MACP_OBJECT({"tool", macp_json_string(t->name)}, {"caller", macp_json_string(t->caller)});
  return macp_done();
}

MACP_PLUGIN(.on_start = start, .on_message = handle, .on_timer = fire, .on_tool = tool,
            .on_sending = sending, .on_sent = sent, .before_tool_call = calling, .concurrent = CONCURRENT);
