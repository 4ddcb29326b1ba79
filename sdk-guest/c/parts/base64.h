// Base64.

MACP__API macp_text macp_base64_encode(macp_text bytes) {
  static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  char *text = macp_alloc(macp__add_sizes(bytes.size, 2) / 3 * 4);
  size_t size = 0;
  for (size_t at = 0; at < bytes.size; at += 3) {
    size_t left = bytes.size - at;
    uint32_t bits = 0;
    for (size_t i = 0; i < 3; i++) bits = bits << 8 | (i < left ? (uint8_t)bytes.data[at + i] : 0u);
    for (size_t i = 0; i < 4; i++) text[size++] = i <= left ? digits[bits >> (18 - 6 * i) & 63] : '=';
  }
  return (macp_text){text, size};
}

MACP__API int macp__base64_value(char digit) {
  if (digit >= 'A' && digit <= 'Z') return digit - 'A';
  if (digit >= 'a' && digit <= 'z') return digit - 'a' + 26;
  if (digit >= '0' && digit <= '9') return digit - '0' + 52;
  if (digit == '+') return 62;
  if (digit == '/') return 63;
  return -1;
}

MACP__API bool macp_base64_decode(macp_text base64, macp_text *bytes) {
  *bytes = (macp_text){NULL, 0};
  if (base64.size % 4 != 0) return false;
  char *data = macp_alloc(base64.size / 4 * 3);
  for (int i = 0; i < 2 && base64.size && base64.data[base64.size - 1] == '='; i++) base64.size--;
  size_t size = 0;
  uint32_t bits = 0;
  for (size_t i = 0; i < base64.size; i++) {
    int value = macp__base64_value(base64.data[i]);
    if (value < 0) return false;
    bits = bits << 6 | (uint32_t)value;
    // Each digit but the first of its group completes a byte.
    if (i % 4 != 0) data[size++] = (char)(bits >> (6 - 2 * (i % 4)));
  }
  *bytes = (macp_text){data, size};
  return true;
}
