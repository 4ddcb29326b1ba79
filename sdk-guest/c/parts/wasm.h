// The boundary with the host: Extism's memory, a little of WASI, and the heap.

#ifndef __wasm_bulk_memory__
#error "macp.h needs -mbulk-memory, which replaces libc's memcpy"
#endif

#define MACP__IMPORT(module, name) __attribute__((import_module(module), import_name(name)))
#define MACP__EXTISM(name) MACP__IMPORT("extism:host/env", name)
#define MACP__WASI(name) MACP__IMPORT("wasi_snapshot_preview1", name)

MACP__EXTISM("alloc") uint64_t macp__alloc(uint64_t length);
MACP__EXTISM("free") void macp__free(uint64_t block);
MACP__EXTISM("length") uint64_t macp__length(uint64_t block);
MACP__EXTISM("load_u8") uint32_t macp__load_u8(uint64_t offset);
MACP__EXTISM("load_u64") uint64_t macp__load_u64(uint64_t offset);
MACP__EXTISM("store_u8") void macp__store_u8(uint64_t offset, uint32_t value);
MACP__EXTISM("store_u64") void macp__store_u64(uint64_t offset, uint64_t value);
MACP__EXTISM("input_offset") uint64_t macp__input_offset(void);
MACP__EXTISM("input_length") uint64_t macp__input_length(void);
MACP__EXTISM("output_set") void macp__output_set(uint64_t block, uint64_t length);
MACP__EXTISM("error_set") void macp__error_set(uint64_t block);
MACP__EXTISM("log_info") void macp__log_info(uint64_t block);
MACP__EXTISM("log_warn") void macp__log_warn(uint64_t block);
MACP__EXTISM("log_error") void macp__log_error(uint64_t block);
MACP__WASI("clock_time_get") uint32_t macp__clock(uint32_t id, uint64_t precision, uint64_t *ns);
MACP__WASI("random_get") uint32_t macp__random_get(uint8_t *bytes, size_t size);
// A macp_text has the layout of WASI's iovec.
MACP__WASI("fd_write") uint32_t macp__fd_write(uint32_t fd, const macp_text *, size_t, size_t *);

// The host reports a line that starts with "panic: " as the cause of the trap that follows it.
MACP__API _Noreturn void macp_panic(const char *why) {
  macp_text line[] = {MACP__TEXT("panic: "), macp_str(why), MACP__TEXT("\n")};
  macp__fd_write(2, line, 3, &(size_t){0});
  __builtin_trap();
}

MACP__API int64_t macp_now_ms(void) {
  uint64_t ns;
  if (macp__clock(0, 1, &ns) != 0) macp_panic("the host has no clock");
  return (int64_t)(ns / 1000000);
}

MACP__API void macp__random(uint8_t *bytes, size_t size) {
  if (macp__random_get(bytes, size) != 0) macp_panic("the host has no random bytes");
}

// Sizes are powers of two, so that a returned block fits a later request.
MACP__API int macp__size_class(size_t size) { return size <= 32 ? 5 : 32 - __builtin_clzl(size - 1); }

MACP__API macp__block *macp__take_block(size_t size) {
  const size_t page = 65536;
  int size_class = macp__size_class(size);
  macp__block *block = macp__self.free_blocks[size_class];
  if (block) {
    macp__self.free_blocks[size_class] = block->below;
    return block;
  }
  size = (size_t)1 << size_class;
  size_t whole = sizeof *block + size;
  if (whole > macp__self.heap_end - macp__self.heap) {
    size_t pages = (whole + page - 1) / page;
    size_t first = __builtin_wasm_memory_grow(0, pages);
    if (first == SIZE_MAX) macp_panic("out of memory");
    if (first * page != macp__self.heap_end) macp__self.heap = first * page;
    macp__self.heap_end = (first + pages) * page;
  }
  block = (macp__block *)macp__self.heap;
  macp__self.heap += whole;
  block->size = size;
  return block;
}

MACP__API void macp__return_block(macp__block *block) {
  macp__block **list = &macp__self.free_blocks[macp__size_class(block->size)];
  block->below = *list;
  *list = block;
}

// Copies text to a new Extism block. Copying 8-byte words is far faster than copying bytes. The
// last word overlaps the previous one, so that it stays inside the block.
MACP__API uint64_t macp__write(macp_text text) {
  uint64_t block = macp__alloc(text.size);
  if (block == 0 && text.size > 0) macp_panic("out of memory");
  if (text.size < 8) {
    for (size_t at = 0; at < text.size; at++) macp__store_u8(block + at, (uint8_t)text.data[at]);
    return block;
  }
  for (size_t at = 0; at < text.size; at += 8) {
    uint64_t word;
    if (at > text.size - 8) at = text.size - 8;
    __builtin_memcpy(&word, text.data + at, 8);
    macp__store_u64(block + at, word);
  }
  return block;
}

MACP__API macp_json macp__read(uint64_t block, uint64_t length) {
  size_t size = (size_t)length;
  char *data = macp_alloc(size);
  if (size < 8) {
    for (size_t at = 0; at < size; at++) data[at] = (char)macp__load_u8(block + at);
    return (macp_json){{data, size}};
  }
  for (size_t at = 0; at < size; at += 8) {
    if (at > size - 8) at = size - 8;
    uint64_t word = macp__load_u64(block + at);
    __builtin_memcpy(data + at, &word, 8);
  }
  return (macp_json){{data, size}};
}

MACP__API void macp_log(macp_level level, macp_text line) {
  if (line.size == 0) return;
  uint64_t block = macp__write(line); // the host frees this block
  switch (level) {
  case MACP_ERROR: macp__log_error(block); break;
  case MACP_WARN: macp__log_warn(block); break;
  default: macp__log_info(block);
  }
}

// Reads the reply to an operation, and frees it and the input.
MACP__API macp_result macp__take_reply(uint64_t input, uint64_t output) {
  macp_json reply = macp__read(output, macp__length(output));
  macp__free(input);
  macp__free(output);
  macp_json value = macp_json_get(reply, "ok");
  if (value.source.size) return (macp_result){.ok = true, .value = value};
  macp_json error = macp_json_get(reply, "error");
  return (macp_result){.code = macp__get_text(error, "reasonCode"),
                       .message = macp__get_text(error, "message"),
                       .metadata = macp_json_get(error, "metadata")};
}

// An import that the plugin does not call is not in the module.
#define MACP__OPERATION(function, name, import)                                                    \
  MACP__IMPORT("extism:host/user", import) uint64_t macp__import_##function(uint64_t input);       \
  MACP__API macp_result function(macp_json input) {                                                \
    uint64_t block = macp__write(input.source.size ? input.source : MACP__TEXT("{}"));             \
    return macp__take_reply(block, macp__import_##function(block));                                \
  }

MACP__API int32_t macp__serve(bool (*call)(macp_json input)) {
  macp_mark mark = macp_mark_now();
  bool ok = call(macp__read(macp__input_offset(), macp__input_length()));
  macp_text output = macp__output();
  if (ok) {
    macp__output_set(macp__write(output), output.size);
  } else {
    macp__error_set(macp__write(output));
  }
  macp__end_call(mark, call == macp__on_start);
  return !ok;
}

#define MACP__EXPORT(name)                                                                         \
  __attribute__((export_name(#name))) int32_t macp__export_##name(void);                           \
  int32_t macp__export_##name(void) { return macp__serve(macp__##name); }
#define MACP__EXPORTS                                                                              \
  MACP__EXPORT(on_start) MACP__EXPORT(on_messages) MACP__EXPORT(on_timer)                          \
  MACP__EXPORT(on_tool) MACP__EXPORT(on_hook)
