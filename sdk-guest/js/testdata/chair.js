// Decides once two others have evaluated, or have had their time. The inputs can make it fail.
import { agent, onRun, Permanent, RetryAfter } from "macp-host";

const faults = { error: new Error("once"), later: new RetryAfter(1), permanent: new Permanent("for good") };

/** Asks the test's server, since a retry may get a new instance. */
export const isFirstTime = async (key) => (await fetch(`${agent.config.url}/first?${key}`)).json();

onRun(async (c, run) => {
  if (run.over) return c.unschedule(run.id);
  for (const { proposalId, payload } of run.new("Proposal")) {
    run.object(proposalId, "low", `${payload.option} costs ${run.inputs.price}`);
    c.schedule(run.id, run.inputs.patienceMs ?? 600_000, run.bootstrap);
    if (run.inputs.fault && (await isFirstTime(run.id))) throw faults[run.inputs.fault];
  }
  for (const { sender, payload } of run.new("Contribute")) {
    if (sender !== run.participantId) run.send("Contribute", { value: `${payload.value}!` });
  }
  if (run.new("Evaluation").length > 0 && run.all("Evaluation").length >= 2) decide(run);
});

export function decide(run) {
  const [{ proposalId }, ...evaluations] = run.all("Proposal", "Evaluation");
  const heard = `heard [${evaluations.map(({ sender }) => sender)}]`;
  run.vote(proposalId, "APPROVE", heard);
  run.commit("buy", true, heard);
}
