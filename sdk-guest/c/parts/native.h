// The fake host for native tests. Each block comes from malloc,
// so that a sanitizer sees a plugin's mistakes.

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define MACP__EXPORTS

MACP__API _Noreturn void macp_panic(const char *why) {
  fprintf(stderr, "panic: %s\n", why);
  abort();
}

MACP__API int64_t macp_now_ms(void) {
  struct timespec now;
  timespec_get(&now, TIME_UTC);
  return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

MACP__API void macp__random(uint8_t *bytes, size_t size) {
  for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)(rand() >> 4);
}

MACP__API macp__block *macp__take_block(size_t size) {
  macp__block *block = malloc(sizeof *block + size);
  if (!block) macp_panic("out of memory");
  block->size = size;
  return block;
}

MACP__API void macp__return_block(macp__block *block) { free(block); }

MACP__API void macp_log(macp_level level, macp_text line) {
  const char *label = level == MACP_ERROR ? "ERROR" : level == MACP_WARN ? "WARN" : "INFO";
  if (line.size) fprintf(stderr, "%s %.*s\n", label, (int)line.size, line.data);
}

MACP__API macp_json macp__look_up(const macp__block *log, macp_text key) {
  const macp__change *change = macp__latest_change(log, key);
  return change ? change->value : MACP_ABSENT;
}

MACP__API macp_json macp_test_state(macp_text key) { return macp__look_up(macp__self.state, key); }

MACP__API macp_json macp__append(macp_json array, macp_json item) {
  macp_text open = {array.source.data, array.source.size - 1}; // without the closing bracket
  macp_text comma = open.size > 1 ? MACP__TEXT(",") : MACP__TEXT("");
  return (macp_json){MACP_JOIN(open, comma, item.source, MACP__TEXT("]"))};
}

MACP__API macp_json macp__list_state(macp_json query) {
  macp_text prefix = macp__get_text(query, "prefix");
  macp_text after = macp__get_text(query, "after");
  int64_t room = macp_json_as_int(macp_json_get(query, "limit"), 100);
  macp_json entries = macp_json_array(NULL, 0);
  const macp__change *next = macp__next_change(macp__self.state, prefix, after);
  for (; next; next = macp__next_change(macp__self.state, prefix, next->key)) {
    if (next->value.source.size == 0) continue; // deleted
    if (room == 0) break;
    room--;
    entries = macp__append(entries, MACP_OBJECT({"key", macp_json_string(next->key)}, {"value", next->value}));
  }
  return MACP_OBJECT({"entries", entries}, {"more", macp_json_bool(next != NULL)});
}

MACP__API macp_json macp_test_history(macp_json conversation) {
  macp_json history = macp__look_up(macp__self.histories, macp__conversation_key(conversation));
  return history.source.size ? history : macp_json_array(NULL, 0);
}

MACP__API macp_json macp_test_conversation_state(macp_json conversation, macp_text key) {
  return macp__look_up(macp__self.conversation_state, MACP_JOIN(macp__conversation_key(conversation), key));
}

MACP__API void macp__append_to_history(macp_json conversation, macp_json input) {
  macp_json history = macp_test_history(conversation);
  macp_json_cursor first = macp_json_each(history);
  if (macp_json_as_bool(macp_json_get(input, "ifEmpty"), false) && macp_json_next(&first)) return;
  if (macp_json_as_bool(macp_json_get(input, "restart"), false)) history = macp_json_array(NULL, 0);
  for (macp_json_cursor at = macp_json_each(macp_json_get(input, "entries")); macp_json_next(&at);) {
    history = macp__append(history, at.value);
  }
  macp__record(&macp__self.histories, macp__conversation_key(conversation), history);
}

// Returns absent for an operation that is not about a conversation. A history is returned whole,
// whatever its size.
MACP__API macp_json macp__apply_in_conversation(macp_text op, macp_json input) {
  macp_json conversation = macp_json_get(input, "conversation");
  if (macp_json_kind_of(conversation) != MACP_JSON_OBJECT) conversation = macp__self.conversation;
  macp_text key = macp__get_text(input, "key");
  if (macp_equal(op, MACP__TEXT("history_read"))) {
    return MACP_OBJECT({"entries", macp_test_history(conversation)}, {"more", macp_json_bool(false)});
  }
  if (macp_equal(op, MACP__TEXT("conversation_get"))) {
    return MACP_OBJECT({"value", macp__or_null(macp_test_conversation_state(conversation, key))});
  }
  if (macp_equal(op, MACP__TEXT("history_append"))) {
    macp__append_to_history(conversation, input);
  } else if (macp_equal(op, MACP__TEXT("conversation_set"))) {
    macp__record(&macp__self.conversation_state, MACP_JOIN(macp__conversation_key(conversation), key),
                 macp_json_get(input, "value"));
  } else {
    return MACP_ABSENT;
  }
  return macp_json_object(NULL, 0);
}

// Returns absent for an operation that is not about state, histories or timers.
MACP__API macp_json macp__apply(macp_text op, macp_json input) {
  if (macp_equal(op, MACP__TEXT("state_get"))) {
    return MACP_OBJECT({"value", macp__or_null(macp_test_state(macp__get_text(input, "key")))});
  }
  if (macp_equal(op, MACP__TEXT("state_list"))) return macp__list_state(input);
  if (macp_equal(op, MACP__TEXT("schedule")) || macp_equal(op, MACP__TEXT("unschedule"))) {
    macp__record(&macp__self.timers, macp__get_text(input, "name"), macp_json_get(input, "data"));
    macp__record(&macp__self.timer_conversations, macp__get_text(input, "name"), macp__self.conversation);
    macp__record(&macp__self.timer_turns, macp__get_text(input, "name"), macp_json_string(macp_new_id()));
  } else if (!macp__record_state(&macp__self.state, op, input)) {
    return macp__apply_in_conversation(op, input);
  }
  return macp_json_object(NULL, 0);
}

MACP__API macp_result macp__answer(const char *op, macp_json input) {
  macp_text name = macp_str(op);
  if (macp_equal(name, MACP__TEXT("ask"))) return macp__test_ask(input);
  if (macp_equal(name, MACP__TEXT("answer"))) return macp__test_take_answer(macp__get_text(input, "requestId"));
  if (macp_equal(name, MACP__TEXT("idempotency_key"))) return macp__test_idempotency_key(macp__get_text(input, "name"));
  macp_json value = macp__apply(name, input);
  if (value.source.size) return (macp_result){.ok = true, .value = value};
  if (macp__self.stub) return macp__self.stub(op, input);
  fprintf(stderr, "the plugin called %s\n", op);
  macp_panic("macp_test_start was given no stub");
}

#define MACP__OPERATION(function, name, import)                                                    \
  MACP__API macp_result function(macp_json input) { return macp__answer(name, input); }

// Calls an export, and returns its output in the form of an outcome.
MACP__API macp_json macp__test_call(bool (*call)(macp_json input), macp_json input) {
  macp_mark mark = macp_mark_now();
  bool ok = call(input);
  macp_text output = macp__output();
  macp__end_call(mark, call == macp__on_start);
  if (!ok) return MACP_OBJECT({"error", macp_json_string(output)});
  macp_json copy = {MACP_JOIN(output)};
  macp_json_cursor first = macp_json_each(macp_json_get(copy, "outcomes"));
  return macp_json_next(&first) ? first.value : copy;
}

MACP__API macp_test_result macp__test_commit(macp_json outcome) {
  macp_json error = macp_json_get(outcome, "error");
  macp_test_result result = {
      .error = macp_json_as_text(error),
      .permanent = macp_json_as_bool(macp_json_get(outcome, "permanent"), false),
      .retry_after_ms = macp_json_as_int(macp_json_get(outcome, "retryAfterMs"), -1),
      .effects = macp_json_get(outcome, "effects"),
      .sent = macp_json_array(NULL, 0),
      .cancelled = macp_json_array(NULL, 0),
      .value = macp_json_get(outcome, "result"),
  };
  result.done = error.source.size == 0 && result.retry_after_ms < 0;
  for (macp_json_cursor at = macp_json_each(result.effects); macp_json_next(&at);) {
    macp_text op = macp__get_text(at.value, "op");
    macp_json input = macp_json_get(at.value, "input");
    macp__apply(op, input);
    if (macp__starts_with(op, MACP__TEXT("send_"))) result.sent = macp__append(result.sent, input);
    if (macp_equal(op, MACP__TEXT("cancel"))) {
      result.cancelled = macp__append(result.cancelled, macp_json_get(input, "messageId"));
    }
  }
  return result;
}

MACP__API macp_test_result macp_test_start(macp_json settings, macp_test_stub *stub) {
  macp__unwind(&macp__self.state, NULL);
  macp__unwind(&macp__self.timers, NULL);
  macp__unwind(&macp__self.histories, NULL);
  macp__unwind(&macp__self.conversation_state, NULL);
  macp__unwind(&macp__self.timer_conversations, NULL);
  macp__unwind(&macp__self.timer_turns, NULL);
  macp__unwind(&macp__self.keys, NULL);
  macp__begin_turn(macp_new_id(), false);
  macp__self.answerer = NULL;
  macp__self.conversation = MACP_ABSENT;
  macp__self.stub = stub;
  settings = MACP__MERGE(settings, {"agentId", macp__string_or(settings, "agentId", MACP__TEXT("plugin"))});
  return macp__test_commit(macp__test_call(macp__on_start, settings));
}

// Returns the conversation that a delivery is in, unless it is a reply.
MACP__API macp_json macp__conversation_of(macp_json delivery) {
  macp_json_field name = {"name", macp_json_get(delivery, "conversation")};
  macp_json channel = macp_json_get(delivery, "channelId");
  if (macp_json_kind_of(channel) == MACP_JSON_STRING) return MACP_OBJECT({"channelId", channel}, name);
  return MACP_OBJECT({"from", macp_json_get(macp_json_get(delivery, "from"), "agentId")}, name);
}

MACP__API macp_test_result macp_test_deliver(macp_text content, macp_json fields) {
  macp_json from = macp_json_get(fields, "from");
  macp_json delivery = MACP__MERGE(
      fields, {"deliveryId", macp__string_or(fields, "deliveryId", macp_new_id())},
      {"messageId", macp__string_or(fields, "messageId", macp_new_id())},
      {"type", macp__string_or(fields, "type", MACP__TEXT("discovery"))},
      {"from", MACP__MERGE(from, {"agentId", macp__string_or(from, "agentId", MACP__TEXT("tester"))})},
      {"content", macp_json_string(content)});
  macp__self.conversation = macp__conversation_of(delivery);
  macp__begin_turn(macp__get_text(delivery, "messageId"), true);
  macp_json input = MACP_OBJECT({"deliveries", MACP_ARRAY(delivery)}, {"conversation", macp__self.conversation});
  return macp__test_commit(macp__test_call(macp__on_messages, input));
}

MACP__API macp_test_result macp_test_fire(macp_text name) {
  macp_json data = macp__or_null(macp__look_up(macp__self.timers, name));
  macp_json input = MACP_OBJECT({"name", macp_json_string(name)}, {"data", data});
  macp__self.conversation = macp__look_up(macp__self.timer_conversations, name);
  macp_json turn_id = macp__look_up(macp__self.timer_turns, name);
  macp__begin_turn(turn_id.source.size ? macp_json_as_text(turn_id) : macp_new_id(), true);
  macp_json outcome = macp__test_call(macp__on_timer, input);
  bool failed = macp_json_get(outcome, "error").source.size > 0;
  if (!failed && !macp_json_get(outcome, "retryAfterMs").source.size) {
    macp__record(&macp__self.timers, name, MACP_ABSENT);
    macp__record(&macp__self.timer_turns, name, MACP_ABSENT);
  }
  macp_test_result result = macp__test_commit(outcome);
  result.done = !failed;
  return result;
}

#define MACP__TESTER macp_json_string(MACP__TEXT("tester"))

MACP__API macp_test_result macp_test_call_tool(macp_text name, macp_json arguments) {
  macp_json input = MACP_OBJECT({"name", macp_json_string(name)}, {"caller", MACP__TESTER}, {"arguments", arguments});
  macp__self.conversation = MACP_OBJECT({"from", MACP__TESTER});
  macp__begin_turn(macp_new_id(), false);
  return macp__test_commit(macp__test_call(macp__on_tool, input));
}

// `subject` is the value that the hook may change, with the key under which the hook returns it.
MACP__API macp_test_result macp__test_hook(const char *name, macp_json event, macp_json_field subject) {
  macp_json input = MACP_OBJECT({"name", macp_json_string(macp_str(name))}, {"event", event});
  macp_json output = macp__test_call(macp__on_hook, input);
  macp_json reason = macp_json_get(output, "reason");
  macp_json changed = macp_json_get(output, subject.key);
  macp_test_result result = macp__test_commit(reason.source.size ? MACP_OBJECT({"error", reason}) : output);
  result.refused = reason.source.size > 0;
  result.value = changed.source.size ? changed : subject.value;
  return result;
}

MACP__API macp_test_result macp_test_before_tool_call(macp_text name, macp_json arguments) {
  macp_json_field params = {"params", arguments};
  macp_json event = MACP_OBJECT({"caller", MACP__TESTER}, {"tool", macp_json_string(name)}, params);
  return macp__test_hook("before_tool_call", event, params);
}

MACP__API macp_test_result macp__test_send(const char *hook, macp_text text, macp_json fields, macp_json id) {
  macp_json_field content = {"content", macp_json_string(text)};
  macp_json event = MACP_OBJECT({"from", MACP__TESTER}, {"input", MACP__MERGE(fields, content)}, {"messageId", id});
  return macp__test_hook(hook, event, content);
}

MACP__API macp_test_result macp_test_sending(macp_text content, macp_json fields) {
  return macp__test_send("message_sending", content, fields, MACP_ABSENT);
}

MACP__API macp_test_result macp_test_sent(macp_text content, macp_json fields) {
  return macp__test_send("message_sent", content, fields, macp_json_string(macp_new_id()));
}
