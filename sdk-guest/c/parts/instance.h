// The instance's settings, and new ids.

MACP__API macp_text macp_agent_id(void) { return macp__get_text(macp__self.settings, "agentId"); }

MACP__API macp_json macp_config(void) { return macp_json_get(macp__self.settings, "config"); }

MACP__API macp_text macp_env(const char *name) {
  return macp__get_text(macp_json_get(macp__self.settings, "env"), name);
}

MACP__API bool macp_in_hook(void) {
  return macp_json_as_bool(macp_json_get(macp__self.settings, "forHooks"), false);
}

// Defined in wasm.h or native.h.
MACP__API void macp__random(uint8_t *bytes, size_t size);

MACP__API macp_text macp_new_id(void) {
  uint8_t bytes[16];
  uint64_t now = (uint64_t)macp_now_ms();
  for (int i = 0; i < 6; i++) bytes[i] = (uint8_t)(now >> (40 - 8 * i));
  macp__random(bytes + 6, 10);
  bytes[6] = 0x70 | (bytes[6] & 0x0F);
  bytes[8] = 0x80 | (bytes[8] & 0x3F);

  char *id = macp_alloc(36), *at = id;
  for (int i = 0; i < 16; i++) {
    if (i == 4 || i == 6 || i == 8 || i == 10) *at++ = '-';
    *at++ = macp__hex(bytes[i] >> 4);
    *at++ = macp__hex(bytes[i]);
  }
  return (macp_text){id, 36};
}
