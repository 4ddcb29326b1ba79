// Questions and idempotency keys.

MACP__API macp_result macp_ask(macp_text agent, macp_text content, int64_t timeout_ms, macp_json options) {
  const int64_t decade = 315576000000; // the host's limit
  macp_json timeout = MACP_ABSENT;
  if (timeout_ms != 0) timeout = macp_json_int(timeout_ms < 0 ? 1 : timeout_ms > decade ? decade : timeout_ms);
  macp_result result = macp_op_ask(MACP__MERGE(options, {"agentId", macp_json_string(agent)},
                                               {"content", macp_json_string(content)}, {"timeoutMs", timeout}));
  if (!result.ok) return result;
  result = macp_op_answer(MACP_OBJECT({"requestId", macp_json_get(result.value, "requestId")}));
  result.value = macp_json_get(result.value, "answer");
  return result;
}

MACP__API macp_text macp_idempotency_key(macp_context *c, macp_text name) {
  macp_result result = macp_op_idempotency_key(MACP_OBJECT({"name", macp_json_string(name)}));
  return macp__get_text(macp__value_or_fault(c, result), "key");
}
