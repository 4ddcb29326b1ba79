// The tools of every framework's refund agent. Each request has the time or a random value in it.
// bench/kills runs langgraph.js and the Go plugin too.
import { agent } from "macp-host";

const { shop, currency, tone = "Be brief." } = agent.config;

export const instructions = () => `${tone} It is ${new Date().toISOString()}.`;

const textOf = async (request) => `${await (await request).text()} at ${Date.now()}`;

export const tools = {
  lookup: ({ order }) => textOf(fetch(`${shop}/orders?order=${order}&nonce=${Math.random()}`)),
  pay({ order }) {
    const payment = { order, id: crypto.randomUUID(), nonce: Math.random(), at: Date.now(), currency };
    return textOf(fetch(`${shop}/payments`, { method: "POST", body: JSON.stringify(payment) }));
  },
};

export const schema = { type: "object", properties: { order: { type: "string" } } };
