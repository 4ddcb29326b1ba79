import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { agent, onMessage, ops } from "macp-host";
import { replayTurn } from "macp-host/testing";

globalThis.fetch = async () => new Response("the test's own fetch");

const folder = mkdtempSync(join(tmpdir(), "replay-"));
after(() => rmSync(folder, { recursive: true }));

const delivery = { deliveryId: "d", messageId: "m", from: { agentId: "ann" }, content: "go" };
const turn = {
  format: "macp.turn/1",
  agentId: "desk",
  config: 7,
  export: "on_messages",
  input: { deliveries: [delivery] },
};

/** Replays a handler that replies with what `work` returns. */
function replay(work, fields, options) {
  const path = join(folder, "turn.json");
  writeFileSync(path, JSON.stringify({ ...turn, ...fields }));
  return replayTurn(async () => onMessage(async (c) => c.reply(String(await work(c)))), path, options);
}

const URL = "https://shop.example/pay";
const pay = (body, fields) => ({ op: "http_start", input: { method: "POST", url: URL, body }, ...fields });
const paid = (body) => ({ response: { status: 200, body } });
const post = async (body, signal) => (await fetch(URL, { method: "POST", body, signal })).text();
const question = (content, fields) => ({
  op: "ask",
  input: { agentId: "ann", content },
  result: { messageId: content },
  ...fields,
});
const refusal = (reasonCode) => ({ error: { reasonCode, message: "no" } });

test("a call is matched exactly, or else by its order", async () => {
  const calls = [
    { op: "state_get", input: { key: "k" }, result: { value: 1 } },
    {
      op: "send_direct",
      input: { destinationAgentId: "bob", content: "hi", priority: 2, type: "t" },
      result: { messageId: "s" },
    },
    ...["a", "b", "c", "d"].map((body) => pay(body, paid(body.toUpperCase()))),
  ];
  const work = async (c) => {
    ops.sendDirect({ destinationAgentId: "bob", content: "hi", priority: "steering" });
    return [agent.id, agent.config, c.get("k"), await post("b"), await post("new"), await post("d")];
  };
  const { sent, unused, differed } = await replay(work, { calls });
  assert.deepEqual([sent[0].messageId, sent[1].content], ["s", "desk,7,1,B,A,D"]);
  assert.deepEqual(unused, [calls[4]]);
  assert.deepEqual(differed, [{ input: pay("new").input, recorded: calls[2] }]);
  assert.equal(await post("a"), "the test's own fetch");
});

test("a call that is not in the file fails the test, even if the plugin catches the error", async () => {
  await assert.rejects(
    replay(() => post("a").catch(() => "caught"), { calls: [] }),
    /not in .*turn\.json.*POST \/pay/,
  );
  await assert.rejects(
    replay((c) => c.get("k"), {}),
    /not in .*state_get {"key":"k"/,
  );
  await assert.rejects(
    replay(() => "", { format: "other" }),
    /format macp.turn\/1/,
  );
  const stubbed = await replay((c) => c.get("k"), {}, { operations: { state_get: () => ({ value: 2 }) } });
  assert.equal(stubbed.sent[0].content, "2");
});

test("failures and bytes are replayed", async () => {
  const calls = [
    pay("down", refusal("DOWN")),
    pay("cut", { ...paid("half"), ...refusal("CUT") }),
    pay(undefined, { response: { status: 200, bodyBase64: "/0E=" } }),
    pay("aborted"),
  ];
  calls[2].input.bodyBase64 = "/w==";
  const cause = (error) => error.cause?.reasonCode ?? error;
  async function work() {
    const results = [];
    for (const body of ["down", "cut", Uint8Array.of(255)]) results.push(await post(body).catch(cause));
    const controller = new AbortController();
    setTimeout(() => controller.abort("ABORTED"));
    return [...results, await post("aborted", controller.signal).catch(cause)];
  }
  const { sent, differed } = await replay(work, { calls, output: {} });
  assert.deepEqual([sent[0].content, differed], ["DOWN,CUT,\ufffdA,ABORTED", []]);
});

test("questions get their recorded results", async () => {
  const answer = { messageId: "answer", from: { agentId: "ann" }, content: "yes" };
  const calls = [question("a", { answer }), question("b", refusal("MACP_ERR_NO_ANSWER")), question("open")];
  const work = async (c) => [
    (await c.ask("ann", "a")).content,
    await c.ask("ann", "b").catch((error) => error.reasonCode),
  ];
  const { sent } = await replay(work, { calls });
  assert.deepEqual(
    sent.map(({ content, replyTo }) => `${content} ${replyTo}`),
    ["a m", "b answer", "yes,MACP_ERR_NO_ANSWER answer"],
  );
  assert.equal((await replay((c) => c.ask("ann", "open"), { calls })).waiting, true);
});
