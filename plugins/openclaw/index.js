// Puts OpenClaw's agents on a macp-host bus. The host enforces all rules, and this plugin only says who is calling.
import { formatMail } from "./inject.js";
import { bridgeChannel, Team } from "./team.js";
import { run, tools } from "./tools.js";

/** @typedef {{ id?: string, name?: string, identity?: { name?: string } }} AgentEntry */

/**
 * The part of OpenClaw's plugin API that is used here.
 * @typedef {object} Api
 * @property {import("./team.js").Settings} pluginConfig
 * @property {{ agents?: { entries?: Record<string, AgentEntry>, list?: AgentEntry[] } }} config
 * @property {{ warn(message: string): void }} logger
 * @property {(make: (context: { agentId?: string }) => object | null, options: { name: string }) => void} registerTool
 * @property {(hook: string, handler: (event: any, context: any) => unknown) => void} on
 * @property {(service: object) => void} registerService
 * @property {(command: object) => void} registerCommand
 */

const id = "macp-coordination";

// OpenClaw loads this module more than once, and each copy must find the same processes.
const globals = /** @type {any} */ (globalThis);
globals[Symbol.for(id)] ??= new Map();
/** @type {Map<string, Team>} */
const teams = globals[Symbol.for(id)];

/** @param {Api} api */
function register(api) {
  const settings = api.pluginConfig;
  const warn = (/** @type {unknown} */ problem) =>
    api.logger.warn(`macp: ${problem instanceof Error ? problem.message : problem}`);
  const key = JSON.stringify(settings);
  const team = teams.get(key) ?? new Team(settings, warn);
  teams.set(key, team);

  const configured = configuredAgents(api.config);
  /** @param {string} agentId */
  function agent(agentId) {
    const entry = configured.get(agentId);
    return { id: agentId, name: entry?.identity?.name ?? entry?.name ?? agentId };
  }

  for (const tool of tools) {
    api.registerTool(
      ({ agentId }) => ({
        ...tool,
        label: tool.name,
        /**
         * @param {string} _callId
         * @param {object} given
         * @param {AbortSignal} [signal]
         */
        async execute(_callId, given, signal) {
          if (!agentId) throw new Error("OpenClaw did not say which agent is calling");
          return run(tool.name, given, (args) => team.call(agent(agentId), tool.name, args, signal));
        },
      }),
      { name: tool.name },
    );
  }

  api.registerService({
    id,
    // The agents join before their first turn, so that others can write to them.
    async start() {
      team.stopped = false;
      const agentIds = configured.size > 0 ? [...configured.keys()] : ["main"];
      const joining = agentIds.map((agentId) => team.join(agent(agentId)).catch(warn));
      if (settings.bridgeChannels) joining.push(team.joinBridge().catch(warn));
      await Promise.all(joining);
    },
    stop: () => team.leave(),
  });

  if (settings.autoPollInject) {
    api.on("before_prompt_build", async (_event, { agentId }) => {
      if (!agentId) return undefined;
      const prependContext = await team.call(agent(agentId), "macp_poll", {}).then(formatMail).catch(warn);
      return prependContext ? { prependContext } : undefined;
    });
  }

  if (settings.bridgeChannels) {
    api.on("message_received", async (event, context) => {
      if (/^\/[\w-]+(\s|:|$)/.test(event.content)) return; // a command is for the gateway, and may hold a secret
      await team.bridge(humanMessage(event, context)).catch(warn);
    });
  }

  api.registerCommand({
    name: "macp", // a skill of this name would hide the command
    description: "Shows this gateway's agents on the MACP bus.",
    acceptsArgs: false,
    handler: () => ({ text: statusText(team, settings) }),
  });
}

/**
 * Returns the gateway's agents by id, from both forms that its config allows.
 * @param {Api["config"]} config
 */
function configuredAgents(config) {
  const { entries = {}, list = [] } = config.agents ?? {};
  const agents = new Map(Object.entries(entries));
  for (const entry of list) agents.set(entry.id ?? "main", entry);
  return agents;
}

/**
 * Converts a chat message that the gateway received to the form that is sent on the bridge channel.
 * @param {any} event
 * @param {any} context
 */
function humanMessage(event, context) {
  return {
    type: "human_message",
    platform: context.channelId,
    from: event.senderId || event.from || "unknown",
    peerId: context.conversationId || event.from || event.senderId || context.sessionKey,
    text: event.content,
    timestamp: new Date(event.timestamp ?? Date.now()).toISOString(),
  };
}

/**
 * Returns the answer to the /macp command.
 * @param {Team} team
 * @param {Api["pluginConfig"]} settings
 */
function statusText(team, settings) {
  const agents = team.agents();
  const lines = [
    `MACP project: ${settings.projectId}`,
    `Channel: ${team.channel}`,
    `Agents: ${agents.length}`,
    ...agents.map((agent) => `- ${agent.name} (${agent.id})`),
  ];
  if (settings.bridgeChannels) lines.push(`Bridge: ${bridgeChannel}`);
  return lines.join("\n");
}

export default { id, register };
