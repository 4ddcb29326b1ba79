// Decides on a release once the specialists have answered, or the time for that is up.
import { ControlPlaneClient, MacpMessageBuilder, loadBootstrap } from "./macp-worker-sdk/index.js";

const timeoutMs = 60_000;

const ctx = loadBootstrap();
const client = new ControlPlaneClient(ctx);
const builder = MacpMessageBuilder.of(ctx);
const me = ctx.participant.participantId;
const specialists = ctx.session.participants.filter((id) => id !== me).sort();

// If the manager sees its own Vote, it voted before the host restarted, and need not wait again.
const awaited = new Set(specialists);
for await (const { sender } of client.messages(["Evaluation", "Objection", "Vote"], { timeoutMs })) {
  awaited.delete(sender);
  if (awaited.size === 0 || sender === me) break;
}

const [proposal, ...said] = await client.history(["Proposal", "Evaluation", "Objection", "Vote"]);
const answers = said.filter(({ messageType }) => messageType === "Evaluation" || messageType === "Objection");
/** @type {string[]} */
const hold = [];
/** @type {string[]} */
const canary = [];
for (const { payload } of answers) {
  const recommendation = payload.recommendation?.toUpperCase();
  if (recommendation === "REVIEW") canary.push(payload.reason);
  else if (recommendation !== "APPROVE") hold.push(payload.reason);
}
for (const id of specialists) {
  if (!answers.some(({ sender }) => sender === id)) hold.push(`${id} has not answered`);
}

function decide() {
  if (hold.length > 0) return { action: "hold", vote: "REJECT", reason: hold.join("; ") };
  if (canary.length > 0) return { action: "canary", vote: "APPROVE", reason: canary.join("; ") };
  return { action: "ship", vote: "APPROVE", reason: "all three approve" };
}

const { action, vote, reason } = decide();
if (!said.some(({ sender, messageType }) => sender === me && messageType === "Vote")) {
  await client.sendUnlessLate(builder.vote(proposal.proposalId, vote, reason));
}
await client.sendUnlessLate(builder.commitment(ctx, action, vote === "APPROVE", reason));
