// Pays with a timestamp and a random id once the boss agrees, and then fails.
import { agent, Permanent } from "macp-host";

export async function pay(c) {
  const { content: amount } = await c.ask("boss", `how much after ${c.get("payments") ?? 0}?`);
  const body = JSON.stringify({ amount, at: Date.now(), id: crypto.randomUUID() });
  const headers = { "Idempotency-Key": c.idempotencyKey() };
  const response = await fetch(`${agent.config.url}/pay`, { method: "POST", headers, body });
  throw new Permanent(`${amount} was ${await response.text()} with ${response.status}`);
}
