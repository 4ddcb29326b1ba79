// The fake host's questions and idempotency keys.

// Defined in native.h.
MACP__API macp_json macp__look_up(const macp__block *log, macp_text key);

MACP__API void macp_test_answer(macp_test_answerer *answerer) { macp__self.answerer = answerer; }

// The id is the same in every attempt at a turn.
MACP__API void macp__begin_turn(macp_text id, bool can_ask) {
  macp__self.turn_id = id;
  macp__self.can_ask = can_ask;
  macp__self.unnamed_keys = 0;
  macp__unwind(&macp__self.answers, NULL);
}

MACP__API macp_result macp__test_ask(macp_json input) {
  if (!macp__self.can_ask) {
    return (macp_result){.code = MACP__TEXT("MACP_ERR_WRONG_STATE"),
                         .message = MACP__TEXT("only the turn of a message or a timer can ask")};
  }
  if (!macp__self.answerer) macp_panic("the plugin asked a question, which needs macp_test_answer");
  macp_text content = macp__self.answerer(input);
  macp_json id = macp_json_string(macp_new_id());
  macp_json answer = MACP_OBJECT({"messageId", macp_json_string(macp_new_id())}, {"replyTo", id},
                                 {"from", MACP_OBJECT({"agentId", macp_json_get(input, "agentId")})},
                                 {"content", macp_json_string(content)});
  macp__record(&macp__self.answers, macp_json_as_text(id), answer);
  return (macp_result){.ok = true, .value = MACP_OBJECT({"requestId", id}, {"messageId", id})};
}

MACP__API macp_result macp__test_take_answer(macp_text request_id) {
  macp_json answer = macp__look_up(macp__self.answers, request_id);
  if (!answer.source.size) {
    return (macp_result){.code = MACP__TEXT("MACP_ERR_NOT_FOUND"), .message = MACP__TEXT("no such question")};
  }
  if (macp__get_text(answer, "content").size) return (macp_result){.ok = true, .value = MACP_OBJECT({"answer", answer})};
  return (macp_result){
      .code = MACP__TEXT("MACP_ERR_NO_ANSWER"),
      .message = MACP__TEXT("the time for an answer ran out"),
      .metadata = MACP_OBJECT({"reason", macp_json_string(MACP__TEXT("timeout"))},
                              {"agentId", macp_json_get(macp_json_get(answer, "from"), "agentId")},
                              {"messageId", macp_json_string(request_id)}),
  };
}

MACP__API macp_result macp__test_idempotency_key(macp_text name) {
  if (name.size == 0) macp__self.unnamed_keys++;
  macp_json which = name.size ? macp_json_string(name) : macp_json_int(macp__self.unnamed_keys);
  macp_text identity = MACP_ARRAY(macp_json_string(macp__self.turn_id), which).source;
  if (!macp__look_up(macp__self.keys, identity).source.size) {
    macp__record(&macp__self.keys, identity, macp_json_string(macp_new_id()));
  }
  return (macp_result){.ok = true, .value = MACP_OBJECT({"key", macp__look_up(macp__self.keys, identity)})};
}
