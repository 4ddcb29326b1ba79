// The gateway's agents on the bus, each with a process and a session of its own.
import { homedir } from "node:os";
import { join } from "node:path";
import { Client } from "./client.js";

/**
 * @typedef {object} Settings
 * @property {string} projectId
 * @property {string} [dbPath]
 * @property {string} [defaultChannel]
 * @property {boolean} [autoPollInject]
 * @property {boolean} [bridgeChannels]
 * @property {number} [bridgeChannelPriority]
 * @property {string} [command]
 * @property {string} [agentPrefix]
 */

/** @typedef {{ id: string, name: string }} Agent */
/** @typedef {{ agent: Agent, client: Client, online: Promise<unknown> }} Member */

export const bridgeChannel = "bridge:human";
const gateway = { id: "openclaw-gateway", name: "OpenClaw gateway" };

export class Team {
  /** @type {Map<string, Member>} */
  #members = new Map();
  #log;
  /** Set while the service is stopped, so that a late hook starts no process. */
  stopped = false;

  /**
   * @param {Settings} settings
   * @param {(line: string) => void} log
   */
  constructor(settings, log) {
    this.settings = settings;
    this.channel = settings.defaultChannel || "general";
    this.db = settings.dbPath || join(homedir(), ".macp", "projects", `${settings.projectId}.macp.db`);
    this.#log = log;
  }

  /** Lists the agents that are on the bus, with their ids on the bus. */
  agents() {
    const present = [...this.#members.values()].filter(({ agent, client }) => agent !== gateway && !client.ended);
    return present.map(({ agent }) => ({ id: this.#busId(agent), name: agent.name }));
  }

  /**
   * Returns the agent's client, and starts it if needed. A new session at each turn would lose the agent's channels.
   * @param {Agent} agent
   */
  async join(agent) {
    if (this.stopped) throw new Error("the gateway has left the bus");
    let member = this.#members.get(agent.id);
    if (!member || member.client.ended) {
      const roleArgs =
        agent === gateway
          ? ["--role=gateway-bridge", "--max-pending-messages=50", `--channel=${bridgeChannel}`]
          : ["--role=openclaw-agent", "--max-pending-messages=200", `--channel=${this.channel}`];
      const args = [`--db=${this.db}`, `--agent-id=${this.#busId(agent)}`, `--agent-name=${agent.name}`, ...roleArgs];
      const client = new Client(this.settings.command || "macp-host", args, this.#log);
      member = { agent, client, online: this.#announce(agent, client, "agent.online") };
      this.#members.set(agent.id, member);
    }
    await member.online;
    return member.client;
  }

  /**
   * @param {Agent} agent
   * @param {string} tool
   * @param {object} args
   * @param {AbortSignal} [signal]
   */
  async call(agent, tool, args, signal) {
    const client = await this.join(agent);
    const result = await client.call(tool, args, signal);
    // OpenClaw's agents are not offered macp_register, so register again for an agent whose session was ended.
    if (result.isError && JSON.parse(result.content[0].text).reasonCode === "MACP_ERR_SESSION_UNKNOWN") {
      const again = await client.call("macp_register", {}, signal);
      return again.isError ? again : client.call(tool, args, signal);
    }
    return result;
  }

  async joinBridge() {
    await this.join(gateway);
  }

  /** @param {object} message */
  async bridge(message) {
    const priority = [0, 1, 2, 3].find((level) => level === this.settings.bridgeChannelPriority) ?? 0;
    const result = await this.call(gateway, "macp_send_channel", {
      content: JSON.stringify(message),
      type: "bridge",
      ttlSeconds: 1800,
      priority,
    });
    if (result.isError) throw new Error(result.content[0].text);
  }

  async leave() {
    const members = [...this.#members.values()];
    this.#members.clear();
    this.stopped = true;
    await Promise.allSettled(
      members.map(({ agent, client }) => this.#announce(agent, client, "agent.offline").finally(() => client.close())),
    );
  }

  /** @param {Agent} agent */
  #busId(agent) {
    return (this.settings.agentPrefix ?? "") + agent.id;
  }

  /**
   * @param {Agent} agent
   * @param {Client} client
   * @param {string} type
   */
  async #announce(agent, client, type) {
    if (agent === gateway) return client.call("macp_join_channel", {});
    const content = JSON.stringify({ type, agent: agent.name });
    return client.call("macp_send_channel", { content, type: "lifecycle", priority: 0, ttlSeconds: 300 });
  }
}
