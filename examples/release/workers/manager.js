// Decides on a release once the specialists have spoken, or have had their time.
import { ControlPlaneClient, MacpMessageBuilder, loadBootstrap } from "./macp-worker-sdk/index.js";

const patienceMs = 60_000;

const ctx = loadBootstrap();
const client = new ControlPlaneClient(ctx);
const builder = MacpMessageBuilder.of(ctx);
const me = ctx.participant.participantId;
const specialists = ctx.session.participants.filter((id) => id !== me).sort();

// A Vote of its own is from before a restart of the host, and means that the waiting is done.
const awaited = new Set(specialists);
for await (const { sender } of client.messages(["Evaluation", "Objection", "Vote"], { timeoutMs: patienceMs })) {
  awaited.delete(sender);
  if (awaited.size === 0 || sender === me) break;
}

const [proposal, ...said] = await client.history(["Proposal", "Evaluation", "Objection", "Vote"]);
const answers = said.filter(({ messageType }) => messageType === "Evaluation" || messageType === "Objection");
const hold = [];
const canary = [];
for (const { payload } of answers) {
  const recommendation = payload.recommendation?.toUpperCase();
  if (recommendation === "REVIEW") canary.push(payload.reason);
  else if (recommendation !== "APPROVE") hold.push(payload.reason);
}
for (const id of specialists) {
  if (!answers.some(({ sender }) => sender === id)) hold.push(`${id} has not answered`);
}

let [action, vote, reason] = ["ship", "APPROVE", "all three approve"];
if (hold.length > 0) [action, vote, reason] = ["hold", "REJECT", hold.join("; ")];
else if (canary.length > 0) [action, reason] = ["canary", canary.join("; ")];

if (!said.some(({ sender, messageType }) => sender === me && messageType === "Vote")) {
  await client.sendUnlessLate(builder.vote(proposal.proposalId, vote, reason));
}
await client.sendUnlessLate(builder.commitment(ctx, action, vote === "APPROVE", reason));
