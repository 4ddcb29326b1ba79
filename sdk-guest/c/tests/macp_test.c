// These tests cover what only a native build can show: that the sanitizers find no
// out-of-bounds access for any input, and that the fake host works. The
// rest is tested on the real host, in cmd/macp-host/languages_test.go.

#undef NDEBUG
#include <assert.h>
#include <stdio.h>

#include "../macp.h"

static bool is(macp_text text, const char *want) { return macp_equal(text, macp_str(want)); }

static macp_json json(const char *text) { return macp_json_parse(macp_str(text)); }

// Replies with its conversation's name, its count of turns and its history so far.
static macp_outcome count_turns(macp_context *c, const macp_message *m) {
  macp_text key = macp_str("turns");
  macp_conversation_set(c, key, macp_json_int(macp_json_as_int(macp_conversation_get(c, key), 0) + 1));
  macp_append_history(c, MACP_ARRAY(MACP_OBJECT({"text", macp_json_string(m->content)})));
  macp_schedule(c, m->content, 0, MACP_ABSENT);
  macp_cancel(c, m->content);
  macp_json name = macp_json_get(macp_conversation(c), "name");
  macp_reply(c, MACP_ARRAY(name, macp_conversation_get(c, key), macp_history(c, 1000)).source, MACP_ABSENT);
  return macp_done();
}

static macp_outcome handle(macp_context *c, const macp_message *m) {
  if (m->conversation.size) return count_turns(c, m);
  macp_set(c, macp_str("last"), macp_json_string(m->content));
  if (is(m->content, "fail")) {
    char why[] = "on the stack";
    return macp_fail_permanently(macp_str(why));
  }
  if (is(m->content, "later")) return macp_retry_after(250);
  if (is(m->content, "empty")) {
    macp_mark mark = macp_mark_now();
    macp_reply(c, macp_str(""), MACP_ABSENT);
    macp_release(mark);
  }
  if (is(m->content, "remind")) macp_schedule(c, macp_str("t"), 5, macp_json_string(m->from));
  macp_text answer = macp_env("HUE");
  if (is(m->content, "goals")) answer = macp_op_list_goals(MACP_ABSENT).code;
  if (is(m->content, "sure?") || is(m->content, "late")) {
    macp_result asked = macp_ask(macp_str("boss"), m->content, INT64_MAX, MACP_ABSENT);
    answer = asked.ok ? macp_json_as_text(macp_json_get(asked.value, "content")) : asked.code;
  }
  if (is(m->content, "retry")) macp_schedule(c, m->content, 5, macp_json_string(m->from));
  if (is(m->content, "keys")) {
    macp_delete(c, macp_str("last"));
    macp_set(c, macp_str("k"), MACP_ABSENT);
    answer = macp_str(":");
    for (macp_text key = {0}; macp_next_key(c, macp_str(""), &key);) answer = MACP_JOIN(answer, key);
  }
  macp_reply(c, answer, json("{\"content\":\"not this\",\"priority\":2}"));
  return macp_done();
}

// Stores its data and a key under "seen" with a direct call, and asks to be called again.
static macp_outcome retry(macp_context *c, const macp_timer *timer) {
  macp_text key = macp_idempotency_key(c, macp_str("a"));
  assert(macp_equal(key, macp_idempotency_key(c, macp_str("a"))));
  assert(!macp_equal(macp_idempotency_key(c, macp_str("")), macp_idempotency_key(c, macp_str(""))));
  macp_op_state_set(MACP_OBJECT({"key", json("\"seen\"")}, {"value", MACP_ARRAY(timer->data, macp_json_string(key))}));
  macp_set(c, macp_str("seen"), macp_json_bool(false));
  return macp_retry_after(7);
}

static macp_outcome remind(macp_context *c, const macp_timer *timer) {
  if (is(timer->name, "retry")) return retry(c, timer);
  macp_send(c, macp_json_as_text(timer->data), timer->name, json("{\"messageId\":\"mine\"}"));
  macp_set(c, macp_str("fired"), timer->data);
  macp_conversation_set(c, macp_str("turns"), MACP_ABSENT);
  return macp_done();
}

static macp_outcome tool(macp_context *c, const macp_tool_call *call) {
  char result[] = "[\"on the stack\"]";
  macp_set(c, call->caller, call->arguments);
  return is(call->name, "keep") ? macp_return(json(result)) : macp_fail(call->name);
}

static macp_outcome sending(macp_send_event *e) {
  if (is(e->content, "who")) e->content = e->from;
  return e->channel.size ? macp_refuse(e->channel) : macp_done();
}

static macp_outcome observe(const macp_send_event *e) {
  return is(e->content, "fail") ? macp_fail(e->message_id) : macp_done();
}

static macp_outcome calling(macp_tool_call *call) {
  if (is(call->name, "a.who")) call->arguments = MACP_OBJECT({"who", macp_json_string(call->caller)});
  return is(call->name, "a.no") ? macp_refuse(macp_str("")) : macp_done();
}

MACP_PLUGIN(.on_message = handle, .on_timer = remind, .on_tool = tool, .on_sending = sending,
            .on_sent = observe, .before_tool_call = calling, .concurrent = true);

static macp_result refuse(const char *op, macp_json input) {
  (void)input;
  return (macp_result){.code = macp_str(op)};
}

static macp_test_result deliver(const char *content) {
  return macp_test_deliver(macp_str(content), json("{\"messageId\":\"m\"}"));
}

static macp_text answer(const char *content) {
  macp_json_cursor sent = macp_json_each(deliver(content).sent);
  assert(macp_json_next(&sent));
  return macp_json_as_text(macp_json_get(sent.value, "content"));
}

static void test_stand_in(void) {
  assert(macp_test_start(json("{\"env\":{\"HUE\":\"red\"}}"), refuse).done);
  assert(is(deliver("remind").sent.source,
            "[{\"destinationAgentId\":\"tester\",\"replyTo\":\"m\",\"content\":\"red\",\"priority\":2}]"));
  assert(is(macp_test_fire(macp_str("t")).sent.source,
            "[{\"destinationAgentId\":\"tester\",\"messageId\":\"mine\",\"content\":\"t\"}]"));

  macp_test_result failed = deliver("fail");
  assert(!failed.done && failed.permanent && is(failed.error, "on the stack"));
  assert(deliver("later").retry_after_ms == 250);
  assert(is(deliver("empty").error, "macp: a reply cannot be empty"));
  assert(is(macp_test_state(macp_str("last")).source, "\"remind\""));

  assert(is(answer("goals"), "list_goals"));
  assert(is(answer("keys"), ":firedk"));
  macp_test_result notice = macp_test_deliver(macp_str("x"), json("{\"from\":{\"agentId\":\"macp:host\"}}"));
  assert(notice.done && is(notice.sent.source, "[]"));
}

static macp_text answer_in(const char *name, const char *content) {
  macp_test_result result =
      macp_test_deliver(macp_str(content), MACP_OBJECT({"conversation", macp_json_string(macp_str(name))}));
  assert(macp_equal(result.cancelled.source, MACP_ARRAY(macp_json_string(macp_str(content))).source));
  macp_json_cursor sent = macp_json_each(result.sent);
  assert(macp_json_next(&sent));
  return macp_json_as_text(macp_json_get(sent.value, "content"));
}

static void test_conversations(void) {
  assert(macp_test_start(MACP_ABSENT, NULL).done);
  assert(is(answer_in("ann", "one"), "[\"ann\",1,[]]"));
  assert(is(answer_in("bob", "other"), "[\"bob\",1,[]]"));
  assert(is(answer_in("ann", "two"), "[\"ann\",2,[{\"text\":\"one\"}]]"));
  assert(macp_test_fire(macp_str("other")).done);
  macp_json ann = json("{\"name\":\"ann\",\"from\":\"tester\"}");
  macp_json bob = json("{\"from\":\"tester\",\"name\":\"bob\"}");
  assert(is(macp_test_history(ann).source, "[{\"text\":\"one\"},{\"text\":\"two\"}]"));
  assert(is(macp_test_conversation_state(ann, macp_str("turns")).source, "2"));
  assert(is(macp_test_conversation_state(bob, macp_str("turns")).source, ""));
}

static macp_text say_yes(macp_json question) {
  assert(is(macp_json_get(question, "timeoutMs").source, "315576000000"));
  return macp_str(is(macp_json_get(question, "content").source, "\"sure?\"") ? "yes" : "");
}

static macp_text fire_retry(void) {
  macp_test_result result = macp_test_fire(macp_str("retry"));
  assert(result.done && result.retry_after_ms == 7);
  return macp_test_state(macp_str("seen")).source;
}

static void test_turns(void) {
  assert(macp_test_start(json("{\"env\":{\"HUE\":\"red\"}}"), NULL).done);
  macp_test_answer(say_yes);
  assert(is(answer("sure?"), "yes"));
  assert(is(answer("late"), "MACP_ERR_NO_ANSWER"));

  deliver("retry");
  macp_text first = fire_retry();
  assert(macp_equal(fire_retry(), first));
  deliver("retry");
  assert(!macp_equal(fire_retry(), first));
}

static void test_tools_and_hooks(void) {
  assert(macp_test_start(MACP_ABSENT, NULL).done);
  macp_json one = json("{\"n\":1}");
  assert(is(macp_test_call_tool(macp_str("keep"), one).value.source, "[\"on the stack\"]"));
  assert(is(macp_test_call_tool(macp_str("other"), json("{}")).error, "other"));
  assert(macp_equal(macp_test_state(macp_str("tester")).source, one.source));

  assert(is(macp_test_sending(macp_str("same"), MACP_ABSENT).value.source, "\"same\""));
  assert(is(macp_test_sending(macp_str("who"), MACP_ABSENT).value.source, "\"tester\""));
  macp_test_result refused = macp_test_sending(macp_str("x"), json("{\"channelId\":\"ops\"}"));
  assert(refused.refused && !refused.done && is(refused.error, "ops"));
  assert(macp_test_sent(macp_str("x"), MACP_ABSENT).done);
  macp_test_result failed = macp_test_sent(macp_str("fail"), MACP_ABSENT);
  assert(!failed.refused && failed.error.size == 36);

  assert(macp_equal(macp_test_before_tool_call(macp_str("a.same"), one).value.source, one.source));
  assert(is(macp_test_before_tool_call(macp_str("a.who"), one).value.source, "{\"who\":\"tester\"}"));
  assert(macp_test_before_tool_call(macp_str("a.no"), one).refused);
}

static void read_all_of(macp_json value) {
  assert(macp_json_parse(macp_json_string(macp_json_as_text(value)).source).source.size);
  macp_json_as_int(value, 0);
  macp_json_get(value, "k");
  for (macp_json_cursor at = macp_json_each(value); macp_json_next(&at);) read_all_of(at.value);
}

// Each piece gets a block of its exact size, and is also read without being parsed.
static void test_every_piece_of_a_text(void) {
  macp_text whole = macp_str("{\"k\\n\":[-9223372036854775809,1.5e+3,true,null,{}],"
                             "\"\":\"\\ud83d\\ude00\\ud83d\\u0000\\\\ \xF0\x9F\x98\x80\"}QUI=");
  for (size_t start = 0; start <= whole.size; start++) {
    for (size_t size = 0; size <= whole.size - start; size++) {
      macp_mark mark = macp_mark_now();
      macp_text piece = MACP_JOIN({whole.data + start, size}), bytes;
      read_all_of(macp_json_parse(piece));
      read_all_of((macp_json){piece});
      assert(macp_json_parse(macp_json_string(piece).source).source.size);
      macp_base64_decode(piece, &bytes);
      assert(macp_base64_decode(macp_base64_encode(piece), &bytes) && macp_equal(bytes, piece));
      macp_release(mark);
    }
  }
}

static void test_bytes_that_are_not_utf8(void) {
  const char *bad[] = {"\x80", "\xC0\xAF", "\xE0\x9F\xBF", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xF0\x9F"};
  for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
    macp_text text = macp_str(bad[i]);
    assert(macp_json_string(text).source.size == 2 + text.size * 6);
    assert(!macp_json_parse(MACP_JOIN(macp_str("\""), text, macp_str("\""))).source.size);
  }
  assert(is(macp_json_string(macp_str("a\xFF\xF4\x8F\xBF\xBF")).source, "\"a\\ufffd\xF4\x8F\xBF\xBF\""));
}

int main(void) {
  test_stand_in();
  test_conversations();
  test_turns();
  test_tools_and_hooks();
  test_every_piece_of_a_text();
  test_bytes_that_are_not_utf8();
  puts("ok");
}
