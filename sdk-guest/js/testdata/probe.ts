// Does what a message names, and replies with the result as JSON.
import {
  agent,
  beforeToolCall,
  type Context,
  onMessage,
  onSending,
  onTask,
  onTimer,
  onTool,
  ops,
  Permanent,
  Refuse,
  RetryAfter,
} from "macp-host";
import { AsyncLocalStorage } from "node:async_hooks";
import { decide, isFirstTime } from "./chair.js";
import { pay } from "./payer.js";

const atTop = { hue: process.env.HUE, key: process.env.API_KEY, config: agent.config, granted: agent.granted };
const chance = [Math.random(), crypto.randomUUID()];
const at = (path: string) => agent.config.url + path;
const half = "abc🙂".slice(0, 4);
const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

const askOrSleep = (c: Context, ms: number) =>
  Promise.race([c.ask("boss", "race").then(({ content }) => content), sleep(ms).then(() => "timer")]);

const cases: Record<string, (c: Context, attempt: number) => unknown> = {
  atTop: () => atTop,
  chance: () => [...chance, Math.random()],
  clock: () => Date.now(),
  count(c) {
    c.set("n", (c.get("n") ?? 0) + 1);
    return [c.get("n"), c.list().map(({ key }) => key)];
  },
  failOnce(c, attempt) {
    c.set("attempts", [...(c.get("attempts") ?? []), attempt]);
    if (attempt === 1) throw new Error("once");
    return c.get("attempts");
  },
  async throws() {
    await sleep(1);
    throw new Permanent("on purpose"); // the line that throws
  },
  refused() {
    try {
      return ops.listAgents();
    } catch (error) {
      return (error as { reasonCode: string }).reasonCode;
    }
  },
  hoard() {
    for (const hoard = []; ;) hoard.push(new Uint8Array(1 << 20).fill(1));
  },
  recurse: function recurse(): number {
    return recurse() + 1;
  },
  hang: () => new Promise(() => {}),
  timer: (c) => c.schedule("ring", 1, { to: c.caller }) ?? "set",
  context() {
    const storage = new AsyncLocalStorage();
    async function storeAfter(ms: number) {
      await sleep(ms);
      return storage.getStore();
    }
    return Promise.all([5, 1].map((ms) => storage.run(ms, () => storeAfter(ms))));
  },
  parallel: () =>
    Promise.all(["a", "b"].map(async (name) => (await fetch(at("/meet"), { method: "POST", body: name })).text())),
  async stream() {
    const pieces = [];
    for await (const piece of (await fetch(at("/drip"))).body!.pipeThrough(new TextDecoderStream())) {
      pieces.push(piece);
      if (pieces.length === 1) await fetch(at("/more"));
    }
    return pieces;
  },
  async abort() {
    const controller = new AbortController();
    const response = await fetch(at("/stall"), { signal: controller.signal });
    const outcome = response.text().catch((error) => error.name);
    controller.abort();
    await fetch(at("/hung-up"));
    return outcome;
  },
  halves(c) {
    console.warn(`logged ${half}${half[3]}`);
    c.send(c.caller, `effect ${half}`);
    c.set(half, { [half]: half });
    ops.stateSet({ key: "direct", value: half });
    return "done";
  },
  storedHalves: (c) => [c.get(half), c.get("direct")],
  throwsHalf() {
    throw new Permanent(half);
  },
  optional: (c) => c.do("state_set", { key: "k".repeat(5000), value: 1 }, { optional: true }) ?? "tried",
  afterOptional: (c) => c.list("kk"),
  many(c) {
    for (let i = 0; i < 150; i++) c.set(`many/${i}`, i);
    const { length } = c.list("many/");
    for (let i = 0; i < 150; i++) c.delete(`many/${i}`);
    return length;
  },
  async askBoth(c) {
    const answers = await Promise.all(["a", "b"].map((content) => c.ask("boss", content)));
    return answers.map(({ content }) => content);
  },
  askTooLate: (c) => c.ask("boss", "late", { timeout: 1 }).catch((error) => error.reasonCode),
  askOrSleep: (c) => askOrSleep(c, 3000),
  askOrSleepLong: (c) => askOrSleep(c, 3_600_000),
  pay,
  key: async () => (await fetch(at("/key"))).text(),
};

onMessage(async (c, { content, attempt }) => {
  if (content === "later" && (await isFirstTime(content))) throw new RetryAfter(1);
  if (content === "half") return c.reply(half);
  c.reply(JSON.stringify(cases[content] ? await cases[content](c, attempt!) : [content, attempt]));
});
onTimer((c, { name, data }) => (data.run ? decide(c.run(data)) : c.send(data.to, name)));
onTask(async (_, { title }) => title.toUpperCase());
onTool("add", async (c, { a, b }) => ({ sum: a + b, caller: a === 0 ? half : c.caller }));
beforeToolCall(({ params }) => {
  if (params.a === 13) throw new Refuse("unlucky");
});
onSending(({ input }) => {
  input.content = input.content.replace("darn", "d***").replace("cut", half);
});
