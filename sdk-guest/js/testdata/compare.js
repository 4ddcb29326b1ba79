// The plugin for web.js and intl.js, either of which is ./cases.js here.
import { agent, onMessage } from "macp-host";
import { cases, refused } from "./cases.js";

async function errorOf(fn) {
  try {
    return `nothing is thrown, and the result is ${await fn()}`;
  } catch (error) {
    return String(error);
  }
}

onMessage(async (c, { content }) => c.reply(refused[content] ? await errorOf(refused[content]) : JSON.stringify(await cases[content](agent.config.url))));
