// Text, and the UTF-8 in it.

#define MACP__TEXT(literal) ((macp_text){literal, sizeof(literal) - 1})

MACP__API macp_text macp_str(const char *string) {
  macp_text text = {string, 0};
  while (string && string[text.size]) text.size++;
  return text;
}

MACP__API int macp__compare(macp_text a, macp_text b) {
  for (size_t i = 0; i < a.size && i < b.size; i++) {
    if (a.data[i] != b.data[i]) return (uint8_t)a.data[i] - (uint8_t)b.data[i];
  }
  return (a.size > b.size) - (a.size < b.size);
}

MACP__API bool macp_equal(macp_text a, macp_text b) {
  return a.size == b.size && macp__compare(a, b) == 0;
}

MACP__API bool macp__starts_with(macp_text text, macp_text prefix) {
  return text.size >= prefix.size && macp_equal((macp_text){text.data, prefix.size}, prefix);
}

MACP__API void macp__advance(macp_text *text, size_t count) {
  text->data += count;
  text->size -= count;
}

// Writing takes two passes: one with no data, to measure, and one to fill.
typedef struct {
  char *data;
  size_t size;
} macp__writer;

MACP__API void macp__put(macp__writer *w, macp_text text) {
  if (w->data && text.size) __builtin_memcpy(w->data + w->size, text.data, text.size);
  w->size = macp__add_sizes(w->size, text.size);
}

// Ends a pass. After the measuring pass it allocates the data, and returns true.
MACP__API bool macp__next_pass(macp__writer *w) {
  if (w->data) return false;
  *w = (macp__writer){macp_alloc(w->size), 0};
  return true;
}

MACP__API macp_text macp_join(const macp_text *parts, size_t count) {
  macp__writer w = {NULL, 0};
  do {
    for (size_t i = 0; i < count; i++) macp__put(&w, parts[i]);
  } while (macp__next_pass(&w));
  return (macp_text){w.data, w.size};
}

// The size of the character at text.data[at], or 0 if it is not UTF-8.
MACP__API size_t macp__utf8_size(macp_text text, size_t at) {
  static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  uint8_t first = (uint8_t)text.data[at];
  if (first < 0x80) return 1;
  if (first < 0xC0 || first >= 0xF8) return 0;
  size_t size = first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
  if (size > text.size - at) return 0;
  uint32_t point = first & (0x7Fu >> size);
  for (size_t i = 1; i < size; i++) {
    uint8_t next = (uint8_t)text.data[at + i];
    if ((next & 0xC0) != 0x80) return 0;
    point = point << 6 | (next & 0x3Fu);
  }
  bool surrogate = point >= 0xD800 && point < 0xE000;
  bool overlong = point < least[size];
  if (overlong || surrogate || point > 0x10FFFF) return 0;
  return size;
}

// Writes up to four bytes, and returns how many.
MACP__API size_t macp__utf8_encode(char *to, uint32_t point) {
  static const uint8_t lead[] = {0, 0, 0xC0, 0xE0, 0xF0};
  size_t size = point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
  for (size_t i = size - 1; i > 0; i--, point >>= 6) to[i] = (char)(0x80 | (point & 0x3F));
  to[0] = (char)(lead[size] | point);
  return size;
}

MACP__API char macp__hex(unsigned value) { return "0123456789abcdef"[value & 15]; }
