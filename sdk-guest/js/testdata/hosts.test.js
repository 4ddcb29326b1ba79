import assert from "node:assert/strict";
import { test } from "node:test";
import { testHost } from "macp-host/testing";

const start = (greeting) =>
  testHost(() => import("./greeter.js"), { agentId: `says-${greeting}`, config: { greeting } });
const answer = async (host, content = "ann") => (await host.deliver({ content })).sent[0].content;

test("each host has its own config, modules and state", async () => {
  const hello = await start("hello");
  const [hi, hey] = await Promise.all([start("hi"), start("hey")]);

  assert.equal(await answer(hi), "hi ann, from says-hi: 1 in memory, 1 in state");
  assert.deepEqual(await Promise.all([hello, hi, hey].map((host) => answer(host))), [
    "hello ann, from says-hello: 1 in memory, 1 in state",
    "hi ann, from says-hi: 2 in memory, 2 in state",
    "hey ann, from says-hey: 1 in memory, 1 in state",
  ]);
});

test("a host has no handler of another's plugin", async () => {
  await assert.rejects(
    testHost(async () => {}),
    /the plugin has no handler/,
  );
});

test("half an emoji arrives as it would at a real host", async () => {
  assert.match(await answer(await start("hi"), "🙂 \\ud83d \ud83d"), /^hi 🙂 \\ud83d \ufffd,/);
});
