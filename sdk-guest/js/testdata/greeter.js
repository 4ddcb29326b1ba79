import { agent, onMessage } from "macp-host";

const { greeting } = agent.config;
let inMemory = 0;

onMessage(async (c, { content }) => {
  await new Promise((resolve) => setTimeout(resolve));
  c.set("count", (c.get("count") ?? 0) + 1);
  c.reply(`${greeting} ${content}, from ${agent.id}: ${++inMemory} in memory, ${c.get("count")} in state`);
});
