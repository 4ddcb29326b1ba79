// Writing JSON. Each value is built from other values, so it cannot be malformed.

MACP__API void macp__put_escape(macp__writer *w, char c) {
  if ((uint8_t)c >= 0x80) { // not UTF-8
    macp__put(w, MACP__TEXT("\\ufffd"));
    return;
  }
  int known = macp__index(MACP__ESCAPED, c);
  char escape[] = {'\\', 'u', '0', '0', macp__hex((uint8_t)c >> 4), macp__hex((uint8_t)c)};
  if (known >= 0) escape[1] = MACP__ESCAPES[known];
  macp__put(w, (macp_text){escape, known < 0 ? 6 : 2});
}

MACP__API void macp__put_string(macp__writer *w, macp_text text) {
  macp__put(w, MACP__TEXT("\""));
  size_t plain = 0;
  while (plain < text.size) {
    char c = text.data[plain];
    size_t size = 0; // stays 0 for a byte that must be escaped
    if (!macp__needs_escape(c)) size = (uint8_t)c < 0x80 ? 1 : macp__utf8_size(text, plain);
    plain += size;
    if (size == 0) {
      macp__put(w, (macp_text){text.data, plain});
      macp__put_escape(w, c);
      macp__advance(&text, plain + 1);
      plain = 0;
    }
  }
  macp__put(w, text);
  macp__put(w, MACP__TEXT("\""));
}

MACP__API macp_json macp_json_string(macp_text text) {
  macp__writer w = {NULL, 0};
  do {
    macp__put_string(&w, text);
  } while (macp__next_pass(&w));
  return (macp_json){{w.data, w.size}};
}

MACP__API macp_json macp_json_int(int64_t value) {
  char *end = (char *)macp_alloc(20) + 20, *start = end;
  uint64_t magnitude = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
  do {
    *--start = (char)('0' + magnitude % 10);
    magnitude /= 10;
  } while (magnitude > 0);
  if (value < 0) *--start = '-';
  return (macp_json){{start, (size_t)(end - start)}};
}

MACP__API macp_json macp_json_bool(bool value) {
  return (macp_json){value ? MACP__TEXT("true") : MACP__TEXT("false")};
}

MACP__API macp_json macp__or_null(macp_json value) {
  return value.source.size ? value : (macp_json){MACP__TEXT("null")};
}

MACP__API macp_json macp_json_array(const macp_json *items, size_t count) {
  macp__writer w = {NULL, 0};
  do {
    macp__put(&w, MACP__TEXT("["));
    for (size_t i = 0; i < count; i++) {
      if (i > 0) macp__put(&w, MACP__TEXT(","));
      macp__put(&w, macp__or_null(items[i]).source);
    }
    macp__put(&w, MACP__TEXT("]"));
  } while (macp__next_pass(&w));
  return (macp_json){{w.data, w.size}};
}

MACP__API void macp__put_field(macp__writer *w, macp_text key, macp_json value) {
  if (value.source.size == 0) return;
  if (w->size > 1) macp__put(w, MACP__TEXT(","));
  macp__put_string(w, key);
  macp__put(w, MACP__TEXT(":"));
  macp__put(w, value.source);
}

// Returns an object with the given fields, and those fields of `others` that they do not override.
MACP__API macp_json macp__merge(macp_json others, const macp_json_field *fields, size_t count) {
  macp__writer w = {NULL, 0};
  do {
    macp__put(&w, MACP__TEXT("{"));
    for (size_t i = 0; i < count; i++) macp__put_field(&w, macp_str(fields[i].key), fields[i].value);
    for (macp_json_cursor at = macp_json_each(others); macp_json_next(&at);) {
      size_t i = 0;
      while (i < count && !macp_equal(at.key, macp_str(fields[i].key))) i++;
      if (i == count) macp__put_field(&w, at.key, at.value);
    }
    macp__put(&w, MACP__TEXT("}"));
  } while (macp__next_pass(&w));
  return (macp_json){{w.data, w.size}};
}

#define MACP__MERGE(others, ...) macp__merge(others, MACP__LIST(macp_json_field, __VA_ARGS__))

MACP__API macp_json macp_json_object(const macp_json_field *fields, size_t count) {
  return macp__merge(MACP_ABSENT, fields, count);
}

// A string field of an object, or the fallback if it has none.
MACP__API macp_json macp__string_or(macp_json object, const char *key, macp_text fallback) {
  macp_json given = macp_json_get(object, key);
  return macp_json_kind_of(given) == MACP_JSON_STRING ? given : macp_json_string(fallback);
}
