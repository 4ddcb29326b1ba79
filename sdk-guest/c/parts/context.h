// The effects that a handler adds to its context, and its reads of state.

// Makes the handler fail, whatever it returns. Only the first fault is kept.
MACP__API void macp__fault(macp_context *c, macp_outcome fault) {
  if (c->macp__fault.macp__kind != MACP__DONE) return;
  if (fault.macp__why.size > sizeof c->macp__why) fault.macp__why.size = sizeof c->macp__why;
  macp__put(&(macp__writer){c->macp__why, 0}, fault.macp__why);
  fault.macp__why.data = c->macp__why;
  c->macp__fault = fault;
}

MACP__API macp_json macp__value_or_fault(macp_context *c, macp_result result) {
  if (result.ok) return result.value;
  macp__fault(c, macp_fail(MACP_JOIN(result.message, MACP__TEXT(" ("), result.code, MACP__TEXT(")"))));
  return MACP_ABSENT;
}

// Remembers an effect that changes the conversation's state, so that this handler's reads see it.
// Reports whether the effect changes the state or the history of any conversation.
MACP__API bool macp__record_conversation(macp_context *c, macp_text op, macp_json input) {
  if (!macp_equal(op, MACP__TEXT("conversation_set"))) return macp_equal(op, MACP__TEXT("history_append"));
  macp_json named = macp_json_get(input, "conversation");
  if (macp_json_kind_of(named) != MACP_JSON_OBJECT ||
      macp_equal(macp__conversation_key(named), macp__conversation_key(c->macp__conversation))) {
    macp__record(&macp__self.conversation_changes, macp__get_text(input, "key"), macp_json_get(input, "value"));
  }
  return true;
}

MACP__API void macp__add_effect(macp_context *c, const char *op, macp_json input, bool optional) {
  macp_mark mark = macp_mark_now();
  macp_json effect = MACP_OBJECT({"op", macp_json_string(macp_str(op))}, {"input", input},
                                 {"optional", macp_json_bool(optional)});
  if (macp__self.output_size - c->macp__start + effect.source.size > MACP__OUTPUT_LIMIT) {
    macp_text why = MACP__TEXT("macp: the handler's effects are over the 8 MiB that the host takes");
    macp__fault(c, macp_fail_permanently(why));
  } else {
    if (c->macp__effects > 0) macp__emit(MACP__TEXT(","));
    c->macp__effects++;
    macp__emit(effect.source);
    bool changes_state = macp__record_state(&macp__self.changes, macp_str(op), input);
    bool changes_conversation = macp__record_conversation(c, macp_str(op), input);
    if ((changes_state && optional) || changes_conversation) c->macp__ends_batch = true;
  }
  macp_release(mark);
}

MACP__API void macp_effect(macp_context *c, const char *op, macp_json input) {
  macp__add_effect(c, op, input, false);
}

MACP__API void macp_optional_effect(macp_context *c, const char *op, macp_json input) {
  macp__add_effect(c, op, input, true);
}

MACP__API void macp_reply(macp_context *c, macp_text content, macp_json options) {
  const macp_message *m = c->macp__message;
  if (!m) {
    macp__fault(c, macp_fail(MACP__TEXT("macp: a timer or a tool has no message to reply to; send with replyTo")));
  } else if (content.size == 0) {
    macp__fault(c, macp_fail_permanently(MACP__TEXT("macp: a reply cannot be empty")));
  } else if (!macp_equal(m->from, MACP__TEXT("macp:host"))) {
    macp_effect(c, "send_direct",
                MACP__MERGE(options, {"destinationAgentId", macp_json_string(m->from)},
                            {"replyTo", macp_json_string(m->id)},
                            {"content", macp_json_string(content)}));
  }
}

MACP__API macp_text macp__send_with_id(macp_context *c, const char *op, macp_json_field to,
                               macp_text content, macp_json options) {
  macp_json id = macp__string_or(options, "messageId", macp_new_id());
  macp_effect(c, op, MACP__MERGE(options, to, {"messageId", id}, {"content", macp_json_string(content)}));
  return macp_json_as_text(id);
}

MACP__API macp_text macp_send(macp_context *c, macp_text agent, macp_text content,
                              macp_json options) {
  macp_json_field to = {"destinationAgentId", macp_json_string(agent)};
  return macp__send_with_id(c, "send_direct", to, content, options);
}

MACP__API macp_text macp_broadcast(macp_context *c, macp_text channel, macp_text content,
                                   macp_json options) {
  macp_json_field to = {"channelId", macp_json_string(channel)};
  return macp__send_with_id(c, "send_channel", to, content, options);
}

MACP__API void macp_cancel(macp_context *c, macp_text message_id) {
  macp_effect(c, "cancel", MACP_OBJECT({"messageId", macp_json_string(message_id)}));
}

// Returns a key's latest value in the log of changes, or else what the host's operation `get` returns.
MACP__API macp_json macp__read_value(macp_context *c, const macp__block *changes, macp_text key,
                                     macp_result (*get)(macp_json input)) {
  macp_json name = macp_json_string(key);
  macp_json value;
  const macp__change *change = macp__latest_change(changes, macp_json_as_text(name));
  if (change) {
    value = change->value;
  } else {
    macp_result stored = get(MACP_OBJECT({"key", name}));
    value = macp_json_get(macp__value_or_fault(c, stored), "value");
  }
  return macp_json_kind_of(value) == MACP_JSON_NULL ? MACP_ABSENT : value;
}

MACP__API macp_json macp_get(macp_context *c, macp_text key) {
  return macp__read_value(c, macp__self.changes, key, macp_op_state_get);
}

MACP__API void macp_set(macp_context *c, macp_text key, macp_json value) {
  macp_effect(c, "state_set", MACP_OBJECT({"key", macp_json_string(key)}, {"value", macp__or_null(value)}));
}

MACP__API void macp_delete(macp_context *c, macp_text key) {
  macp_effect(c, "state_delete", MACP_OBJECT({"key", macp_json_string(key)}));
}

// Returns the next committed key, or empty text if there is none. A real key is never empty.
MACP__API macp_text macp__next_stored_key(macp_context *c, macp_text prefix, macp_text after) {
  macp_json query = MACP_OBJECT({"prefix", macp_json_string(prefix)},
                                {"after", macp_json_string(after)}, {"limit", macp_json_int(1)});
  macp_json page = macp__value_or_fault(c, macp_op_state_list(query));
  macp_json_cursor first = macp_json_each(macp_json_get(page, "entries"));
  return macp_json_next(&first) ? macp__get_text(first.value, "key") : MACP__TEXT("");
}

MACP__API bool macp_next_key(macp_context *c, macp_text prefix, macp_text *key) {
  for (;;) {
    macp_text stored = macp__next_stored_key(c, prefix, *key);
    const macp__change *change = macp__next_change(macp__self.changes, prefix, *key);
    if (!change || (stored.size && macp__compare(stored, change->key) < 0)) {
      if (stored.size) *key = stored;
      return stored.size > 0;
    }
    *key = change->key;
    if (change->value.source.size) return true;
  }
}

MACP__API void macp_schedule(macp_context *c, macp_text name, int64_t after_ms, macp_json data) {
  macp_effect(c, "schedule",
              MACP_OBJECT({"name", macp_json_string(name)},
                          {"afterMs", macp_json_int(macp__delay(after_ms))}, {"data", data}));
}

MACP__API void macp_unschedule(macp_context *c, macp_text name) {
  macp_effect(c, "unschedule", MACP_OBJECT({"name", macp_json_string(name)}));
}
