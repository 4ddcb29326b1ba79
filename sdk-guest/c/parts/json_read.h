// Reading JSON. Each macp__scan function removes what it accepts from the front
// of `in`. None of them assumes that the text is valid.

// Twice the host's limit, because a reply adds levels around values that may reach that limit.
#define MACP__MAX_DEPTH 128

// Escapes and, at the same index, what they stand for.
#define MACP__ESCAPES "\"\\bfnrt/"
#define MACP__ESCAPED "\"\\\b\f\n\r\t/"

MACP__API int macp__index(const char *set, char c) {
  for (int i = 0; set[i]; i++) {
    if (set[i] == c) return i;
  }
  return -1;
}

MACP__API bool macp__scan_any(macp_text *in, const char *set) {
  if (in->size == 0 || macp__index(set, in->data[0]) < 0) return false;
  macp__advance(in, 1);
  return true;
}

MACP__API bool macp__scan_word(macp_text *in, macp_text word) {
  if (!macp__starts_with(*in, word)) return false;
  macp__advance(in, word.size);
  return true;
}

MACP__API void macp__scan_space(macp_text *in) {
  while (macp__scan_any(in, " \t\n\r")) continue;
}

MACP__API bool macp__scan_punctuation(macp_text *in, const char *set) {
  macp__scan_space(in);
  return macp__scan_any(in, set);
}

MACP__API bool macp__scan_digits(macp_text *in) {
  size_t before = in->size;
  while (in->size && in->data[0] >= '0' && in->data[0] <= '9') macp__advance(in, 1);
  return in->size < before;
}

MACP__API bool macp__scan_number(macp_text *in) {
  macp__scan_any(in, "-");
  if (!macp__scan_any(in, "0") && !macp__scan_digits(in)) return false;
  if (macp__scan_any(in, ".") && !macp__scan_digits(in)) return false;
  if (!macp__scan_any(in, "eE")) return true;
  macp__scan_any(in, "+-");
  return macp__scan_digits(in);
}

// Returns the value of a hexadecimal digit, or -1.
MACP__API int macp__hex_value(char c) {
  if (c >= '0' && c <= '9') return c - '0';
  if (c >= 'a' && c <= 'f') return c - 'a' + 10;
  if (c >= 'A' && c <= 'F') return c - 'A' + 10;
  return -1;
}

// Returns the UTF-16 code unit of an escape, or -1.
MACP__API int32_t macp__scan_escape(macp_text *in) {
  if (in->size < 2 || in->data[0] != '\\') return -1;
  if (in->data[1] != 'u') {
    int known = macp__index(MACP__ESCAPES, in->data[1]);
    macp__advance(in, 2);
    return known < 0 ? -1 : MACP__ESCAPED[known];
  }
  if (in->size < 6) return -1;
  int32_t unit = 0;
  for (size_t i = 2; i < 6; i++) {
    int digit = macp__hex_value(in->data[i]);
    if (digit < 0) return -1;
    unit = unit * 16 + digit;
  }
  macp__advance(in, 6);
  return unit;
}

MACP__API bool macp__needs_escape(char c) { return (uint8_t)c < ' ' || c == '"' || c == '\\'; }

// Returns the bytes of a string up to its next escape, or its end.
MACP__API macp_text macp__scan_plain(macp_text *in) {
  macp_text plain = {in->data, 0};
  while (plain.size < in->size && !macp__needs_escape(plain.data[plain.size])) plain.size++;
  macp__advance(in, plain.size);
  return plain;
}

MACP__API bool macp__scan_string(macp_text *in) {
  if (!macp__scan_punctuation(in, "\"")) return false;
  do {
    macp__scan_plain(in);
    if (macp__scan_any(in, "\"")) return true;
  } while (macp__scan_escape(in) >= 0);
  return false;
}

MACP__API bool macp__scan_value(macp_text *in, int depth) {
  macp__scan_space(in);
  if (in->size && in->data[0] == '"') return macp__scan_string(in);
  bool keyed = macp__scan_any(in, "{");
  if (!keyed && !macp__scan_any(in, "[")) {
    return macp__scan_word(in, MACP__TEXT("null")) || macp__scan_word(in, MACP__TEXT("true")) ||
           macp__scan_word(in, MACP__TEXT("false")) || macp__scan_number(in);
  }
  const char *close = keyed ? "}" : "]";
  if (depth == MACP__MAX_DEPTH) return false;
  if (macp__scan_punctuation(in, close)) return true;
  do {
    if (keyed && !(macp__scan_string(in) && macp__scan_punctuation(in, ":"))) return false;
    if (!macp__scan_value(in, depth + 1)) return false;
  } while (macp__scan_punctuation(in, ","));
  return macp__scan_punctuation(in, close);
}

MACP__API macp_json macp__scan(macp_text *in) {
  macp__scan_space(in);
  macp_text start = *in;
  if (!macp__scan_value(in, 0)) return MACP_ABSENT;
  return (macp_json){{start.data, start.size - in->size}};
}

MACP__API macp_json macp_json_parse(macp_text text) {
  for (size_t at = 0, size; at < text.size; at += size) {
    size = macp__utf8_size(text, at);
    if (size == 0) return MACP_ABSENT;
  }
  macp_json value = macp__scan(&text);
  macp__scan_space(&text);
  return text.size == 0 ? value : MACP_ABSENT;
}

MACP__API macp_json_kind macp_json_kind_of(macp_json value) {
  if (value.source.size == 0) return MACP_JSON_ABSENT;
  switch (value.source.data[0]) {
  case 'n': return MACP_JSON_NULL;
  case 't':
  case 'f': return MACP_JSON_BOOL;
  case '"': return MACP_JSON_STRING;
  case '[': return MACP_JSON_ARRAY;
  case '{': return MACP_JSON_OBJECT;
  default: return MACP_JSON_NUMBER;
  }
}

MACP__API macp_json_cursor macp_json_each(macp_json container) {
  macp_json_cursor cursor = {.macp__rest = container.source};
  cursor.macp__keyed = macp__scan_any(&cursor.macp__rest, "{");
  if (!cursor.macp__keyed && !macp__scan_any(&cursor.macp__rest, "[")) cursor.macp__rest.size = 0;
  return cursor;
}

MACP__API bool macp_json_next(macp_json_cursor *cursor) {
  macp_text *in = &cursor->macp__rest;
  if (cursor->macp__keyed) {
    cursor->key = macp_json_as_text(macp__scan(in));
    macp__scan_punctuation(in, ":");
  }
  cursor->value = macp__scan(in);
  if (!macp__scan_punctuation(in, ",")) in->size = 0;
  return cursor->value.source.size > 0;
}

MACP__API macp_json macp_json_get(macp_json object, const char *key) {
  macp_text wanted = macp_str(key);
  macp_json found = MACP_ABSENT;
  for (macp_json_cursor at = macp_json_each(object); at.macp__keyed && macp_json_next(&at);) {
    if (macp_equal(at.key, wanted)) found = at.value;
  }
  return found;
}

// Returns the character for a code unit. If the unit and the next escape are a surrogate pair, it
// consumes that escape.
MACP__API uint32_t macp__scan_character(macp_text *in, int32_t unit) {
  if (unit < 0xD800 || unit >= 0xE000) return (uint32_t)unit;
  macp_text rest = *in;
  int32_t low = unit < 0xDC00 ? macp__scan_escape(&rest) : -1;
  if (low < 0xDC00 || low >= 0xE000) return 0xFFFD;
  *in = rest;
  return (uint32_t)(0x10000 + ((unit - 0xD800) << 10) + (low - 0xDC00));
}

MACP__API macp_text macp_json_as_text(macp_json value) {
  if (value.source.size < 2 || value.source.data[0] != '"') return MACP__TEXT("");
  macp_text in = {value.source.data + 1, value.source.size - 2};
  macp_text plain = macp__scan_plain(&in);
  if (in.size == 0) return plain;

  // No escape is shorter than what it stands for.
  macp__writer w = {macp_alloc(plain.size + in.size), 0};
  macp__put(&w, plain);
  while (in.size) {
    int32_t unit = macp__scan_escape(&in);
    if (unit < 0) return MACP__TEXT("");
    w.size += macp__utf8_encode(w.data + w.size, macp__scan_character(&in, unit));
    macp__put(&w, macp__scan_plain(&in));
  }
  return (macp_text){w.data, w.size};
}

MACP__API int64_t macp_json_as_int(macp_json value, int64_t fallback) {
  macp_text in = value.source;
  bool negative = macp__scan_any(&in, "-");
  if (in.size == 0) return fallback;
  int64_t below_zero = 0; // the sum is kept negative, so that INT64_MIN fits
  for (size_t i = 0; i < in.size; i++) {
    int digit = in.data[i] - '0';
    if (digit < 0 || digit > 9 || below_zero < (INT64_MIN + digit) / 10) return fallback;
    below_zero = below_zero * 10 - digit;
  }
  if (negative) return below_zero;
  return below_zero == INT64_MIN ? fallback : -below_zero;
}

MACP__API bool macp_json_as_bool(macp_json value, bool fallback) {
  return macp_json_kind_of(value) == MACP_JSON_BOOL ? value.source.data[0] == 't' : fallback;
}

MACP__API macp_text macp__get_text(macp_json object, const char *key) {
  return macp_json_as_text(macp_json_get(object, key));
}
