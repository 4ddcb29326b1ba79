// The backend's side of the bus. All customers share one token, and each has a conversation under the customer's name.
// Whatever has not been passed on stays unacknowledged in the token's queue, so a restart of the backend loses nothing.

/**
 * @typedef {object} Delivery
 * @property {string} deliveryId
 * @property {string} messageId
 * @property {{ agentId: string }} from
 * @property {string} type
 * @property {string} content
 * @property {string} [replyTo]
 * @property {string} [conversation]
 * @typedef {{ status: "answered" | "waiting" | "failed" | "cancelled", text: string }} Answer
 */

const { MACP_URL = "http://127.0.0.1:3001", MACP_TOKEN } = process.env;

/** A reply lives as long as the message that it answers, so a customer has this long to collect it. */
const ttlSeconds = 7 * 24 * 3600;

/** The ids of the messages whose customers are waiting in `ask`. */
const awaited = new Set();

/**
 * @param {string} op
 * @param {object} input
 * @returns {Promise<any>}
 */
async function call(op, input) {
  const response = await fetch(`${MACP_URL}/v1/ops/${op}`, {
    method: "POST",
    headers: { authorization: `Bearer ${MACP_TOKEN}` },
    body: JSON.stringify(input),
  });
  if (!response.ok) throw new Error(`${op} was refused: ${await response.text()}`);
  return response.json();
}

/** @param {object} draft */
const send = (draft) =>
  call("send_direct", { destinationAgentId: "desk", ttlSeconds, ifFull: "reject", notifyOnFailure: true, ...draft });

/**
 * @param {object} filter
 * @returns {Promise<Delivery[]>}
 */
async function poll(filter) {
  const { deliveries } = await call("poll", { maxMessages: 1000, applyBudgetPruning: false, ...filter });
  return deliveries;
}

/** @param {Delivery} delivery */
const isApproval = ({ from, type }) => from.agentId === "desk" && type === "question";

/**
 * Turns a reply into what the customer sees. A request for approval stays in the queue, for the staff.
 * @param {Delivery} reply
 * @returns {Promise<Answer>}
 */
async function take(reply) {
  if (isApproval(reply)) return { status: "waiting", text: "A colleague has to approve this. We will write to you." };
  await call("ack", { deliveryId: reply.deliveryId });
  if (reply.type === "macp.cancelled") return { status: "cancelled", text: "Your message was cancelled." };
  if (reply.type === "macp.failed") {
    console.error("The desk failed:", reply.content); // the reason is for the operator
    return { status: "failed", text: "Something went wrong on our side. Please try again." };
  }
  return { status: "answered", text: reply.content };
}

/** Joins the bus, with a queue that has room for all customers' replies. */
export const connect = () => call("register", { maxPendingMessages: 10_000 });

/**
 * Sends a customer's message and waits for the reply. If the customer leaves, the desk's work on it is cancelled.
 * @param {string} customer
 * @param {string} content
 * @param {Promise<unknown>} left
 */
export async function ask(customer, content, left) {
  const messageId = crypto.randomUUID();
  awaited.add(messageId);
  try {
    await send({ messageId, conversation: customer, content });
    // The host answers a cancelled message with macp.cancelled, which ends the loop below.
    left.then(() => call("cancel", { messageId })).catch(console.error);
    for (;;) {
      const [reply] = await poll({ replyTo: messageId, waitMs: 60_000 });
      if (reply) return await take(reply);
    }
  } finally {
    awaited.delete(messageId);
  }
}

/**
 * Takes the replies that came when the customer was not waiting, such as the answer after an approval.
 * @param {string} customer
 */
export async function inbox(customer) {
  const replies = await poll({ conversation: customer });
  return Promise.all(replies.filter((reply) => !isApproval(reply) && !awaited.has(reply.replyTo)).map(take));
}

const pendingApprovals = async () => (await poll({})).filter(isApproval);

/** Lists the refunds that wait for the staff. */
export async function approvals() {
  const questions = await pendingApprovals();
  return questions.map((q) => ({ id: q.messageId, customer: q.conversation, ...JSON.parse(q.content) }));
}

/**
 * Resumes the run that asked for an approval, and returns whether there was one. Only a reply resumes a run, and
 * `ask` sends no replies, so customers cannot approve their own refunds.
 * @param {string} id
 * @param {boolean} approved
 */
export async function decide(id, approved) {
  const question = (await pendingApprovals()).find(({ messageId }) => messageId === id);
  if (!question) return false;
  await send({ replyTo: id, idempotencyKey: id, content: JSON.stringify({ approved }) });
  await call("ack", { deliveryId: question.deliveryId });
  return true;
}
