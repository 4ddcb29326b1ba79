// The calls that the host makes. Each leaves its output in macp__output, or
// returns false and leaves the reason there.

// The host takes 8 MiB from one call. The rest is for what wraps the outcomes.
#define MACP__OUTPUT_LIMIT (((size_t)8 << 20) - 64)
// No handler starts past this much output, lest its work be done for nothing.
#define MACP__OUTPUT_SOFT_LIMIT ((size_t)4 << 20)

// Effects go straight into the output, which is cut back if the handler fails.
struct macp_context {
  const macp_message *macp__message; // NULL in a timer or a tool
  size_t macp__start;                // where its part of the output starts
  size_t macp__effects;
  bool macp__unsure; // there is an optional change to state, which the host may yet skip
  // The first thing that went wrong. The text is here to outlast macp_release.
  macp_outcome macp__fault;
  char macp__why[512];
};

MACP__API macp_text macp__output(void) {
  if (!macp__self.output) return MACP__TEXT("");
  return (macp_text){(char *)(macp__self.output + 1), macp__self.output_size};
}

MACP__API void macp__emit(macp_text text) {
  size_t size = macp__sum(macp__self.output_size, text.size);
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

MACP__API int64_t macp__delay(int64_t milliseconds) {
  const int64_t century = 3155760000000; // the host's limit
  return milliseconds < 0 ? 0 : milliseconds > century ? century : milliseconds;
}

MACP__API macp_outcome macp_done(void) { return (macp_outcome){.macp__kind = MACP__DONE}; }

// The reason may be on the handler's stack, or quote a whole message.
MACP__API macp_outcome macp_fail(macp_text why) {
  macp_text more = {"\xE2\x80\xA6", why.size > 4096 ? 3 : 0};
  if (more.size) why.size = 4096;
  return (macp_outcome){.macp__kind = MACP__FAILED, .macp__why = MACP_JOIN(why, more)};
}

MACP__API macp_outcome macp_fail_permanently(macp_text why) {
  macp_outcome outcome = macp_fail(why);
  outcome.macp__kind = MACP__PERMANENT;
  return outcome;
}

MACP__API macp_outcome macp_retry_after(int64_t milliseconds) {
  return (macp_outcome){MACP__RETRY, MACP__TEXT("retry later"), macp__delay(milliseconds), MACP_ABSENT};
}

MACP__API bool macp__give_up(macp_text why) {
  macp__self.output_size = 0;
  macp__emit(why);
  return false;
}

MACP__API bool macp__on_start(macp_json input) {
  macp__self.settings = input;
  macp_outcome outcome = macp__plugin.on_start ? macp__plugin.on_start() : macp_done();
  if (outcome.macp__kind != MACP__DONE) return macp__give_up(outcome.macp__why);
  macp_json unhandled[4];
  size_t count = 0;
  if (!macp__plugin.on_message) unhandled[count++] = macp_json_string(MACP__TEXT("on_messages"));
  if (!macp__plugin.on_timer) unhandled[count++] = macp_json_string(MACP__TEXT("on_timer"));
  if (!macp__plugin.on_tool) unhandled[count++] = macp_json_string(MACP__TEXT("on_tool"));
  if (!macp__plugin.on_sending && !macp__plugin.on_sent && !macp__plugin.before_tool_call) {
    unhandled[count++] = macp_json_string(MACP__TEXT("on_hook"));
  }
  macp__emit(MACP_OBJECT({"unhandled", macp_json_array(unhandled, count)}).source);
  return true;
}

// One pass, since every search would cross the content again.
MACP__API macp_message macp__read_message(macp_json delivery, macp_json *delivery_id) {
  macp_message m = {.delivery = delivery, .attempt = 1};
  for (macp_json_cursor at = macp_json_each(delivery); macp_json_next(&at);) {
    if (macp_equal(at.key, MACP__TEXT("deliveryId"))) *delivery_id = at.value;
    if (macp_equal(at.key, MACP__TEXT("messageId"))) m.id = macp_json_as_text(at.value);
    if (macp_equal(at.key, MACP__TEXT("from"))) m.from = macp__get_text(at.value, "agentId");
    if (macp_equal(at.key, MACP__TEXT("channelId"))) m.channel = macp_json_as_text(at.value);
    if (macp_equal(at.key, MACP__TEXT("type"))) m.type = macp_json_as_text(at.value);
    if (macp_equal(at.key, MACP__TEXT("content"))) m.content = macp_json_as_text(at.value);
    if (macp_equal(at.key, MACP__TEXT("replyTo"))) m.reply_to = macp_json_as_text(at.value);
    if (macp_equal(at.key, MACP__TEXT("attempt"))) m.attempt = macp_json_as_int(at.value, 1);
  }
  return m;
}

// Runs the handler, and emits the delivery's outcome. Returns false if the batch
// must end, since only the commit can tell what the next handler is to read.
MACP__API bool macp__settle(macp_json delivery) {
  macp_json id = MACP_ABSENT;
  macp_message message = macp__read_message(delivery, &id);
  macp__block *changes = macp__self.changes;
  macp_context c = {.macp__message = &message, .macp__start = macp__self.output_size};
  macp__emit(MACP_JOIN(MACP__TEXT("{\"deliveryId\":"), id.source, MACP__TEXT(",\"effects\":[")));
  macp_outcome outcome = macp__plugin.on_message(&c, &message);
  if (c.macp__fault.macp__kind != MACP__DONE) outcome = c.macp__fault;
  if (outcome.macp__kind == MACP__DONE) {
    macp__emit(MACP__TEXT("]}"));
    return !c.macp__unsure;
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

// A delivery that gets no outcome here comes again at no penalty.
MACP__API bool macp__on_messages(macp_json input) {
  if (!macp__plugin.on_message) return macp__give_up(MACP__TEXT("macp: there is no on_message"));
  macp__emit(MACP__TEXT("{\"outcomes\":["));
  macp_json_cursor at = macp_json_each(macp_json_get(input, "deliveries"));
  for (size_t n = 0; macp__self.output_size <= MACP__OUTPUT_SOFT_LIMIT && macp_json_next(&at); n++) {
    size_t before = macp__self.output_size;
    macp_mark mark = macp_mark_now();
    if (n > 0) macp__emit(MACP__TEXT(","));
    bool goes_on = macp__settle(at.value);
    macp_release(mark);
    if (n > 0 && macp__self.output_size > MACP__OUTPUT_LIMIT) {
      macp__self.output_size = before;
      break;
    }
    if (!goes_on) break;
  }
  macp__emit(MACP__TEXT("]}"));
  return true;
}

MACP__API bool macp__on_timer(macp_json input) {
  if (!macp__plugin.on_timer) return true;
  macp_timer timer = {macp__get_text(input, "name"), macp_json_get(input, "data")};
  macp_context c = {.macp__message = NULL};
  macp__emit(MACP__TEXT("{\"effects\":["));
  size_t before = macp__self.output_size;
  macp_outcome outcome = macp__plugin.on_timer(&c, &timer);
  if (c.macp__fault.macp__kind != MACP__DONE) outcome = c.macp__fault;
  if (outcome.macp__kind == MACP__RETRY) {
    macp__self.output_size = before;
    c.macp__effects = 0;
    macp_schedule(&c, timer.name, outcome.macp__delay, timer.data);
  } else if (outcome.macp__kind != MACP__DONE) {
    return macp__give_up(outcome.macp__why);
  }
  macp__emit(MACP__TEXT("]}"));
  return true;
}

// Frees what a call has left. What on_start took lasts, its input included.
MACP__API void macp__end_call(macp_mark mark, bool was_start) {
  macp__self.output_size = 0;
  macp__unwind(&macp__self.changes, NULL);
  if (!was_start) macp_release(mark);
}
