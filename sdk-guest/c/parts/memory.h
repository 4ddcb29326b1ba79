// Memory is allocated in blocks. Each block is on a stack, and is freed when that stack is unwound.

typedef struct macp__block {
  _Alignas(16) struct macp__block *below;
  size_t size;
} macp__block;

// All of the SDK's global state. MACP_PLUGIN defines it.
typedef struct {
  macp__block *scratch; // from macp_alloc
  macp__block *changes; // state that this call has written
  macp__block *conversation_changes; // what this handler has written to its conversation's state
  macp__block *output;  // one block, which grows
  size_t output_size;
  macp_json settings; // the input of on_start
#ifdef __wasm__
  macp__block *free_blocks[31]; // lists, indexed by the logarithm of the block size
  uintptr_t heap, heap_end;
#else
  macp__block *state, *timers, *histories, *conversation_state;
  macp__block *timer_conversations; // the conversation that set each timer
  macp_json conversation;           // that of the current call
  macp_test_stub *stub;
  macp_test_answerer *answerer;
  macp__block *answers, *keys; // the answers of the current turn, and the idempotency keys of all
  macp__block *timer_turns;    // the id of each timer's turn
  macp_text turn_id;
  bool can_ask;
  int64_t unnamed_keys;
#endif
} macp__instance;

extern macp__instance macp__self;
extern const macp_plugin macp__plugin;

// Defined in wasm.h or native.h. A block may be larger than the size that was asked for.
MACP__API macp__block *macp__take_block(size_t size);
MACP__API void macp__return_block(macp__block *block);

#define MACP__MAX_BLOCK ((size_t)1 << 30)

// Adds sizes without wrapping around.
MACP__API size_t macp__add_sizes(size_t a, size_t b) {
  if (a > MACP__MAX_BLOCK || b > MACP__MAX_BLOCK - a) macp_panic("out of memory");
  return a + b;
}

MACP__API void *macp__push(macp__block **stack, size_t size) {
  macp__block *block = macp__take_block(macp__add_sizes(size, 0));
  block->below = *stack;
  *stack = block;
  return block + 1;
}

MACP__API void macp__unwind(macp__block **stack, macp__block *mark) {
  while (*stack != mark) {
    macp__block *block = *stack;
    if (!block) macp_panic("macp_release was given a mark that is already released");
    *stack = block->below;
    macp__return_block(block);
  }
}

MACP__API void *macp_alloc(size_t size) { return macp__push(&macp__self.scratch, size); }
MACP__API macp_mark macp_mark_now(void) { return macp__self.scratch; }
MACP__API void macp_release(macp_mark mark) { macp__unwind(&macp__self.scratch, mark); }
