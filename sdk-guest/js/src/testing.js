// Runs a plugin's handlers in Node.js, with no Wasm and no host.

import "core-js/actual/typed-array/from-base64.js"; // a plugin has these two, and Node.js 22 does not
import "core-js/actual/typed-array/to-base64.js";
import { handleHook, handleMessages, handleRunEvents, handleStart, handleTimer, handleTool } from "./calls.js";
import { newId } from "./id.js";
import { startInstance } from "./instances.js";
import { link } from "./link.js";
import { messagesIn } from "./runs.js";
import { conversationOf, TestConversations } from "./fake-conversations.js";
import { Replay } from "./fake-replay.js";
import { newDelivery, TestTurns } from "./fake-turns.js";

/** @import * as T from "./types.gen.js" */

/**
 * @typedef {object} Options
 * @property {string} [agentId]
 * @property {unknown} [config]
 * @property {string[]} [granted]
 * @property {Record<string, (input: any) => unknown>} [operations] answers the direct calls other than questions and
 *   reads of state, of conversations and of runs
 * @property {import("./fake-turns.js").Answerer} [answer] answers questions at once; without it, a handler waits until
 *   the test delivers a reply
 */

/**
 * Starts the plugin on a fake host, which keeps state and collects effects.
 * Each host evaluates the plugin's own modules anew, and has its own config, handlers and state.
 * @param {() => Promise<unknown>} load imports the plugin
 * @param {Options} options
 */
export async function testHost(load, options = {}) {
  return (await startHost(load, options)).host;
}

/**
 * Starts the plugin, and runs the turn in a file from `macp-host turns export`. The file answers the handler's direct
 * calls, its questions and its `fetch`. It rejects if the handler makes a call that is not in the file.
 *
 * The result is that of `deliver`, with two more fields. `unused` has the recorded calls that the handler did not make.
 * `differed` has the calls that got the result of a recorded call with another input, as one with a timestamp does.
 * @param {() => Promise<unknown>} load imports the plugin
 * @param {string | URL} path
 * @param {Omit<Options, "answer">} options these take precedence over the file
 */
export async function replayTurn(load, path, options = {}) {
  const replay = new Replay(path);
  const { agentId, config } = replay.file;
  return replay.withFetch(async () => {
    const { inInstance, commit } = await startHost(load, { agentId, config, ...options });
    return inInstance(() => replay.run(commit, Object.keys(options.operations ?? {})));
  });
}

/**
 * @param {() => Promise<unknown>} load
 * @param {Options} options
 */
async function startHost(load, { agentId = "plugin", config = {}, granted = [], operations = {}, answer }) {
  /** @type {Map<string, unknown>} */
  const state = new Map();
  /** @type {Map<string, TestRun>} */
  const runs = new Map();
  const turns = new TestTurns(answer);
  const conversations = new TestConversations(() => turns.current.conversation);
  /** @type {typeof operations} */
  const answers = {
    state_get: ({ key }) => ({ value: state.get(key) ?? null }),
    state_list({ prefix = "", after = "", limit = 100 }) {
      const keys = [...state.keys()].filter((key) => key.startsWith(prefix) && key > after).sort();
      return {
        entries: keys.slice(0, limit).map((key) => ({ key, value: state.get(key) })),
        more: keys.length > limit,
      };
    },
    poll: () => ({ deliveries: [] }),
    run_events({ runId, afterSeq = 0, limit = 200 }) {
      const rest = runs.get(runId)?.events.slice(afterSeq) ?? [];
      return { events: rest.slice(0, limit), more: rest.length > limit };
    },
    run_state: ({ runId }) => runs.get(runId)?.state(),
    steer: () => ({ shown: [] }),
    ...conversations.operations,
    ...turns.operations,
    ...operations,
  };
  /** @type {typeof link.call} */
  const call = (op, input) => {
    if (!answers[op]) throw new Error(`the plugin called ${op}; give testHost an answer under "operations"`);
    return JSON.stringify({ ok: answers[op](asReceived(JSON.parse(input))) ?? {} });
  };

  /**
   * Applies a call's effects to the fake state and runs. It returns the output, with what the call sent.
   * @template {{ effects?: T.Effect[] }} Output
   * @param {Output} given
   */
  function commit(given) {
    const output = asReceived(given);
    const { effects = [] } = output;
    const said = [];
    for (const { op, input } of effects) {
      if (op === "run_send") {
        const added = runs.get(input.runId)?.add(input.from ?? agentId, input.messageType, input.payload);
        said.push(...(added ?? []));
      }
      if (op === "state_set") state.set(input.key, input.value);
      if (op === "state_delete") state.delete(input.key);
      conversations.operations[op]?.(input);
    }
    const sent = effects.filter(({ op }) => op.startsWith("send_")).map(({ input }) => input);
    return { ...output, effects, said, sent };
  }

  /** @type {T.StartOutput} */
  let declared = {};
  const inInstance = await startInstance(async () => {
    link.call = call;
    link.whenReady = (requestId) => turns.whenReady(requestId);
    declared = await handleStart({ agentId, config, granted, env: {} }, load);
  });

  /**
   * Handles a delivery, in each conversation that the plugin moves it to.
   * @param {T.Delivery} delivery
   * @returns {Promise<T.Outcome>}
   */
  async function handle(delivery) {
    const { conversation } = turns.current;
    const input = { deliveries: [delivery], conversation: declared.concurrent ? conversation : undefined };
    const [outcome] = (await inInstance(() => handleMessages(input))).outcomes;
    if (!outcome.moveTo) return outcome;
    turns.current.conversation = outcome.moveTo;
    return handle(delivery);
  }

  /**
   * Runs the turn of a tool or a run, which cannot ask.
   * @template R
   * @param {() => R} handler
   */
  const withoutAsking = (handler) =>
    turns.start({ conversation: turns.current.conversation }, () => inInstance(handler));

  const host = {
    state,
    /**
     * Returns the `history` and the `state` of a conversation, by default those of the last message's.
     * @param {T.Conversation} [conversation]
     */
    conversation: (conversation) => conversations.get(conversation),
    /**
     * Resolves when the handler has ended or waits for an answer. A reply to a question in `sent` resumes the handler
     * that has asked it; a reply of type "macp.failed" fails the question.
     * @param {Partial<T.Delivery>} message
     */
    async deliver(message) {
      const delivery = newDelivery(message);
      const origin = { message: delivery, conversation: conversationOf(delivery) };
      return turns.resume(delivery) ?? turns.run(origin, async () => commit(await handle(delivery)));
    },
    /**
     * @param {string} name
     * @param {unknown} data
     */
    fire: (name, data = null) =>
      turns.run({ conversation: turns.current.conversation }, async () =>
        commit(await inInstance(() => handleTimer({ name, data }))),
      ),
    /**
     * @param {string} name
     * @param {unknown} args
     */
    callTool: async (name, args = {}) =>
      commit(await withoutAsking(() => handleTool({ name, arguments: args, caller: "tester" }))),
    /**
     * @param {string} name
     * @param {T.SendEvent | T.ToolEvent} event
     */
    hook: async (name, event) => asReceived(await inInstance(() => handleHook({ name, event }))),
    /**
     * Starts a run with the plugin as its first participant.
     * @param {unknown} inputs
     * @param {{ others?: string[], modeName?: string }} options
     */
    seat(inputs = {}, { others = [], modeName = "macp.mode.decision.v1" } = {}) {
      const run = new TestRun([agentId, ...others], inputs, modeName);
      runs.set(run.bootstrap.run.runId, run);
      let position = 0;
      async function deliverEvents() {
        const { bootstrap, events, status } = run;
        const output = await withoutAsking(() =>
          handleRunEvents(structuredClone({ bootstrap, events: events.slice(position), status })),
        );
        if (output.effects) position = events.length;
        return commit(output);
      }
      return {
        bootstrap: run.bootstrap,
        /**
         * Adds a message, with keys in camelCase, and calls `onRun`.
         * @param {string} sender
         * @param {string} messageType
         * @param {object} payload
         */
        say(sender, messageType, payload) {
          run.add(sender, messageType, payload);
          return deliverEvents();
        },
        /** Ends the run, and calls `onRun`. */
        end(status = "cancelled") {
          run.status = status;
          return deliverEvents();
        },
      };
    },
  };
  return { host, inInstance, commit };
}

/**
 * Returns a value as the real host gets it: through JSON, and with U+FFFD for each lone surrogate.
 * @template V
 * @param {V} value
 * @returns {V}
 */
function asReceived(value) {
  // JSON.stringify escapes only lone surrogates. The pattern's first alternative skips an escaped backslash.
  return JSON.parse(
    JSON.stringify(value).replace(/\\\\|\\ud[89a-f][\da-f]{2}/g, (escape) => (escape.length === 2 ? escape : "\ufffd")),
  );
}

/** A fake run. It enforces none of a session's rules. */
class TestRun {
  status = "running";
  /** @type {T.RunEvent[]} */
  events = [];

  /**
   * @param {string[]} participants the plugin is the first
   * @param {unknown} context
   * @param {string} modeName
   */
  constructor(participants, context, modeName) {
    const [id] = participants;
    /** @type {T.Bootstrap} */
    this.bootstrap = {
      run: { runId: newId(), sessionId: newId(), traceId: newId() },
      participant: { participantId: id, agentId: id, displayName: id, role: "" },
      runtime: {
        baseUrl: "",
        messageEndpoint: "",
        eventsEndpoint: "",
        timeoutMs: 10_000,
        joinMetadata: { transport: "http", messageFormat: "macp" },
      },
      execution: {
        scenarioRef: "",
        modeName,
        modeVersion: "1",
        configurationVersion: "1",
        policyVersion: "policy.default",
        ttlMs: 60_000,
        initiatorParticipantId: id,
        tags: [],
      },
      session: { context, participants, metadata: {} },
      agent: { manifest: {}, framework: "custom" },
    };
  }

  /**
   * @param {string} sender
   * @param {string} messageType
   * @param {unknown} payload
   */
  add(sender, messageType, payload) {
    const messageId = newId();
    this.events.push({
      id: newId(),
      runId: this.bootstrap.run.runId,
      seq: this.events.length + 1,
      ts: new Date().toISOString(),
      type: "message.received",
      schemaVersion: 3,
      subject: { kind: "message", id: messageId },
      source: { kind: "runtime", name: "test", rawType: messageType },
      data: {
        sender,
        messageType,
        messageId,
        payload: messageType === "Contribute" ? { encoding: "json", json: payload } : payload,
      },
    });
    if (messageType === "Commitment") this.status = "completed";
    return messagesIn(this.events.slice(-1), []);
  }

  /** Answers run_state. The mode's state has only the phase of a decision. */
  state() {
    const phase = messagesIn(this.events, ["Vote"]).length > 0 ? "Voting" : "Evaluation";
    return { run: { runId: this.bootstrap.run.runId, status: this.status }, session: { modeState: { phase } } };
  }
}
