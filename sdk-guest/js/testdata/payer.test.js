import assert from "node:assert/strict";
import { test } from "node:test";
import { onMessage } from "macp-host";
import { replayTurn } from "macp-host/testing";
import { pay } from "./payer.js";

test("an exported turn fails as it did on the host", async () => {
  const { error, permanent, sent, unused, differed } = await replayTurn(async () => onMessage(pay), "turn.json");
  assert.deepEqual([error, permanent], ["Permanent: 50 was declined with 402", true]);
  assert.deepEqual([sent[0].content, unused], ["how much after 0?", []]);
  assert.deepEqual(
    differed.map(({ recorded }) => recorded.op),
    ["http_start"],
  );
});
