// The C SDK for plugins of macp-host. It is C11 and needs no libc.
//
//     static macp_outcome echo(macp_context *c, const macp_message *m) {
//       macp_reply(c, m->content, MACP_ABSENT);
//       return macp_done();
//     }
//
//     MACP_PLUGIN(.on_message = echo);
//
// What a handler does through its context commits with the message's
// acknowledgement, exactly once, or not at all if it fails. The macp_op_
// functions act at once, and so act again on a retry. The host may replace the
// instance between any two calls, so only state lasts.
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

// Never returns NULL: out of memory is a panic. The memory lasts until the
// handler returns, or if on_start took it, as long as the instance.
MACP__API void *macp_alloc(size_t size);

// For long loops: macp_release frees all that this handler has been given, by
// any function here, since it took the mark. Its effects are kept.
typedef struct macp__block *macp_mark;
MACP__API macp_mark macp_mark_now(void);
MACP__API void macp_release(macp_mark mark);

// ---- Text

// Some bytes. They may hold NUL, and do not end with one.
typedef struct {
  const char *data;
  size_t size;
} macp_text;

// A view of a C string.
MACP__API macp_text macp_str(const char *string);
MACP__API bool macp_equal(macp_text a, macp_text b);
MACP__API macp_text macp_join(const macp_text *parts, size_t count);
#define MACP_JOIN(...) macp_join(MACP__LIST(macp_text, __VA_ARGS__))

// Standard base64 with padding, as in the fields whose names end in Base64.
MACP__API macp_text macp_base64_encode(macp_text bytes);
MACP__API bool macp_base64_decode(macp_text base64, macp_text *bytes);

// ---- Reading JSON

// A JSON value, as its text. Whatever is not there is MACP_ABSENT, which every
// function takes, so a path needs one check only.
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

// A view of the text, or absent unless it is UTF-8 JSON of at most 128 levels.
MACP__API macp_json macp_json_parse(macp_text text);
MACP__API macp_json_kind macp_json_kind_of(macp_json value);
// A field of an object. Of two with one name the last counts.
MACP__API macp_json macp_json_get(macp_json object, const char *key);
// Empty for anything but a string. Half of a surrogate pair becomes U+FFFD.
MACP__API macp_text macp_json_as_text(macp_json value);
// The fallback unless it is written as an integer, and fits.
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
  macp_text id;       // what an answer has in replyTo
  macp_text from;     // the sender's agent id
  macp_text channel;  // empty for a direct message
  macp_text type;     // a label to branch on
  macp_text content;  // byte for byte as it was sent
  macp_text reply_to; // the message that this one answers, or empty
  int64_t attempt;    // from 1
  macp_json delivery; // every field, such as priority
} macp_message;

typedef struct {
  macp_text name;
  macp_json data;
} macp_timer;

typedef struct {
  macp_text name;      // as in the manifest; a hook gets it as PLUGIN.TOOL
  macp_text caller;    // the agent that calls
  macp_json arguments; // they fit the tool's schema
} macp_tool_call;

// A send, as a hook sees it.
typedef struct {
  macp_text from;       // the sender's agent id
  macp_text agent;      // the recipient of a direct message, or empty
  macp_text channel;    // empty for a direct message
  macp_text content;    // the text
  macp_text message_id; // empty until it has been sent
  macp_json input;      // every field of the send, such as priority
} macp_send_event;

// What a handler returns. All but macp_done and macp_return discard its effects.
typedef struct {
  enum { MACP__DONE, MACP__FAILED, MACP__PERMANENT, MACP__RETRY, MACP__REFUSED } macp__kind;
  macp_text macp__why;
  int64_t macp__delay;
  macp_json macp__result;
} macp_outcome;

MACP__API macp_outcome macp_done(void);
// A tool is done, with this result. That of macp_done is null.
MACP__API macp_outcome macp_return(macp_json result);
// Try again later, and give up after maxAttempts.
MACP__API macp_outcome macp_fail(macp_text why);
// No retry can fix it: a message goes straight to the dead letters.
MACP__API macp_outcome macp_fail_permanently(macp_text why);
// Call the handler again after this long. It does not count as a failure.
MACP__API macp_outcome macp_retry_after(int64_t milliseconds);
// A hook cancels the send or blocks the call. From any other handler it is a failure.
MACP__API macp_outcome macp_refuse(macp_text why);

// Each handler is optional. Name them once, in one file, with
// MACP_PLUGIN(.on_message = …, .on_timer = …);
typedef struct {
  // Runs on every new instance. A failure on the first disables the plugin.
  macp_outcome (*on_start)(void);
  // Without it, mail waits for the plugin to poll.
  macp_outcome (*on_message)(macp_context *c, const macp_message *message);
  macp_outcome (*on_timer)(macp_context *c, const macp_timer *timer);
  // For all the tools of the manifest. Its effects commit before the caller gets
  // the result. A failure goes to the caller, and nothing is retried.
  macp_outcome (*on_tool)(macp_context *c, const macp_tool_call *call);

  // Hooks run on instances of their own, and may read but not write. Each must be
  // in the manifest. What one puts in its event must not be on its stack.

  // message_sending: it may replace the content, or refuse. After a failure the
  // message is not sent for now.
  macp_outcome (*on_sending)(macp_send_event *event);
  // message_sent: it runs after the commit, at most once.
  macp_outcome (*on_sent)(const macp_send_event *event);
  // It may replace the arguments, or refuse. After a failure the call fails as unavailable.
  macp_outcome (*before_tool_call)(macp_tool_call *call);
} macp_plugin;

#define MACP_PLUGIN(...)                                                                           \
  macp__instance macp__self;                                                                       \
  MACP__EXPORTS                                                                                    \
  const macp_plugin macp__plugin = {__VA_ARGS__}

// ---- Effects and state
//
// These have no error to check. If one cannot do its job, the handler fails
// with the reason, whatever it returns.
//
// `options` is absent, or an object with more fields of send_direct, such as
// priority, type or replyTo.

// Answers the message in hand, and needs no grant. A notice from the host
// cannot be answered, and this then does nothing.
MACP__API void macp_reply(macp_context *c, macp_text content, macp_json options);
// These return the id that an answer will have in reply_to.
MACP__API macp_text macp_send(macp_context *c, macp_text agent, macp_text content,
                              macp_json options);
MACP__API macp_text macp_broadcast(macp_context *c, macp_text channel, macp_text content,
                                   macp_json options);

// Private, durable state. Reads see what is set but not yet committed. A key
// with no value, or with null, reads as absent.
MACP__API macp_json macp_get(macp_context *c, macp_text key);
MACP__API void macp_set(macp_context *c, macp_text key, macp_json value);
MACP__API void macp_delete(macp_context *c, macp_text key);
// Moves *key on to the next key with the prefix. Start with an empty one.
MACP__API bool macp_next_key(macp_context *c, macp_text prefix, macp_text *key);

// Sets a durable timer, or replaces the one of that name.
MACP__API void macp_schedule(macp_context *c, macp_text name, int64_t after_ms, macp_json data);
MACP__API void macp_unschedule(macp_context *c, macp_text name);

// Any operation that can be an effect, by its bare name. An optional one is
// skipped if the host refuses it. This handler's own reads see such a change to
// state. Other handlers see it only once it has committed.
MACP__API void macp_effect(macp_context *c, const char *op, macp_json input);
MACP__API void macp_optional_effect(macp_context *c, const char *op, macp_json input);

// ---- The instance and its host

MACP__API macp_text macp_agent_id(void);
// The operator's config and env for this plugin.
MACP__API macp_json macp_config(void);
MACP__API macp_text macp_env(const char *name);
// Whether this instance is for hooks, so that on_start must not write.
MACP__API bool macp_in_hook(void);

// Milliseconds since 1970.
MACP__API int64_t macp_now_ms(void);
// A UUID of version 7, to name something that an effect creates.
MACP__API macp_text macp_new_id(void);

typedef enum { MACP_INFO, MACP_WARN, MACP_ERROR } macp_level;
MACP__API void macp_log(macp_level level, macp_text line);
// Ends the call and the instance. The host logs the reason.
MACP__API _Noreturn void macp_panic(const char *why);

// What a direct call returns. The calls are listed at the end of this header.
typedef struct {
  bool ok;
  macp_json value;    // if it is ok
  macp_text code;     // if not: such as MACP_ERR_FORBIDDEN
  macp_text message;  // the cause in words, for people
  macp_json metadata; // the ids and names involved, such as field or grant
} macp_result;

// ---- Testing
//
// Compiled for anything but Wasm, a plugin runs on a stand-in for the host,
// which keeps state and timers. It does not check grants or inputs.

#ifndef __wasm__
typedef struct {
  bool done;
  macp_text error;
  bool permanent;
  int64_t retry_after_ms; // -1 unless a message's handler asked for it
  macp_json effects;      // an array of {op, input, optional}
  macp_json sent;         // an array of the inputs of the sends among them
  bool refused;           // by a hook, whose reason is in error
  macp_json value;        // a tool's result, or the content or arguments that a hook left
} macp_test_result;

// Starts afresh, with any of {agentId, config, env, forHooks}. The stub answers
// direct calls that are not about state or timers; without one they panic.
typedef macp_result macp_test_stub(const char *op, macp_json input);
MACP__API macp_test_result macp_test_start(macp_json settings, macp_test_stub *stub);
// Hands the plugin a message from "tester", with any other fields of a delivery.
MACP__API macp_test_result macp_test_deliver(macp_text content, macp_json fields);
// Fires a timer now: one that the plugin has set, or one of its manifest.
MACP__API macp_test_result macp_test_fire(macp_text name);
// These act as "tester". The fields are any others of a send, such as channelId.
MACP__API macp_test_result macp_test_call_tool(macp_text name, macp_json arguments);
MACP__API macp_test_result macp_test_before_tool_call(macp_text name, macp_json arguments);
MACP__API macp_test_result macp_test_sending(macp_text content, macp_json fields);
MACP__API macp_test_result macp_test_sent(macp_text content, macp_json fields);
// A key's committed value.
MACP__API macp_json macp_test_state(macp_text key);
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
#include "parts/extensions.h"
#ifdef __wasm__
#include "parts/wasm.h"
#else
#include "parts/native.h"
#endif
#include "parts/operations_gen.h"
#include "parts/context.h"

#endif
