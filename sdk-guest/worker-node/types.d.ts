export type Fields = Record<string, any>;

/** What a worker is told about its run and its part in it, as in the Worker Bootstrap Contract. */
export interface Bootstrap {
  run: { runId: string; sessionId?: string; traceId?: string };
  participant: { participantId: string; agentId: string; displayName: string; role: string };
  runtime: {
    baseUrl: string;
    messageEndpoint: string;
    eventsEndpoint: string;
    apiKey?: string;
    timeoutMs: number;
    joinMetadata: { transport: "http"; messageFormat: "macp" };
  };
  execution: {
    scenarioRef: string;
    modeName: string;
    modeVersion: string;
    configurationVersion: string;
    policyVersion?: string;
    ttlMs: number;
    initiatorParticipantId?: string;
    tags?: string[];
    requester?: string;
  };
  /** `context` is the run's inputs. */
  session: { context: Fields; participants: string[]; metadata?: Fields };
  agent: { manifest: Fields; framework: string; frameworkConfig?: Fields };
  kickoff?: { messageType: string; payload: Fields };
}

export interface RunRecord extends Fields {
  id: string;
  status: "queued" | "starting" | "binding_session" | "running" | "completed" | "failed" | "cancelled";
}

export interface RunEvent {
  id: string;
  runId: string;
  seq: number;
  ts: string;
  type: string;
  subject: { kind: string; id: string };
  source: { kind: string; name: string; rawType?: string };
  data: Fields;
}

/** A message that the session has accepted. */
export interface Said {
  sender: string;
  messageType: string;
  messageId: string;
  /** Its keys are in camelCase. */
  payload: Fields;
  /** From the payload, or empty. */
  proposalId: string;
}

/** The body of POST /runs/{id}/messages. */
export interface Message {
  messageId: string;
  from: string;
  to: string[];
  messageType: string;
  payload: Fields;
  metadata: Fields;
}

export interface Receipt {
  messageId: string;
  ack: {
    ok: true;
    duplicate: boolean;
    messageId: string;
    sessionId: string;
    acceptedAtUnixMs: number;
    sessionState: string;
  };
}
