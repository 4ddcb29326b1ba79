// A handler's conversation, with its history and its private state.

MACP__API macp_json macp_conversation(macp_context *c) { return c->macp__conversation; }

MACP__API macp_json macp_history(macp_context *c, int64_t max_bytes) {
  macp_result read = macp_op_history_read(MACP_OBJECT({"maxBytes", macp_json_int(max_bytes)}));
  return macp_json_get(macp__value_or_fault(c, read), "entries");
}

MACP__API void macp_append_history(macp_context *c, macp_json entries) {
  macp_effect(c, "history_append", MACP_OBJECT({"entries", entries}));
}

MACP__API macp_json macp_conversation_get(macp_context *c, macp_text key) {
  return macp__read_value(c, macp__self.conversation_changes, key, macp_op_conversation_get);
}

MACP__API void macp_conversation_set(macp_context *c, macp_text key, macp_json value) {
  macp_effect(c, "conversation_set", MACP_OBJECT({"key", macp_json_string(key)}, {"value", value}));
}
