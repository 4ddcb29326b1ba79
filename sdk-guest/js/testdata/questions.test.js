import assert from "node:assert/strict";
import { test } from "node:test";
import { activeContext, onMessage, onTimer, onTool, ops, RetryAfter } from "macp-host";
import { testHost } from "macp-host/testing";

const start = (handler, options) => testHost(async () => onMessage(handler), options);
const contents = ({ sent }) => sent.map(({ content }) => content);
const answerTo = (question, content, fields) => ({
  from: { agentId: question.destinationAgentId },
  replyTo: question.messageId,
  content,
  ...fields,
});
const tryAsk = (c, content) =>
  c.ask("boss", content).then(
    (answer) => answer.content,
    (error) => `${error.reasonCode} ${error.metadata.reason}`,
  );

test("a reply to a question resumes its handler, in its own conversation", async () => {
  const host = await start(async (c, { content }) => {
    if (content === "hi") return c.reply("hello");
    c.set("asked", true);
    const answer = await c.ask(c.caller, "sure?");
    ops.conversationSet({ key: "answer", value: answer.content });
    activeContext().reply(`${content}: ${answer.content}`);
  });
  const first = await host.deliver({ content: "refund", messageId: "m1", conversation: "a" });
  const [question] = first.sent;
  assert.deepEqual(
    [first.waiting, question.type, question.content, question.replyTo],
    [true, "question", "sure?", "m1"],
  );
  assert.equal(host.state.has("asked"), false);
  assert.deepEqual(contents(await host.deliver({ content: "hi", conversation: "b" })), ["hello"]);

  const last = await host.deliver(answerTo(question, "yes", { messageId: "m2" }));
  assert.deepEqual([last.waiting, contents(last), last.sent[0].replyTo], [undefined, ["refund: yes"], "m2"]);
  assert.equal(host.state.get("asked"), true);
  assert.equal(host.conversation({ from: "tester", name: "a" }).state.get("answer"), "yes");
  assert.match((await host.deliver(answerTo(question, "no"))).error, /no longer open/);
});

test("parallel questions are answered one by one", async () => {
  const host = await start(async (c) => c.reply(String(await Promise.all([tryAsk(c, "a"), tryAsk(c, "b")]))));
  const [a, b] = (await host.deliver({ content: "go" })).sent;
  const between = await host.deliver(answerTo(b, "B"));
  assert.deepEqual([between.waiting, between.sent], [true, []]);
  const last = await host.deliver(answerTo(a, "broken", { type: "macp.failed" }));
  assert.deepEqual(contents(last), ["MACP_ERR_NO_ANSWER failed,B"]);
});

test("the option answers, fails or times out a question at once", async () => {
  const answers = { now: () => "yes", soon: async () => "soon", fail: () => assert.fail("no"), late() {} };
  const answer = ({ content }) => answers[content]();
  const host = await start(async (c, { content }) => c.reply(await tryAsk(c, content)), { answer });
  const expected = { now: "yes", soon: "soon", fail: "MACP_ERR_NO_ANSWER failed", late: "MACP_ERR_NO_ANSWER timeout" };
  for (const [content, reply] of Object.entries(expected)) {
    assert.deepEqual(contents(await host.deliver({ content })), [content, reply]);
  }
});

test("the operations work without c.ask", async () => {
  const handler = (c) => {
    const { requestId } = ops.ask({ agentId: "boss", content: "sure?" });
    const [ready] = ops.wait({ requestIds: [requestId] }).readyRequestIds;
    c.reply(ops.answer({ requestId: ready }).answer.content);
  };
  const host = await start(handler, { answer: () => "yes" });
  assert.deepEqual(contents(await host.deliver({ content: "go" })), ["sure?", "yes"]);
});

test("a timer can ask and retry, and a tool cannot ask", async () => {
  const host = await testHost(async () => {
    onTimer(async (c) => {
      throw new RetryAfter(Number(await tryAsk(c, "when?")));
    });
    onTool("t", (c) => c.ask("boss", "sure?"));
  });
  const [question] = (await host.fire("t")).sent;
  assert.match((await host.callTool("t")).error, /MACP_ERR_WRONG_STATE/);
  assert.equal((await host.deliver(answerTo(question, "7"))).retryAfterMs, 7);
});

test("idempotency keys repeat for the same message", async () => {
  const host = await start((c) => c.reply(String(["a", "a", "", ""].map((name) => c.idempotencyKey(name)))));
  const keys = async (messageId) => contents(await host.deliver({ messageId }))[0].split(",");
  const first = await keys("m1");
  assert.equal(first[0], first[1]);
  assert.deepEqual(await keys("m1"), first);
  assert.equal(new Set([...first, ...(await keys("m2"))]).size, 6);
});
