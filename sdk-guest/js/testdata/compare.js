// The plugin for web.js and intl.js, either of which is ./cases.js here.
import { agent, onMessage, Permanent } from "macp-host";
import { cases, refused } from "./cases.js";

onMessage(async (c, { content }) => {
  try {
    c.reply(JSON.stringify(await { ...cases, ...refused }[content](agent.config.url)));
  } catch (cause) {
    throw new Permanent("it threw", { cause });
  }
});
