// The exports for start-up, messages and timers. Each leaves its output in macp__output, or
// returns false and leaves the reason there.

// The host accepts 8 MiB from one call. 64 bytes are left for the JSON around the outcomes.
#define MACP__OUTPUT_LIMIT (((size_t)8 << 20) - 64)
// No handler starts once the output is this large, because its outcome might not fit.
#define MACP__OUTPUT_SOFT_LIMIT ((size_t)4 << 20)

// Effects go straight into the output, which is cut back if the handler fails.
struct macp_context {
  const macp_message *macp__message; // NULL in the handler of a timer or a tool
  size_t macp__start;                // where this handler's output starts
  size_t macp__effects;
  macp_json macp__conversation; // present only for a message of a concurrent plugin
  // Whether the next handler could read a change of this one only once the host has committed it.
  bool macp__ends_batch;
  // The first fault. Its text is copied to macp__why, so that it survives macp_release.
  macp_outcome macp__fault;
  char macp__why[512];
};

MACP__API macp_text macp__output(void) {
  if (!macp__self.output) return MACP__TEXT("");
  return (macp_text){(char *)(macp__self.output + 1), macp__self.output_size};
}

// Appends to the output, and grows its block if needed.
MACP__API void macp__emit(macp_text text) {
  size_t size = macp__add_sizes(macp__self.output_size, text.size);
  if (!macp__self.output || size > macp__self.output->size) {
    macp__block *larger = NULL;
    size_t room = 1024;
    while (room < size) room *= 2;
    macp__put(&(macp__writer){macp__push(&larger, room), 0}, macp__output());
    macp__unwind(&macp__self.output, NULL);
    macp__self.output = larger;
  }
  macp__put(&(macp__writer){(char *)(macp__self.output + 1), macp__self.output_size}, text);
  macp__self.output_size = size;
}

// Clamps a delay to the range that the host accepts.
MACP__API int64_t macp__delay(int64_t milliseconds) {
  const int64_t century = 3155760000000; // the host's limit
  if (milliseconds < 0) return 0;
  return milliseconds > century ? century : milliseconds;
}

MACP__API macp_outcome macp_done(void) { return (macp_outcome){.macp__kind = MACP__DONE}; }

// Copies the reason, which may be on the handler's stack. Also shortens it, since it may quote a
// whole message.
MACP__API macp_outcome macp_fail(macp_text why) {
  macp_text ellipsis = MACP__TEXT("");
  if (why.size > 4096) {
    why.size = 4096;
    ellipsis = MACP__TEXT("\xE2\x80\xA6");
  }
  return (macp_outcome){.macp__kind = MACP__FAILED, .macp__why = MACP_JOIN(why, ellipsis)};
}

MACP__API macp_outcome macp_fail_permanently(macp_text why) {
  macp_outcome outcome = macp_fail(why);
  outcome.macp__kind = MACP__PERMANENT;
  return outcome;
}

MACP__API macp_outcome macp_retry_after(int64_t milliseconds) {
  return (macp_outcome){MACP__RETRY, MACP__TEXT("retry later"), macp__delay(milliseconds), MACP_ABSENT};
}

// Replaces the output with the reason, and returns false for the export to return.
MACP__API bool macp__fail_call(macp_text why) {
  macp__self.output_size = 0;
  macp__emit(why);
  return false;
}

MACP__API bool macp__on_start(macp_json input) {
  macp__self.settings = input;
  macp_outcome outcome = macp__plugin.on_start ? macp__plugin.on_start() : macp_done();
  if (outcome.macp__kind != MACP__DONE) return macp__fail_call(outcome.macp__why);
  macp_json unhandled[4];
  size_t count = 0;
  if (!macp__plugin.on_message) unhandled[count++] = macp_json_string(MACP__TEXT("on_messages"));
  if (!macp__plugin.on_timer) unhandled[count++] = macp_json_string(MACP__TEXT("on_timer"));
  if (!macp__plugin.on_tool) unhandled[count++] = macp_json_string(MACP__TEXT("on_tool"));
  if (!macp__plugin.on_sending && !macp__plugin.on_sent && !macp__plugin.before_tool_call) {
    unhandled[count++] = macp_json_string(MACP__TEXT("on_hook"));
  }
  macp__emit(MACP_OBJECT({"unhandled", macp_json_array(unhandled, count)},
                         {"concurrent", macp_json_bool(macp__plugin.concurrent)}).source);
  return true;
}

// Reads the fields in one pass, because each separate lookup would scan the content again.
MACP__API macp_message macp__read_message(macp_json delivery, macp_json *delivery_id) {
  macp_message m = {.delivery = delivery, .attempt = 1};
  for (macp_json_cursor at = macp_json_each(delivery); macp_json_next(&at);) {
    if (macp_equal(at.key, MACP__TEXT("deliveryId"))) *delivery_id = at.value;
    if (macp_equal(at.key, MACP__TEXT("messageId"))) m.id = macp_json_as_text(at.value);
    if (macp_equal(at.key, MACP__TEXT("from"))) m.from = macp__get_text(at.value, "agentId");
    if (macp_equal(at.key, MACP__TEXT("channelId"))) m.channel = macp_json_as_text(at.value);
    if (macp_equal(at.key, MACP__TEXT("conversation"))) m.conversation = macp_json_as_text(at.value);
    if (macp_equal(at.key, MACP__TEXT("type"))) m.type = macp_json_as_text(at.value);
    if (macp_equal(at.key, MACP__TEXT("content"))) m.content = macp_json_as_text(at.value);
    if (macp_equal(at.key, MACP__TEXT("replyTo"))) m.reply_to = macp_json_as_text(at.value);
    if (macp_equal(at.key, MACP__TEXT("attempt"))) m.attempt = macp_json_as_int(at.value, 1);
  }
  return m;
}

// Runs the handler, and emits the delivery's outcome. Returns false if the batch must end, because
// what the next handler should read is not known until the host commits.
MACP__API bool macp__handle_delivery(macp_json delivery, macp_json conversation) {
  macp_json id = MACP_ABSENT;
  macp_message message = macp__read_message(delivery, &id);
  macp__block *changes = macp__self.changes;
  macp_context c = {.macp__message = &message, .macp__start = macp__self.output_size,
                    .macp__conversation = conversation};
  macp__emit(MACP_JOIN(MACP__TEXT("{\"deliveryId\":"), id.source, MACP__TEXT(",\"effects\":[")));
  macp_outcome outcome = macp__plugin.on_message(&c, &message);
  macp__unwind(&macp__self.conversation_changes, NULL);
  if (c.macp__fault.macp__kind != MACP__DONE) outcome = c.macp__fault;
  if (outcome.macp__kind == MACP__DONE) {
    macp__emit(MACP__TEXT("]}"));
    return !c.macp__ends_batch;
  }
  macp__self.output_size = c.macp__start;
  macp__unwind(&macp__self.changes, changes);
  macp_json failure =
      outcome.macp__kind == MACP__RETRY
          ? MACP_OBJECT({"deliveryId", id}, {"retryAfterMs", macp_json_int(outcome.macp__delay)})
          : MACP_OBJECT({"deliveryId", id}, {"error", macp_json_string(outcome.macp__why)},
                        {"permanent", macp_json_bool(outcome.macp__kind == MACP__PERMANENT)});
  macp__emit(failure.source);
  return true;
}

// If a delivery gets no outcome here, the host delivers it again and does not count a failure.
MACP__API bool macp__on_messages(macp_json input) {
  if (!macp__plugin.on_message) return macp__fail_call(MACP__TEXT("macp: there is no on_message"));
  macp__emit(MACP__TEXT("{\"outcomes\":["));
  // A lookup scans the whole input, so only a plugin that gets a conversation looks for it.
  macp_json conversation = macp__plugin.concurrent ? macp_json_get(input, "conversation") : MACP_ABSENT;
  macp_json_cursor at = macp_json_each(macp_json_get(input, "deliveries"));
  for (size_t n = 0; macp__self.output_size <= MACP__OUTPUT_SOFT_LIMIT && macp_json_next(&at); n++) {
    size_t before = macp__self.output_size;
    macp_mark mark = macp_mark_now();
    if (n > 0) macp__emit(MACP__TEXT(","));
    bool continues = macp__handle_delivery(at.value, conversation);
    macp_release(mark);
    if (n > 0 && macp__self.output_size > MACP__OUTPUT_LIMIT) {
      macp__self.output_size = before;
      break;
    }
    if (!continues) break;
  }
  macp__emit(MACP__TEXT("]}"));
  return true;
}

MACP__API bool macp__on_timer(macp_json input) {
  if (!macp__plugin.on_timer) return true;
  macp_timer timer = {macp__get_text(input, "name"), macp_json_get(input, "data")};
  macp_context c = {.macp__message = NULL};
  macp__emit(MACP__TEXT("{\"effects\":["));
  macp_outcome outcome = macp__plugin.on_timer(&c, &timer);
  if (c.macp__fault.macp__kind != MACP__DONE) outcome = c.macp__fault;
  if (outcome.macp__kind == MACP__RETRY) {
    macp__self.output_size = 0;
    macp__emit(MACP_OBJECT({"retryAfterMs", macp_json_int(outcome.macp__delay)}).source);
    return true;
  }
  if (outcome.macp__kind != MACP__DONE) return macp__fail_call(outcome.macp__why);
  macp__emit(MACP__TEXT("]}"));
  return true;
}

// Frees the memory of a call. The memory of on_start, including its input, is kept.
MACP__API void macp__end_call(macp_mark mark, bool was_start) {
  macp__self.output_size = 0;
  macp__unwind(&macp__self.changes, NULL);
  macp__unwind(&macp__self.conversation_changes, NULL);
  if (!was_start) macp_release(mark);
}
