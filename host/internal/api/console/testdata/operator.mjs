// An operator at the demo's console. Arguments: Chromium, the link, and perhaps a folder for screenshots.
import assert from "node:assert/strict";
import { join } from "node:path";
import { openPage } from "./browser.mjs";

const [chromium, link, screenshots] = process.argv.slice(2);
const { origin } = new URL(link);
const { browser, page } = await openPage(chromium);

const problems = [];
let expectedDialog = false;
page.on("pageerror", (error) => problems.push(error.message));
page.on("console", (line) => {
  if (line.type() === "error" && !/status of 40[14]/.test(line.text())) problems.push(line.text());
});
page.on("request", (request) => {
  if (new URL(request.url()).origin !== origin || request.url().endsWith("/planted")) problems.push(request.url());
});
page.on("dialog", (dialog) => {
  if (expectedDialog) return dialog.accept();
  problems.push(dialog.message());
  return dialog.dismiss();
});

const row = (...texts) => texts.reduce((rows, hasText) => rows.filter({ hasText }), page.locator("tbody tr")).first();
const panel = page.locator("aside");
const sees = (text, within = page.locator("main")) => within.getByText(text).first().waitFor();
const press = (name, within = page) => within.getByRole("button", { name, exact: true }).first().click();
async function go(key, title) {
  await page.keyboard.press(key);
  await page.getByRole("heading", { name: title, level: 1 }).waitFor();
}
async function screenshot(name) {
  for (const colorScheme of screenshots ? ["dark", "light"] : []) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: join(screenshots, `${name}-${colorScheme}.png`) });
  }
}

await page.goto(link);
await row("dealer", "plugin").waitFor();
assert.doesNotMatch(page.url(), /ticket/);
const key = await page.evaluate(() => localStorage.getItem("macp-host-key"));
async function post(agent, path, body) {
  const response = await fetch(origin + path, {
    method: "POST",
    headers: { Authorization: `Bearer ${key}`, "Macp-Agent": agent },
    body: JSON.stringify(body),
  });
  const answer = await response.json();
  assert.ok(response.ok, JSON.stringify(answer));
  return answer;
}
const op = (agent, name, body = {}) => post(agent, `/v1/ops/${name}`, body);

// What the demo did
await op("claude-1", "register");
await row("claude-1", "client").waitFor();
await screenshot("agents");
await go("2", "Graph");
await page.locator("svg a", { hasText: "#review" }).waitFor();
await row("secrets", "tally").waitFor();
await screenshot("graph");
await go("3", "Messages");
await row("secrets", "interrupt").locator("a.opener").click();
await sees("Acknowledged", panel.locator(".steps"));
await screenshot("messages");
await page.keyboard.press("Escape");
await panel.waitFor({ state: "detached" });

// An interrupt, by keyboard alone
await page.keyboard.press("n");
await page.keyboard.type("nobody");
await page.keyboard.press("Tab");
await page.keyboard.type("int");
await page.keyboard.press("Tab");
await page.keyboard.press("Tab");
await page.keyboard.type("Stop: the guide has a key in it.");
await screenshot("send");
await page.keyboard.press("Control+Enter");
await sees(/no agent "nobody"/, page.getByRole("alert"));
await page.getByLabel("To", { exact: true }).fill("claude-1");
await page.keyboard.press("Enter");
const [stop] = (await op("claude-1", "poll", { waitMs: 50_000 })).deliveries;
assert.deepEqual([stop.from.agentId, stop.priority, stop.content], ["operator", 3, "Stop: the guide has a key in it."]);
await row("operator", "interrupt", "surfaced").waitFor();
await page.keyboard.press("k");
await page.locator("tbody tr:focus-within").waitFor();
while (!/Stop: the guide/.test(await page.locator(":focus").innerText())) await page.keyboard.press("k");
await page.keyboard.press("Enter");
await sees("Handed to its recipient", panel);
await page.keyboard.press("Tab");
await page.locator("aside .close:focus").waitFor();
await op("claude-1", "ack", { deliveryId: stop.deliveryId });
await row("operator", "interrupt", "acknowledged").waitFor();
assert.equal(await page.locator("aside .close:focus").count(), 1, "the focus outlasts a refresh");

// While it is paused, no new row comes, not even when a panel closes.
await page.keyboard.press("p");
await sees("Paused");
await op("claude-1", "send_direct", { destinationAgentId: "claude-1", content: "during the pause" });
await page.keyboard.press("Escape");
await page.locator("tbody :focus", { hasText: "Stop: the guide" }).waitFor();
assert.equal(await page.getByText("during the pause").count(), 0);
await page.keyboard.press("p");
await row("during the pause").waitFor();

// The operator only visits a channel.
await op("claude-1", "join_channel", { channelId: "ops" });
await page.keyboard.press("n");
await page.getByLabel("Kind").selectOption("channel");
await page.getByLabel("To", { exact: true }).fill("opz");
await page.getByRole("textbox", { name: "Message" }).fill("To all");
await page.keyboard.press("Control+Enter");
await sees(/No agent is in the channel/, page.getByRole("alert"));
await page.getByLabel("To", { exact: true }).fill("ops");
await page.keyboard.press("Enter");
await page.locator("dialog").waitFor({ state: "detached" });
await row("#ops", "To all").waitFor();
for (const channelId of ["ops", "demo"]) {
  assert.ok(!(await op("claude-1", "join_channel", { channelId })).peerAgentIds.includes("operator"));
}

await page.keyboard.press("/");
await page.keyboard.type("FOOLING", { delay: 20 });
await page.locator("tbody tr").nth(1).waitFor({ state: "detached" });
await row("rogue", "fooling the tally").waitFor();
await page.keyboard.press("Escape");

// The rogue's dead letter: it is tried again, and fails again.
await go("7", "Dead letters");
const letter = await row("rogue", "time limit").getAttribute("data-key");
await row("rogue").locator("a.opener").click();
await sees("Became a dead letter", panel);
await screenshot("dead-letters");
await press("Retry", row("rogue"));
await sees("Retried or dropped by the operator", panel);
await page.locator(`tbody tr:not([data-key="${letter}"])`, { hasText: "time limit" }).waitFor();
expectedDialog = true;
await press("Drop", row("rogue"));
await sees("There are no dead letters.");
expectedDialog = false;

await go("4", "Plugins");
await row("rogue").locator("a.opener").click();
await sees(/join_channel/, panel.locator(".steps"));
assert.ok((await panel.getByLabel("timeoutMs").getAttribute("value")) >= 1500);
await sees("dead letter", panel.locator(".log"));
await screenshot("plugins");
await row("dealer").locator("a.opener").click();
await sees(/May read and write the channels/, panel);
await press("Disable");
await row("dealer", "disabled").waitFor();
await press("Enable");
await row("dealer", "running").waitFor();
await press("Reload");
await sees("Reloaded dealer.", page.getByRole("status"));

// The workspace and a run, first with plain text and then with markup in every field
async function fill(agent, text) {
  await op(agent, "register", { name: text, role: text });
  const { goal } = await op(agent, "create_goal", { type: "mission", title: text, description: text });
  await op(agent, "dispatch_task", { title: text, description: text, priority: "P1", goalId: goal.goalId });
  await op(agent, "claim_files", { files: [agent === "claude-1" ? "docs/**" : text], reason: text });
  await op(agent, "set_memory", { scope: "agent", key: text, value: text });
  const session = {
    modeName: "macp.mode.decision.v1",
    modeVersion: "1",
    configurationVersion: "1",
    ttlMs: 600_000,
    participants: [{ id: agent }, { id: "critic" }],
  };
  const { runId } = await post("", "/runs", { mode: "live", runtime: { kind: "test" }, session });
  await post("", `/runs/${runId}/messages`, {
    from: agent,
    messageType: "Proposal",
    payload: { proposal_id: "p", option: text },
  });
  await go("5", "Workspace");
  for (const part of ["Goals", "Claims", "Memory", "Tasks"]) {
    await page.getByRole("link", { name: part, exact: true }).click();
    await page.locator(".tabs [aria-current]", { hasText: part }).waitFor();
    await row(text).waitFor();
    await screenshot(`${agent === "claude-1" ? "" : "markup-"}${part.toLowerCase()}`);
    await assertNoMarkupRan();
  }
  await go("6", "Runs");
  await page.locator(`tr[data-key="${runId}"] a.opener`).click();
  await sees(`option: ${text}`, panel);
  await post("", `/runs/${runId}/messages`, {
    from: "critic",
    messageType: "Vote",
    payload: { proposal_id: "p", vote: "APPROVE", reason: text },
  });
  await panel.locator(".timeline circle").nth(1).waitFor();
  await assertNoMarkupRan();
}
async function assertNoMarkupRan() {
  assert.equal(await page.locator("main :is(script, img), dialog :is(script, img)").count(), 0);
  assert.equal(await page.evaluate(() => globalThis.planted), undefined);
}

await fill("claude-1", "Fix the links in the guide");
await screenshot("runs");
expectedDialog = true;
await press("Cancel the run");
await row("cancelled").waitFor();
expectedDialog = false;

const markup = `<script>planted=1</script><img src=planted onerror="planted=2">`;
await fill(markup, markup);
await op(markup, "join_channel", { channelId: markup });
await op("claude-1", "join_channel", { channelId: markup });
await op(markup, "send_channel", {
  channelId: markup,
  type: markup,
  content: `${markup}\u202e\u001b[2J`,
  relevanceTags: [markup],
  sourceReferences: [markup],
});
await go("3", "Messages");
await row(markup).locator("a.opener").click();
assert.equal(await panel.locator("pre").innerText(), `${markup}\\u202e\\u001b[2J`);
await screenshot("markup");
await assertNoMarkupRan();
await press("Reply");
assert.equal(await page.getByLabel("To", { exact: true }).inputValue(), markup);
await assertNoMarkupRan();
await page.keyboard.press("Escape");
for (const [shortcut, title] of [
  ["1", "Agents"],
  ["2", "Graph"],
]) {
  await go(shortcut, title);
  await row(markup).waitFor();
  await assertNoMarkupRan();
}

// A link works once.
await press("Sign out");
await page.getByRole("heading", { name: "Sign in" }).waitFor();
await screenshot("sign-in");
const refusal = page.waitForResponse("**/api/sessions");
await page.goto(link);
assert.equal((await refusal).status(), 401);

await browser.close();
assert.deepEqual(problems, []);
console.log("all well");
