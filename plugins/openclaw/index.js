// Puts OpenClaw's agents on a macp-host bus. All rules are the host's: this only says who is calling.
import { injection } from "./inject.js";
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

  const { entries = {}, list = [] } = api.config.agents ?? {};
  /** @type {Map<string, AgentEntry>} */
  const roster = new Map([
    ...Object.entries(entries),
    ...list.map((entry) => /** @type {const} */ ([entry.id ?? "main", entry])),
  ]);
  const agent = (/** @type {string} */ agentId) => ({
    id: agentId,
    name: roster.get(agentId)?.identity?.name ?? roster.get(agentId)?.name ?? agentId,
  });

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
    // Before their first turn, so that others can write to them.
    async start() {
      team.stopped = false;
      const joining = (roster.size > 0 ? [...roster.keys()] : ["main"]).map((agentId) =>
        team.join(agent(agentId)).catch(warn),
      );
      await Promise.all([...joining, settings.bridgeChannels && team.joinBridge().catch(warn)]);
    },
    stop: () => team.leave(),
  });

  if (settings.autoPollInject) {
    api.on("before_prompt_build", async (_event, { agentId }) => {
      const prependContext = agentId && (await team.call(agent(agentId), "macp_poll", {}).then(injection).catch(warn));
      return prependContext ? { prependContext } : undefined;
    });
  }

  if (settings.bridgeChannels) {
    api.on("message_received", async (event, context) => {
      if (/^\/[\w-]+(\s|:|$)/.test(event.content)) return; // a command is for the gateway, and may hold a secret
      await team
        .bridge({
          type: "human_message",
          platform: context.channelId,
          from: event.senderId || event.from || "unknown",
          peerId: context.conversationId || event.from || event.senderId || context.sessionKey,
          text: event.content,
          timestamp: new Date(event.timestamp ?? Date.now()).toISOString(),
        })
        .catch(warn);
    });
  }

  api.registerCommand({
    name: "macp", // a skill of this name would hide it
    description: "Shows this gateway's agents on the MACP bus.",
    acceptsArgs: false,
    handler() {
      const agents = team.agents();
      const lines = [
        `MACP project: ${settings.projectId}`,
        `Channel: ${team.channel}`,
        `Agents: ${agents.length}`,
        ...agents.map((a) => `- ${a.name} (${a.id})`),
      ];
      return { text: [...lines, ...(settings.bridgeChannels ? [`Bridge: ${bridgeChannel}`] : [])].join("\n") };
    },
  });
}

export default { id, register };
