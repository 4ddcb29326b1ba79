import assert from "node:assert/strict";
import { test } from "node:test";
import { onTimer } from "macp-host";
import { testHost } from "macp-host/testing";

const host = await testHost(async () => {
  const { decide } = await import("./chair.js");
  onTimer((c, { data }) => decide(c.run(data)));
});
const proposal = { proposalId: "p", option: "tea" };
const reasons = ({ said }) => said.map(({ messageType, payload }) => `${messageType}: ${payload.reason}`);

test("it decides after two evaluations, however long the log", async () => {
  const run = host.seat({ price: 5 }, { others: ["ann", "bob"] });
  assert.deepEqual(reasons(await run.say("ann", "Proposal", proposal)), ["Objection: tea costs 5"]);
  for (let i = 0; i < 1100; i++) await run.say("ann", "Signal", {});
  assert.deepEqual(reasons(await run.say("ann", "Evaluation", { proposalId: "p" })), []);
  assert.deepEqual(reasons(await run.say("bob", "Evaluation", { proposalId: "p" })), [
    "Vote: heard [ann,bob]",
    "Commitment: heard [ann,bob]",
  ]);
});

test("its timer gets the seat back", async () => {
  const run = host.seat();
  await run.say("ann", "Proposal", proposal);
  assert.deepEqual(reasons(await host.fire("patience", run.bootstrap)), ["Vote: heard []", "Commitment: heard []"]);
});

test("it tidies up at the end", async () => {
  const { effects } = await host.seat().end();
  assert.deepEqual(
    effects.map(({ op }) => op),
    ["unschedule"],
  );
});

test("a call that fails sends nothing, and its events come again", async (t) => {
  let calls = 0;
  t.mock.method(globalThis, "fetch", async () => Response.json(calls++ % 2 === 0));
  const outcomes = {
    error: ["Error: once", false, undefined],
    permanent: ["Permanent: for good", true, undefined],
    later: [undefined, undefined, 1],
  };
  for (const [fault, outcome] of Object.entries(outcomes)) {
    const run = host.seat({ price: 5, fault });
    const { error, permanent, retryAfterMs, said } = await run.say("ann", "Proposal", proposal);
    assert.deepEqual([error, permanent, retryAfterMs, said], [...outcome, []]);
    assert.deepEqual(reasons(await run.say("ann", "Signal", {})), ["Objection: tea costs 5"]);
  }
});
