import { AsyncLocalStorage } from "node:async_hooks";
import { Priority } from "macp-host";
import { quote } from "./prompt.js";

/** @import { Context, Delivery, Run, Said } from "macp-host" */

/**
 * An urgent message to add to the prompt. Once a model has seen it, `place` is the prompt's entry that it came after.
 * @typedef {{ message?: Delivery, text: string, place?: { index: number, message: string } }} Note
 */

/**
 * What started an exchange: a message from the bus, or a message in a run.
 * @typedef {{ message?: Delivery, run?: Run, said?: Said }} Trigger
 */

/** More urgent mail than this waits for its own turn, so that no sender can keep an exchange from ending. */
const MAX_NOTES = 32;

/** @type {AsyncLocalStorage<Exchange>} */
const storage = new AsyncLocalStorage();
/** @type {Exchange | undefined} */
let latest;

/**
 * Returns the exchange that the running code belongs to. That is an earlier exchange if a framework left a timer
 * behind, and the latest exchange if the framework lost the async context.
 */
export const currentExchange = () => storage.getStore() ?? latest;

/**
 * Returns the current message, and the context whose effects commit with its reply. Call it in a node or a tool.
 * In a run there are `run` and `said`, and no `message`.
 * @returns {{ c: Context } & Trigger}
 */
export function current() {
  const exchange = currentExchange();
  if (!exchange || exchange.signal.aborted) throw new Error("current() was called while no message was being answered");
  return { c: exchange.c, ...exchange.trigger };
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
   * The error to throw for each failed request to a model, oldest first. Any success empties the map.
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
   * @param {Trigger} trigger
   * @param {((message: Delivery) => boolean) | false} steers
   */
  constructor(c, trigger, steers) {
    this.c = c;
    this.trigger = trigger;
    this.#steers = steers;
  }

  /**
   * Runs the framework's work, and then acknowledges the urgent mail that a model has seen.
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
      // Each framework wraps a model's failure in its own way. So throw the recorded failure, and keep the
      // framework's error as its cause, since that may be a separate fault.
      const failure = [...this.failures.values()].at(-1);
      if (failure && !this.signal.aborted) failure.cause = error;
      throw this.signal.reason ?? failure ?? error;
    } finally {
      this.end(new Error("the message has been dealt with"));
    }
  }

  /**
   * Aborts whatever is still running for this exchange.
   * @param {Error} reason
   */
  end(reason) {
    this.#end.abort(reason);
  }

  /**
   * Restores the urgent mail from an earlier part of the same run.
   * @param {string[]} steering
   */
  restoreSteering(steering) {
    this.notes.push(...steering.map((text) => ({ text, place: { index: -1, message: "" } })));
  }

  /** The urgent mail that a model has seen. */
  get steering() {
    return this.notes.filter(({ place }) => place).map(({ text }) => text);
  }

  /**
   * Collects the urgent mail that is waiting, and listens for interrupts. It returns a function that stops listening.
   */
  listen() {
    if (!this.#steers) return () => {};
    this.c.pollMail(Priority.steering).forEach((message) => this.#addNote(message));
    return this.c.onMail(Priority.interrupt, (message) => this.#addNote(message));
  }

  /**
   * Adds an urgent message to the notes. An interrupt also aborts the model calls in flight.
   * @param {Delivery} message
   */
  #addNote(message) {
    if (this.notes.length >= MAX_NOTES || !this.#steers || !this.#steers(message)) return;
    this.notes.push({ message, text: quote(message) });
    if (message.priority === Priority.interrupt) this.calls.forEach((call) => call.abort());
  }
}
