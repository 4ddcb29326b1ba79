// The exports for tools and hooks. They follow the conventions of exports.h.

MACP__API macp_outcome macp_return(macp_json result) {
  return (macp_outcome){.macp__kind = MACP__DONE, .macp__result = {MACP_JOIN(result.source)}};
}

MACP__API macp_outcome macp_refuse(macp_text why) {
  macp_outcome outcome = macp_fail(why);
  outcome.macp__kind = MACP__REFUSED;
  return outcome;
}

MACP__API macp_tool_call macp__read_call(macp_json input, const char *name, const char *arguments) {
  return (macp_tool_call){macp__get_text(input, name), macp__get_text(input, "caller"),
                          macp_json_get(input, arguments)};
}

MACP__API bool macp__on_tool(macp_json input) {
  if (!macp__plugin.on_tool) return macp__fail_call(MACP__TEXT("macp: there is no on_tool"));
  macp_tool_call call = macp__read_call(input, "name", "arguments");
  macp_context c = {.macp__message = NULL};
  macp__emit(MACP__TEXT("{\"effects\":["));
  macp_outcome outcome = macp__plugin.on_tool(&c, &call);
  if (c.macp__fault.macp__kind != MACP__DONE) outcome = c.macp__fault;
  if (macp__self.output_size + outcome.macp__result.source.size > MACP__OUTPUT_LIMIT) {
    outcome = macp_fail(MACP__TEXT("macp: the tool's result and effects are over the 8 MiB that the host takes"));
  }
  if (outcome.macp__kind == MACP__DONE) {
    macp__emit(MACP__TEXT("],\"result\":"));
    macp__emit(macp__or_null(outcome.macp__result).source);
    macp__emit(MACP__TEXT("}"));
  } else {
    macp__self.output_size = 0;
    macp__emit(MACP_OBJECT({"error", macp_json_string(outcome.macp__why)}).source);
  }
  return true;
}

MACP__API macp_send_event macp__read_send(macp_json event) {
  macp_send_event e = {.from = macp__get_text(event, "from"),
                       .message_id = macp__get_text(event, "messageId"),
                       .input = macp_json_get(event, "input")};
  for (macp_json_cursor at = macp_json_each(e.input); macp_json_next(&at);) {
    if (macp_equal(at.key, MACP__TEXT("destinationAgentId"))) e.agent = macp_json_as_text(at.value);
    if (macp_equal(at.key, MACP__TEXT("channelId"))) e.channel = macp_json_as_text(at.value);
    if (macp_equal(at.key, MACP__TEXT("content"))) e.content = macp_json_as_text(at.value);
  }
  return e;
}

// Emits a hook's output. `refusal` names the field to set if the hook refused. The value of
// `change` is absent if the hook changed nothing.
MACP__API bool macp__emit_decision(macp_outcome outcome, const char *refusal, macp_json_field change) {
  if (outcome.macp__kind == MACP__REFUSED) {
    macp__emit(MACP_OBJECT({refusal, macp_json_bool(true)}, {"reason", macp_json_string(outcome.macp__why)}).source);
  } else if (outcome.macp__kind == MACP__DONE) {
    macp__emit(macp_json_object(&change, 1).source);
  } else {
    return macp__fail_call(outcome.macp__why);
  }
  return true;
}

MACP__API bool macp__on_hook(macp_json input) {
  macp_text name = macp__get_text(input, "name");
  macp_json event = macp_json_get(input, "event");
  if (macp__plugin.on_sending && macp_equal(name, MACP__TEXT("message_sending"))) {
    macp_send_event e = macp__read_send(event);
    macp_text before = e.content;
    macp_outcome outcome = macp__plugin.on_sending(&e);
    macp_json content = macp_equal(e.content, before) ? MACP_ABSENT : macp_json_string(e.content);
    return macp__emit_decision(outcome, "cancel", (macp_json_field){"content", content});
  }
  if (macp__plugin.before_tool_call && macp_equal(name, MACP__TEXT("before_tool_call"))) {
    macp_tool_call call = macp__read_call(event, "tool", "params");
    macp_text before = call.arguments.source;
    macp_outcome outcome = macp__plugin.before_tool_call(&call);
    macp_json params = macp_equal(call.arguments.source, before) ? MACP_ABSENT : call.arguments;
    return macp__emit_decision(outcome, "block", (macp_json_field){"params", params});
  }
  if (macp__plugin.on_sent && macp_equal(name, MACP__TEXT("message_sent"))) {
    macp_send_event e = macp__read_send(event);
    macp_outcome outcome = macp__plugin.on_sent(&e);
    return outcome.macp__kind == MACP__DONE || macp__fail_call(outcome.macp__why);
  }
  return macp__fail_call(MACP_JOIN(MACP__TEXT("macp: there is no handler for the hook "), name));
}
