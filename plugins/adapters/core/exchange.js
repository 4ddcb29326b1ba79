import { AsyncLocalStorage } from "node:async_hooks";
import { Priority } from "macp-host";
import { quote } from "./prompt.js";

/** @import { Context, Delivery, Run, Said } from "macp-host" */

/**
 * An urgent message. Once a model has seen it, `place` is the part of the prompt that it followed.
 * @typedef {{ message?: Delivery, text: string, place?: { index: number, message: string } }} Note
 */

/** @typedef {{ message?: Delivery, run?: Run, said?: Said }} Occasion */

/** More urgent mail than this waits for its own turn, so that no sender can keep an exchange from ending. */
const MAX_NOTES = 32;

/** @type {AsyncLocalStorage<Exchange>} */
const storage = new AsyncLocalStorage();
/** @type {Exchange | undefined} */
let latest;

/**
 * The exchange that the running code belongs to. That is an earlier one if a
 * framework left a timer behind, and the latest if it lost the async context.
 */
export const currentExchange = () => storage.getStore() ?? latest;

/**
 * The message in hand, and the context whose effects commit with its reply. It is for use in a node or a tool.
 * In a run there are `run` and `said`, and no `message`.
 * @returns {{ c: Context } & Occasion}
 */
export function current() {
  const exchange = currentExchange();
  if (!exchange || exchange.signal.aborted) throw new Error("current() was called while no message was being answered");
  return { c: exchange.c, ...exchange.occasion };
}

/** A framework's work on one message. */
export class Exchange {
  /** @type {Note[]} */
  notes = [];
  /**
   * The calls of a model that are in flight.
   * @type {Set<AbortController>}
   */
  calls = new Set();
  /**
   * The outcome that each failed request to a model calls for, the latest last. Any success empties it.
   * @type {Map<string, Error>}
   */
  failures = new Map();
  /** How often a failed request has been made again. */
  repeats = 0;
  #end = new AbortController();
  signal = this.#end.signal;
  #steers;

  /**
   * @param {Context} c
   * @param {Occasion} occasion
   * @param {((message: Delivery) => boolean) | false} steers
   */
  constructor(c, occasion, steers) {
    this.c = c;
    this.occasion = occasion;
    this.#steers = steers;
  }

  /**
   * @template R
   * @param {() => Promise<R>} work
   * @returns {Promise<R>}
   */
  async run(work) {
    /** @type {Promise<never>} */
    const ended = new Promise((_, reject) => this.signal.addEventListener("abort", () => reject(this.signal.reason)));
    // oxlint-disable-next-line no-this-alias
    latest = this;
    try {
      const result = await Promise.race([ended, storage.run(this, work)]);
      for (const { message, place } of this.notes) if (message && place) this.c.ack(message);
      return result;
    } catch (error) {
      // Each framework wraps a model's failure in its own way. What was thrown may also be a fault of its own, so it is
      // kept.
      const failure = [...this.failures.values()].at(-1);
      if (failure && !this.signal.aborted) failure.cause = error;
      throw this.signal.reason ?? failure ?? error;
    } finally {
      this.end(new Error("the message has been dealt with"));
    }
  }

  /** @param {Error} reason */
  end(reason) {
    this.#end.abort(reason);
  }

  /**
   * Goes on with the steering of an earlier part of the same run.
   * @param {string[]} steering
   */
  recall(steering) {
    this.notes.push(...steering.map((text) => ({ text, place: { index: -1, message: "" } })));
  }

  /** The urgent mail that a model has seen. */
  get steering() {
    return this.notes.filter(({ place }) => place).map(({ text }) => text);
  }

  /** Takes the urgent mail that is waiting, and listens for interrupts until the function that it returns is called. */
  listen() {
    if (!this.#steers) return () => {};
    this.c.pollMail(Priority.steering).forEach((message) => this.#hear(message));
    return this.c.onMail(Priority.interrupt, (message) => this.#hear(message));
  }

  /** @param {Delivery} message */
  #hear(message) {
    if (this.notes.length >= MAX_NOTES || !this.#steers || !this.#steers(message)) return;
    this.notes.push({ message, text: quote(message) });
    if (message.priority === Priority.interrupt) this.calls.forEach((call) => call.abort());
  }
}
