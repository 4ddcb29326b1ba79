import type * as T from "./types.gen.js";
import type { Call } from "./fake-recording.js";
/** One replay of an exported turn. */
export declare class Replay {
    #private;
    /** @type {{ format: string, agentId: string, config?: unknown, export: string, input: any, output?: unknown, calls?: Call[] }} */
    file: {
        format: string;
        agentId: string;
        config?: unknown;
        export: string;
        input: any;
        output?: unknown;
        calls?: Call[];
    };
    /** @param {string | URL} path */
    constructor(path: string | URL);
    /**
     * Has the file answer the `fetch` of `work` and of all that it starts, even after the turn has ended. The global stays
     * wrapped, since a client library may keep the `fetch` that it finds. Other code's requests pass through.
     * @template R
     * @param {() => R} work
     */
    withFetch<R>(work: () => R): R;
    /**
     * Calls the turn's export. Run it in the plugin's instance.
     * @param {(output: any) => import("./fake-turns.js").Result} commit
     * @param {string[]} stubbed the operations that the test answers itself
     */
    run(commit: (output: any) => import("./fake-turns.js").Result, stubbed: string[]): Promise<{
        deliveryId?: string | undefined;
        effects: T.Effect[];
        error?: string;
        permanent?: boolean;
        retryAfterMs?: number;
        moveTo?: T.Conversation;
        said: import("./runs.js").Said[];
        waiting?: boolean;
        sent: any[];
        unused: Call[];
        differed: {
            input: any;
            recorded: Call;
        }[];
    }>;
}
