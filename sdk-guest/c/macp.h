// The C SDK for plugins of macp-host. It is C11 and needs no libc.
//
//     static macp_outcome echo(macp_context *c, const macp_message *m) {
//       macp_reply(c, m->content, MACP_ABSENT);
//       return macp_done();
//     }
//
//     MACP_PLUGIN(.on_message = echo);
//
// Functions that take a context add effects, which commit together with the
// message's acknowledgement: exactly once, or not at all if the handler fails.
// The macp_op_ functions are direct calls. They act at once and are not undone.
// If the plugin has a journal, as it does with the http grant, a retry does not
// repeat a write. The host may replace the instance between any two calls, so
// keep anything that must last in state. A plugin gets one call at a time, unless
// it sets .concurrent.
//
// Nothing needs freeing: what the SDK returns lasts until the handler returns.
// Names that start with macp__ or MACP__ are private.

#ifndef MACP_H
#define MACP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MACP__API static inline __attribute__((unused))
#define MACP__LIST(type, ...) (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type)

// ---- Memory

// Allocates memory that lasts until the handler returns. Memory allocated in on_start lasts as long
// as the instance. It never returns NULL: running out of memory is a panic.
MACP__API void *macp_alloc(size_t size);

// For long loops: macp_release frees all the memory that any SDK function has allocated since the
// mark was taken. The handler's effects are kept.
typedef struct macp__block *macp_mark;
MACP__API macp_mark macp_mark_now(void);
MACP__API void macp_release(macp_mark mark);

// ---- Text

// A run of bytes. It may contain NUL, and is not NUL-terminated.
typedef struct {
  const char *data;
  size_t size;
} macp_text;

// Returns a view of a C string.
MACP__API macp_text macp_str(const char *string);
MACP__API bool macp_equal(macp_text a, macp_text b);
MACP__API macp_text macp_join(const macp_text *parts, size_t count);
#define MACP_JOIN(...) macp_join(MACP__LIST(macp_text, __VA_ARGS__))

// Standard base64 with padding, as in the fields whose names end in Base64.
MACP__API macp_text macp_base64_encode(macp_text bytes);
MACP__API bool macp_base64_decode(macp_text base64, macp_text *bytes);

// ---- Reading JSON

// A JSON value, held as its text. A missing value is MACP_ABSENT. Every function
// accepts it, so a chain of lookups needs only one check, at the end.
typedef struct {
  macp_text source;
} macp_json;

#define MACP_ABSENT ((macp_json){{NULL, 0}})

typedef enum {
  MACP_JSON_ABSENT,
  MACP_JSON_NULL,
  MACP_JSON_BOOL,
  MACP_JSON_NUMBER,
  MACP_JSON_STRING,
  MACP_JSON_ARRAY,
  MACP_JSON_OBJECT,
} macp_json_kind;

// Returns a view of the text as JSON. The result is absent unless the text is valid UTF-8 JSON with
// at most 128 levels.
MACP__API macp_json macp_json_parse(macp_text text);
MACP__API macp_json_kind macp_json_kind_of(macp_json value);
// Returns a field of an object. If two fields have the same name, the last one counts.
MACP__API macp_json macp_json_get(macp_json object, const char *key);
// Returns the text of a string, and empty text for any other value. Half of a surrogate pair
// becomes U+FFFD.
MACP__API macp_text macp_json_as_text(macp_json value);
// Returns the fallback unless the value is written as an integer that fits.
MACP__API int64_t macp_json_as_int(macp_json value, int64_t fallback);
MACP__API bool macp_json_as_bool(macp_json value, bool fallback);

// Walks an array or an object:
//
//     for (macp_json_cursor at = macp_json_each(list); macp_json_next(&at);) use(at.value);
typedef struct {
  macp_text key; // empty in an array
  macp_json value;
  macp_text macp__rest;
  bool macp__keyed;
} macp_json_cursor;

MACP__API macp_json_cursor macp_json_each(macp_json container);
MACP__API bool macp_json_next(macp_json_cursor *cursor);

// ---- Writing JSON

typedef struct {
  const char *key;
  macp_json value;
} macp_json_field;

// Bytes that are not UTF-8 become U+FFFD.
MACP__API macp_json macp_json_string(macp_text text);
MACP__API macp_json macp_json_int(int64_t value);
MACP__API macp_json macp_json_bool(bool value);
// An absent item is written as null, and an absent field is left out.
MACP__API macp_json macp_json_array(const macp_json *items, size_t count);
MACP__API macp_json macp_json_object(const macp_json_field *fields, size_t count);
#define MACP_ARRAY(...) macp_json_array(MACP__LIST(macp_json, __VA_ARGS__))
// MACP_OBJECT({"limit", macp_json_int(10)}, {"prefix", macp_json_string(prefix)})
#define MACP_OBJECT(...) macp_json_object(MACP__LIST(macp_json_field, __VA_ARGS__))

// ---- Handlers

typedef struct macp_context macp_context;

typedef struct {
  macp_text id;       // a reply has this id in replyTo
  macp_text from;     // the sender's agent id
  macp_text channel;  // empty for a direct message
  macp_text type;     // a label to branch on
  macp_text content;  // byte for byte as it was sent
  macp_text reply_to; // the message that this one answers, or empty
  int64_t attempt;    // starts at 1
  macp_json delivery; // every field, such as priority
  // The name of the message's conversation. It is empty for the default conversation.
  macp_text conversation;
} macp_message;

typedef struct {
  macp_text name;
  macp_json data;
} macp_timer;

typedef struct {
  macp_text name;      // as in the manifest; a hook gets it as PLUGIN.TOOL
  macp_text caller;    // the id of the calling agent
  macp_json arguments; // already checked against the tool's schema
} macp_tool_call;

// A send, as a hook sees it.
typedef struct {
  macp_text from;       // the sender's agent id
  macp_text agent;      // the recipient of a direct message, or empty
  macp_text channel;    // empty for a direct message
  macp_text content;    // the text
  macp_text message_id; // empty until the message is sent
  macp_json input;      // every field of the send, such as priority
} macp_send_event;

// What a handler returns. Only macp_done and macp_return keep its effects.
typedef struct {
  enum { MACP__DONE, MACP__FAILED, MACP__PERMANENT, MACP__RETRY, MACP__REFUSED } macp__kind;
  macp_text macp__why;
  int64_t macp__delay;
  macp_json macp__result;
} macp_outcome;

MACP__API macp_outcome macp_done(void);
// Ends a tool's handler with this result. With macp_done the result is null.
MACP__API macp_outcome macp_return(macp_json result);
// Fails the handler. The host tries again later, and gives up after maxAttempts.
MACP__API macp_outcome macp_fail(macp_text why);
// Fails in a way that no retry can fix. A message becomes a dead letter at once.
MACP__API macp_outcome macp_fail_permanently(macp_text why);
// Asks the host to call the handler again after this delay. This does not count as a failure.
MACP__API macp_outcome macp_retry_after(int64_t milliseconds);
// In a hook, cancels the send or blocks the call. In any other handler it is a failure.
MACP__API macp_outcome macp_refuse(macp_text why);

// Each handler is optional. Register them once, in one file, with
// MACP_PLUGIN(.on_message = …, .on_timer = …);
typedef struct {
  // Declares that the plugin may serve many conversations at the same time, each on an instance of
  // its own. The turns of one conversation still run in order. Instances share no memory, so the
  // plugin must not keep state in static variables from one call to the next.
  bool concurrent;

  // Runs on every new instance. A failure on the first instance disables the plugin.
  macp_outcome (*on_start)(void);
  // Without this handler, messages stay queued until the plugin polls.
  macp_outcome (*on_message)(macp_context *c, const macp_message *message);
  macp_outcome (*on_timer)(macp_context *c, const macp_timer *timer);
  // Handles all the tools in the manifest. Its effects commit before the caller gets the result. A
  // failure goes to the caller, and nothing is retried.
  macp_outcome (*on_tool)(macp_context *c, const macp_tool_call *call);

  // Hooks run on separate instances, and may read but not write. Each hook must be
  // in the manifest. A hook must not put a pointer to its own stack in its event.

  // The message_sending hook may replace the content, or refuse. After a failure the message is not
  // sent, but the sender may try again.
  macp_outcome (*on_sending)(macp_send_event *event);
  // The message_sent hook runs after the commit, at most once.
  macp_outcome (*on_sent)(const macp_send_event *event);
  // This hook may replace the arguments, or refuse. After a failure the call fails as unavailable.
  macp_outcome (*before_tool_call)(macp_tool_call *call);
} macp_plugin;

#define MACP_PLUGIN(...)                                                                           \
  macp__instance macp__self;                                                                       \
  MACP__EXPORTS                                                                                    \
  const macp_plugin macp__plugin = {__VA_ARGS__}

// ---- Effects and state
//
// These functions return no error. If a call goes wrong, the handler fails with
// that reason, whatever the handler returns.
//
// `options` is absent, or an object with more fields of send_direct, such as
// priority, type, replyTo or conversation.

// Answers the current message, and needs no grant. If the message is a notice from the host, this
// does nothing.
MACP__API void macp_reply(macp_context *c, macp_text content, macp_json options);
// These send to an agent or to a channel. They return the message's id, which an answer will have
// in reply_to.
MACP__API macp_text macp_send(macp_context *c, macp_text agent, macp_text content,
                              macp_json options);
MACP__API macp_text macp_broadcast(macp_context *c, macp_text channel, macp_text content,
                                   macp_json options);
// Cancels a message that the plugin has sent. Its turn stops or never starts, and the plugin gets a
// reply of type macp.cancelled.
MACP__API void macp_cancel(macp_context *c, macp_text message_id);

// Private, durable state. Reads see changes that are not yet committed. A key with no value, or
// with null, reads as absent.
MACP__API macp_json macp_get(macp_context *c, macp_text key);
MACP__API void macp_set(macp_context *c, macp_text key, macp_json value);
MACP__API void macp_delete(macp_context *c, macp_text key);
// Advances *key to the next key with the prefix, and returns false if there is none. Start with an
// empty key.
MACP__API bool macp_next_key(macp_context *c, macp_text prefix, macp_text *key);

// Returns the current message's conversation, as {from, channelId, name}. It is absent unless the
// plugin is concurrent, and in the handler of a timer or a tool. Those handlers can still use their
// conversation's history and state.
MACP__API macp_json macp_conversation(macp_context *c);
// A history is an array of {role, text, data}. macp_history returns the newest exchanges that fit
// in max_bytes, oldest first. It does not include what this handler has appended.
MACP__API macp_json macp_history(macp_context *c, int64_t max_bytes);
MACP__API void macp_append_history(macp_context *c, macp_json entries);
// Like macp_get and macp_set, for the state that is private to the conversation. An absent or null
// value removes the key.
MACP__API macp_json macp_conversation_get(macp_context *c, macp_text key);
MACP__API void macp_conversation_set(macp_context *c, macp_text key, macp_json value);

// Sets a durable timer, or replaces the timer with that name.
MACP__API void macp_schedule(macp_context *c, macp_text name, int64_t after_ms, macp_json data);
MACP__API void macp_unschedule(macp_context *c, macp_text name);

// Adds any operation that can be an effect, by its name without a prefix. The host skips an
// optional effect if it refuses it. If an optional effect changes state, this handler's own reads
// see the change at once, and other handlers see it only after it has committed.
MACP__API void macp_effect(macp_context *c, const char *op, macp_json input);
MACP__API void macp_optional_effect(macp_context *c, const char *op, macp_json input);

// ---- The instance and its host

MACP__API macp_text macp_agent_id(void);
// The operator's config and env for this plugin.
MACP__API macp_json macp_config(void);
MACP__API macp_text macp_env(const char *name);
// Reports whether this instance runs only hooks. If so, on_start must not write.
MACP__API bool macp_in_hook(void);

// Milliseconds since 1970.
MACP__API int64_t macp_now_ms(void);
// Returns a version 7 UUID. Use it as the id of something that an effect creates.
MACP__API macp_text macp_new_id(void);

typedef enum { MACP_INFO, MACP_WARN, MACP_ERROR } macp_level;
MACP__API void macp_log(macp_level level, macp_text line);
// Ends the call and the instance. The host logs the reason.
MACP__API _Noreturn void macp_panic(const char *why);

// The result of a direct call. The macp_op_ functions are listed at the end of this header.
typedef struct {
  bool ok;
  macp_json value;    // the result, if ok is true
  macp_text code;     // if ok is false: a reason code, such as MACP_ERR_FORBIDDEN
  macp_text message;  // a description of the cause, for people
  macp_json metadata; // the ids and names involved, such as field or grant
} macp_result;

// ---- Questions and idempotency keys

// Sends a question at once, and waits for the first reply from that agent. The result's value is
// that delivery, with the answer in "content". A timeout of 0 stands for 30 days. `options` is
// absent, or an object with more fields of the operation ask.
//
// The host ends the call meanwhile, and replays the handler when the answer has come. The code is
// MACP_ERR_NO_ANSWER if the agent fails or the time runs out. Asking anyone but the sender of the
// current message needs the direct grant.
MACP__API macp_result macp_ask(macp_text agent, macp_text content, int64_t timeout_ms,
                               macp_json options);
// Returns a key for a request's Idempotency-Key header, which is the same in every attempt at this
// turn. The same name gives the same key. With an empty name, each call gives the turn's next key.
MACP__API macp_text macp_idempotency_key(macp_context *c, macp_text name);

// ---- Testing
//
// Compiled for anything but Wasm, a plugin runs on a fake host,
// which keeps state, histories and timers. It does not check grants or inputs.

#ifndef __wasm__
typedef struct {
  bool done;
  macp_text error;
  bool permanent;
  int64_t retry_after_ms; // -1 unless the handler asked for it; a timer is then done, and still set
  macp_json effects;      // an array of {op, input, optional}
  macp_json sent;         // an array of the inputs of the sends among them
  macp_json cancelled;    // an array of the ids of the messages that they cancel
  bool refused;           // a hook refused; its reason is in error
  macp_json value;        // a tool's result, or the content or arguments that a hook left
} macp_test_result;

// Starts the plugin with empty state, and with any of {agentId, config, env, forHooks}. The stub
// answers the direct calls that are not about state, histories, timers, questions or idempotency
// keys. Without a stub, such calls panic.
typedef macp_result macp_test_stub(const char *op, macp_json input);
MACP__API macp_test_result macp_test_start(macp_json settings, macp_test_stub *stub);
// Answers the plugin's questions at once, until the next macp_test_start. The answerer gets the
// input of ask, and returns the answer's content, or empty text to let the time run out.
typedef macp_text macp_test_answerer(macp_json question);
MACP__API void macp_test_answer(macp_test_answerer *answerer);
// Passes the plugin a message from "tester". `fields` sets any other fields of the delivery.
MACP__API macp_test_result macp_test_deliver(macp_text content, macp_json fields);
// Fires a timer now. It may be a timer that the plugin has set, or one from its manifest.
MACP__API macp_test_result macp_test_fire(macp_text name);
// These act as the agent "tester". `fields` sets any other fields of the send, such as channelId.
MACP__API macp_test_result macp_test_call_tool(macp_text name, macp_json arguments);
MACP__API macp_test_result macp_test_before_tool_call(macp_text name, macp_json arguments);
MACP__API macp_test_result macp_test_sending(macp_text content, macp_json fields);
MACP__API macp_test_result macp_test_sent(macp_text content, macp_json fields);
// A key's committed value.
MACP__API macp_json macp_test_state(macp_text key);
// The committed history and state of a conversation, such as {"from": "tester", "name": "ann"}.
MACP__API macp_json macp_test_history(macp_json conversation);
MACP__API macp_json macp_test_conversation_state(macp_json conversation, macp_text key);
#endif

// ---- The implementation

#include "parts/memory.h"
#include "parts/text.h"
#include "parts/base64.h"
#include "parts/json_read.h"
#include "parts/json_write.h"
#include "parts/instance.h"
#include "parts/changes.h"
#include "parts/exports.h"
#include "parts/tools_hooks.h"
#ifdef __wasm__
#include "parts/wasm.h"
#else
#include "parts/native_turns.h"
#include "parts/native.h"
#endif
#include "parts/operations_gen.h"
#include "parts/context.h"
#include "parts/conversations.h"
#include "parts/turns.h"

#endif
