import { AsyncLocalStorage } from "node:async_hooks";
import { ops, Permanent, Priority } from "macp-host";

/** @import { Context, Delivery, Run, Said } from "macp-host" */

/**
 * What started an exchange: a message from the bus, or a message in a run.
 * @typedef {{ message?: Delivery, run?: Run, said?: Said }} Trigger
 * @typedef {{ c: Context, trigger: Trigger, signal: AbortSignal }} Exchange
 */

/** @type {AsyncLocalStorage<Exchange>} */
const storage = new AsyncLocalStorage();
/**
 * For a framework that has lost the async context.
 * @type {Exchange | undefined}
 */
let latest;

/**
 * Returns the current message, and the context whose effects commit with its reply. Call it in a node or a tool.
 * In a run there are `run` and `said`, and no `message`.
 * @returns {{ c: Context } & Trigger}
 */
export function current() {
  const exchange = storage.getStore() ?? latest;
  if (!exchange || exchange.signal.aborted) throw new Error("current() was called while no message was being answered");
  return { c: exchange.c, ...exchange.trigger };
}

/**
 * Runs a framework's work on one message. The signal aborts whatever is still running when the work ends.
 * @template R
 * @param {Context} c
 * @param {Trigger} trigger
 * @param {(signal: AbortSignal) => Promise<R>} work
 * @returns {Promise<R>}
 */
export async function runExchange(c, trigger, work) {
  const end = new AbortController();
  latest = { c, trigger, signal: end.signal };
  try {
    return await storage.run(latest, () => work(end.signal));
  } catch (error) {
    throw explainMissingKey(error);
  } finally {
    end.abort(new Error("the message has been dealt with"));
  }
}

/**
 * Until the handler ends, has the host add to its prompts the urgent messages that `steers` accepts.
 * @param {Context} c
 * @param {(message: Delivery) => boolean} steers
 */
export function chooseSteering(c, steers) {
  /** @param {Delivery} message */
  function offer(message) {
    // A reply may be what a paused run waits for, and so gets a turn of its own.
    if (!message.replyTo && steers(message)) ops.steer({ deliveryId: message.deliveryId });
  }
  c.pollMail(Priority.steering).forEach(offer);
  c.onMail(Priority.steering, offer);
}

/**
 * Replaces a client's error about a missing key, whose advice is for Node.js, with advice for a plugin.
 * It returns any other error unchanged.
 * @param {unknown} error
 */
function explainMissingKey(error) {
  const text = error instanceof Error && !(error instanceof Permanent) ? error.message : "";
  if (!/(OpenAI|Anthropic) API key (is missing|not found)|Missing credentials/.test(text)) return error;
  const secret = text.includes("Anthropic")
    ? 'env: ANTHROPIC_API_KEY, origin: "https://api.anthropic.com", header: x-api-key'
    : 'env: OPENAI_API_KEY, origin: "https://api.openai.com", prefix: "Bearer "';
  const advice = `this plugin's entry needs secrets: [{${secret}}], and the host needs the key in that variable`;
  return new Permanent(`the model's client found no key; in macp.yaml, ${advice}`, { cause: error });
}
