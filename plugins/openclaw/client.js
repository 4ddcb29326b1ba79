// Runs one agent's "macp-host mcp" process, and speaks just enough MCP to call its tools.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

/** @typedef {{ content: { type: "text", text: string }[], structuredContent?: any, isError?: boolean }} Result */

// These would give every agent the same identity, or hide tools that the plugin needs.
const notInherited = /^MACP_(AGENT_.*|SESSION_ID|TOOLS)$/;

export class Client {
  /** Whether the process has ended. */
  ended = false;
  #child;
  #ready;
  #closed;
  #lastId = 0;
  /** @type {Map<number, { resolve: (result: any) => void, reject: (error: Error) => void }>} */
  #waiting = new Map();
  #failure = new Error("macp-host has ended");

  /**
   * @param {string} command
   * @param {string[]} args
   * @param {(line: string) => void} log
   */
  constructor(command, args, log) {
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !notInherited.test(name)));
    const child = spawn(command, ["mcp", ...args], { env, windowsHide: true });
    this.#child = child;
    child.on("error", (error) => {
      this.#failure = new Error(
        `cannot run ${command} (${error.message}); install macp-host, or give its path as the plugin's "command"`,
      );
    });
    child.stdin.on("error", () => {}); // the "close" handler reports the failure
    createInterface({ input: child.stderr }).on("line", (line) => {
      if (line.startsWith("macp-host: ")) this.#failure = new Error(line);
      log(line);
    });
    // Lines are split by hand, since readline also breaks them at U+2028.
    let unfinished = "";
    child.stdout.setEncoding("utf8").on("data", (/** @type {string} */ text) => {
      const lines = text.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      for (const line of lines) this.#receive(line);
    });
    this.#closed = new Promise((resolve) => child.on("close", resolve)).then(() => {
      this.ended = true;
      for (const { reject } of this.#waiting.values()) reject(this.#failure);
    });
    const hello = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "openclaw", version: "1" } };
    this.#ready = this.#request("initialize", hello).then(() => this.#send({ method: "notifications/initialized" }));
  }

  /**
   * @param {string} name
   * @param {object} args
   * @param {AbortSignal} [signal]
   * @returns {Promise<Result>}
   */
  async call(name, args, signal) {
    await this.#ready;
    return this.#request("tools/call", { name, arguments: args }, signal);
  }

  /** Closes the process's input, which makes it end the agent's session and exit. */
  async close() {
    this.#keepAlive(true);
    this.#child.stdin.end();
    await this.#closed;
  }

  /**
   * @param {string} method
   * @param {object} params
   * @param {AbortSignal} [signal]
   */
  async #request(method, params, signal) {
    signal?.throwIfAborted();
    if (this.ended) throw this.#failure;
    const id = ++this.#lastId;
    const cancel = () => {
      this.#send({ method: "notifications/cancelled", params: { requestId: id } });
      this.#waiting.get(id)?.reject(new Error("the call was cancelled"));
    };
    signal?.addEventListener("abort", cancel);
    try {
      return await new Promise((resolve, reject) => {
        this.#waiting.set(id, { resolve, reject });
        this.#keepAlive(true);
        this.#send({ id, method, params });
      });
    } finally {
      signal?.removeEventListener("abort", cancel);
      this.#waiting.delete(id);
      this.#keepAlive(this.#waiting.size > 0 || this.#child.stdin.writableEnded);
    }
  }

  /** @param {object} message */
  #send(message) {
    const line = JSON.stringify({ jsonrpc: "2.0", ...message });
    // The server would reject a longer line without saying which request it was.
    if (Buffer.byteLength(line) >= 16 << 20) throw new Error("the arguments are over 16 MiB");
    this.#child.stdin.write(`${line}\n`);
  }

  /** @param {string} line */
  #receive(line) {
    let message;
    try {
      message = JSON.parse(line);
    } catch {
      this.#failure = new Error(
        `the plugin's "command" is not macp-host: it printed ${JSON.stringify(line.slice(0, 80))}`,
      );
      this.#child.kill();
      return;
    }
    const call = this.#waiting.get(message?.id);
    if (message?.error) call?.reject(new Error(message.error.message));
    else call?.resolve(message.result);
  }

  /**
   * Sets whether the child keeps Node running. An idle child must not keep a one-off command from ending.
   * @param {boolean} busy
   */
  #keepAlive(busy) {
    const { stdin, stdout, stderr } = this.#child;
    for (const handle of /** @type {any[]} */ ([this.#child, stdin, stdout, stderr])) {
      if (busy) handle.ref?.();
      else handle.unref?.();
    }
  }
}
