// A log of changes to keys: a stack with one change in each block, the newest on top.

typedef struct {
  macp_text key;
  macp_json value; // absent if the key is deleted
} macp__change;

MACP__API void macp__record(macp__block **log, macp_text key, macp_json value) {
  size_t size = macp__add_sizes(key.size, value.source.size);
  macp__change *change = macp__push(log, sizeof *change + size);
  macp__writer w = {(char *)(change + 1), 0};
  macp__put(&w, key);
  macp__put(&w, value.source);
  *change = (macp__change){{w.data, key.size}, {{w.data + key.size, value.source.size}}};
}

// Records an operation if it writes state, and reports whether it does.
MACP__API bool macp__record_state(macp__block **log, macp_text op, macp_json input) {
  bool sets = macp_equal(op, MACP__TEXT("state_set"));
  if (!sets && !macp_equal(op, MACP__TEXT("state_delete"))) return false;
  macp__record(log, macp__get_text(input, "key"), sets ? macp_json_get(input, "value") : MACP_ABSENT);
  return true;
}

MACP__API const macp__change *macp__latest_change(const macp__block *log, macp_text key) {
  for (; log; log = log->below) {
    const macp__change *change = (const macp__change *)(log + 1);
    if (macp_equal(change->key, key)) return change;
  }
  return NULL;
}

// Returns the latest change to the first key that has the prefix and sorts after `after`.
MACP__API const macp__change *macp__next_change(const macp__block *log, macp_text prefix,
                                              macp_text after) {
  const macp__change *least = NULL;
  for (; log; log = log->below) {
    const macp__change *change = (const macp__change *)(log + 1);
    if (macp__starts_with(change->key, prefix) && macp__compare(change->key, after) > 0 &&
        (!least || macp__compare(change->key, least->key) < 0)) {
      least = change;
    }
  }
  return least;
}

// Returns a text that is the same for equal conversations. Their names have no control characters.
MACP__API macp_text macp__conversation_key(macp_json conversation) {
  macp_text end = MACP__TEXT("\n");
  return MACP_JOIN(macp__get_text(conversation, "from"), end, macp__get_text(conversation, "channelId"), end,
                   macp__get_text(conversation, "runId"), end, macp__get_text(conversation, "name"), end);
}
