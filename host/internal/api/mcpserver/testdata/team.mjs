// Two assistants and the plugin "adder", through the official TypeScript client.
// Arguments: the binary, and for HTTP the URL and two tokens.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { execFileSync } from "node:child_process";

const [binary, url, ...tokens] = process.argv.slice(2);

async function assistant(token) {
  const client = new Client({ name: "claude-code", version: "1" });
  const transport = url
    ? new StreamableHTTPClientTransport(new URL(url), {
        requestInit: { headers: { Authorization: `Bearer ${token}` } },
      })
    : new StdioClientTransport({ command: binary, args: ["mcp"] });
  await client.connect(transport);
  const raw = (name, args) => client.callTool({ name, arguments: args });
  return {
    client,
    raw,
    async call(name, args) {
      const result = await raw(name, args);
      assert.ok(!result.isError, result.content[0].text);
      return result.structuredContent;
    },
    async offers(name) {
      return (await client.listTools()).tools.some((tool) => tool.name === name);
    },
    async leave() {
      await transport.terminateSession?.();
      await client.close();
    },
  };
}

// A client that closes without ending its session must not keep the next from signing off.
const earlier = await assistant(tokens[0]);
await earlier.offers("macp_poll");
await earlier.client.close();

const one = await assistant(tokens[0]);
const two = await assistant(tokens[1]);
const present = async () => (await two.call("macp_ext_list_agents")).agents.map((agent) => agent.agentId).toSorted();
assert.deepEqual(await present(), ["adder", "claude-1", "claude-2"]);

// A conversation
await one.call("macp_send_channel", { content: "Who takes the parser?" });
const [question] = (await two.call("macp_poll")).deliveries;
assert.equal(question.from.agentId, "claude-1");
await two.call("macp_send_direct", { destinationAgentId: "claude-1", content: "I do.", replyTo: question.messageId });
await two.call("macp_ack", { deliveryId: question.deliveryId });
const [told] = (await one.call("macp_ext_list_locks")).macpNotice.mail;
assert.equal(told.content, "I do.");
await one.call("macp_ack", { deliveryId: told.deliveryId });

const { messageId } = await one.call("macp_send_direct", { destinationAgentId: "adder", content: "hello" });
const [answer] = (await one.call("macp_poll", { replyTo: messageId, waitMs: 50000 })).deliveries;
assert.equal(answer.content, "heard claude-1 say hello");
await one.call("macp_ack", { deliveryId: answer.deliveryId });

// A file conflict
await one.call("macp_ext_claim_files", { files: ["src/**"] });
const clash = await two.raw("macp_ext_claim_files", { files: ["src/parser.go"], exclusive: true });
assert.ok(clash.isError);
assert.equal(JSON.parse(clash.content[0].text).metadata.agentId, "claude-1");
assert.equal((await two.call("macp_ext_claim_files", { files: ["src/lexer.go"] })).conflicts.length, 1);

// A plugin's tool
assert.ok(await two.offers("adder__sum"));
assert.deepEqual((await two.call("adder__sum", { numbers: [1, 2, 39] })).result, { sum: 42, caller: "claude-2" });

await one.leave();
assert.deepEqual(await present(), ["adder", "claude-2"]);
await two.call("macp_ext_claim_files", { files: ["src/parser.go"], exclusive: true });

const changed = new Promise((resolve) => two.client.setNotificationHandler(ToolListChangedNotificationSchema, resolve));
execFileSync(binary, ["plugins", "disable", "adder"]);
await changed;
assert.ok(!(await two.offers("adder__sum")));
await two.leave();
console.log("all well");
