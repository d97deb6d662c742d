import type { Usage } from "../../../../generated/types.js";
import type { AgentEvent } from "../../../shim/run/types.js";

/** Older entries and spans are dropped, so that an inspector can stay on for ever. */
const MOST_KEPT = 5000;
/** Each holds the whole conversation. */
const MOST_REQUESTS = 100;

export interface TracedRequest {
  id: string;
  /** Counts from 1. */
  number: number;
  method: string;
  url: string;
  body?: string;
  status?: number;
  /** Nothing more will come of it. */
  isOver?: boolean;
  frames: number;
}

/** A frame and the events that it caused, or one event that no frame caused. */
export interface Entry {
  /** Milliseconds since the run began. */
  at: number;
  raw?: { data: unknown; previous: unknown };
  events: AgentEvent[];
  /** The request that this sends or answers, or whose response had this frame. */
  request?: Pick<TracedRequest, "id" | "number">;
}

export interface TraceSpan {
  kind: "run" | "step" | "tool";
  name: string;
  /** Sub-agents' spans are deeper. */
  depth: number;
  run?: TraceSpan;
  start: number;
  end?: number;
  firstTokenMs?: number;
  usage?: Usage;
  outcome?: string;
}

const FROM_MODEL = /^(text\.delta|reasoning\.delta|tool\.input\.)/;

/** A backend that names its own reply has no `run.start` until it has answered the request. */
export function opensRun({ type, runId }: AgentEvent): boolean {
  return type === "run.start" || (type === "request" && runId !== undefined);
}

/** An entry outlives its request, and must not keep the body alive. */
function linkTo(request: TracedRequest | undefined): Entry["request"] {
  return request && { id: request.id, number: request.number };
}

/** What has happened in a chat, with the times at which it was heard. */
export class Trace {
  entries: Entry[] = [];
  spans: TraceSpan[] = [];
  requests: TracedRequest[] = [];
  /** The request whose response is being read. */
  #answered: TracedRequest | undefined;
  #prompt = "";
  /** By run, and then the kind or the call's id. */
  readonly #open = new Map<string, TraceSpan>();
  #frame: Entry | undefined;
  #lastRaw: unknown;
  #origin: number | undefined;

  /** Whether a run is going, so that its clock should too. */
  get isRunning(): boolean {
    return this.#open.size > 0;
  }

  /** Forgets all but what is under way, to which the events still to come belong. */
  clear(): void {
    const isLive = (request: TracedRequest): boolean =>
      !request.isOver && (request === this.#answered || request.status === undefined);
    this.entries = [];
    this.spans = this.spans.filter(({ end }) => end === undefined);
    this.requests = this.requests
      .filter(isLive)
      .map((request) => Object.assign(request, { frames: 0 }));
  }

  /** @param prompt names the run, if the event begins one */
  add(event: AgentEvent, now: number, prompt = ""): void {
    this.#prompt = prompt;
    const isFirst = opensRun(event) && !this.#open.has(`${event.runId} run`);
    if (isFirst || this.#origin === undefined) this.#origin = now;
    const at = now - this.#origin;
    if (event.type === "raw") {
      const raw = { data: event.data, previous: this.#lastRaw };
      this.#lastRaw = event.data;
      // Sub-agents are answered side by side, so their frames name their request.
      const { requestId } = event as { requestId?: string };
      const request = requestId ? this.requests.find(({ id }) => id === requestId) : this.#answered;
      if (request) request.frames++;
      this.entries.push((this.#frame = { at, raw, events: [], request: linkTo(request) }));
      // A frame's events follow it at once. Whatever comes later has another cause.
      queueMicrotask(() => (this.#frame = undefined));
    } else if (event.type === "request" || event.type === "response") {
      const request = linkTo(this.#noteRequest(event));
      // The body is kept once, with its request.
      this.entries.push({ at, events: [{ ...event, body: undefined } as AgentEvent], request });
      this.#frame = undefined;
    } else if (this.#frame) {
      this.#frame.events.push(event);
    } else {
      this.entries.push({ at, events: [event] });
    }
    if (event.type === "run.done") for (const request of this.requests) request.isOver = true;
    this.#time(event, now, 0);
    for (const list of [this.entries, this.spans]) if (list.length > MOST_KEPT) list.shift();
  }

  #noteRequest(event: Extract<AgentEvent, { requestId: string }>): TracedRequest | undefined {
    const { requests } = this;
    if (event.type === "response") {
      const request = requests.find(({ id }) => id === event.requestId);
      if (request) request.status = event.status;
      return (this.#answered = request);
    }
    const { requestId: id, method, url, body } = event;
    const number = (requests.at(-1)?.number ?? 0) + 1;
    if (requests.push({ id, number, method, url, body, frames: 0 }) > MOST_REQUESTS)
      requests.shift();
    return requests.at(-1);
  }

  #time(event: AgentEvent, now: number, depth: number): void {
    const keyOf = (name: string): string => `${event.runId} ${name}`;
    const run = this.#open.get(keyOf("run"));
    const begin = (key: string, kind: TraceSpan["kind"], name: string): void => {
      const span: TraceSpan = { kind, name, depth: depth + Number(kind !== "run"), start: now };
      span.run = run?.run ?? (depth > 0 ? this.spans.at(-1)?.run : span);
      this.#open.set(keyOf(key), span);
      this.spans.push(span);
    };
    const finish = (key: string, outcome: string, usage?: Usage): void => {
      Object.assign(this.#open.get(key) ?? {}, { end: now, outcome, usage });
      this.#open.delete(key);
    };

    switch (event.type) {
      case "request":
      case "run.start":
        if (run || !opensRun(event)) return;
        return begin("run", "run", depth > 0 ? "Sub-agent" : this.#prompt || "Run");
      case "step.start":
        return begin("step", "step", `Step ${event.step}`);
      case "tool.start":
        return begin(`tool ${event.toolCallId}`, "tool", event.toolName);
      case "step.done":
        return finish(keyOf("step"), event.finishReason, event.usage);
      case "tool.done":
      case "tool.error":
        return finish(keyOf(`tool ${event.toolCallId}`), event.type.slice("tool.".length));
      case "subagent.event":
        return this.#time(event.event, now, depth + 2);
      case "run.done":
        finish(keyOf("run"), event.result.status, event.result.usage);
        for (const key of this.#open.keys()) {
          if (key.startsWith(keyOf(""))) finish(key, event.result.status);
        }
        return;
    }
    if (!FROM_MODEL.test(event.type)) return;
    for (const span of [run, this.#open.get(keyOf("step"))]) {
      if (span) span.firstTokenMs ??= now - span.start;
    }
  }
}
