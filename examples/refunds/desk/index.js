// The desk is a LangGraph graph that handles a complaint from start to finish. Each interrupt() asks
// another agent and returns its reply. If that agent fails, the customer is told.
import { agent } from "macp-host";
import { serve } from "macp-host/langgraph";
import { END, interrupt, START, StateGraph } from "@langchain/langgraph";
import { z } from "zod";

const State = z.object({
  complaint: z.string(),
  order: z.object({ id: z.string(), item: z.string(), euros: z.number(), refunded: z.boolean() }).nullable(),
  decision: z.string().optional(),
  letter: z.string(),
});
/** @typedef {z.infer<typeof State>} Case */

/** @param {Case} state */
function find({ complaint }) {
  const id = complaint.match(/\b[A-Z]-\d+\b/)?.[0];
  const order = id ? interrupt({ to: "ledger", find: id }).order : null;
  if (!order) return { order, decision: "We know no such order." };
  return { order, decision: order.refunded ? "The order was refunded before." : undefined };
}

/** @param {Case} state */
function approve({ order }) {
  if (!order || order.euros <= agent.config.limit) return {};
  const answer = interrupt(`Refund ${order.euros} € for the ${order.item}? Say yes or no.`);
  return /^\s*yes\b/i.test(answer) ? {} : { decision: "We will not refund the order." };
}

/** @param {Case} state */
function refund({ order }) {
  const { paid } = interrupt({ to: "ledger", refund: order?.id });
  return { decision: paid ? `We have refunded ${paid} €.` : "The order was refunded before." };
}

/** @param {Case} state */
function write({ complaint, decision }) {
  return { letter: interrupt({ to: "writer", complaint, decision }) };
}

/** @param {string} next */
const untilDecided = (next) => (/** @type {Case} */ state) => (state.decision ? "write" : next);

const graph = new StateGraph(State)
  .addNode({ find, approve, refund, write })
  .addEdge(START, "find")
  .addConditionalEdges("find", untilDecided("approve"))
  .addConditionalEdges("approve", untilDecided("refund"))
  .addEdge("refund", "write")
  .addEdge("write", END)
  .compile();

serve(graph, {
  input: (message) => ({ complaint: message.content }),
  output: (state) => state.letter,
  ask: (question, origin) => Object(question).to ?? origin.from.agentId,
});
