import type { Usage } from "../../../generated/types.js";
import type { AgentEvent } from "../../run/types.js";

/** Older entries and spans are dropped, so that an inspector can stay on for ever. */
const MOST_KEPT = 5000;

/** A frame and the events that it caused, or one event that no frame caused. */
export interface Entry {
  /** Milliseconds since the run began. */
  at: number;
  raw?: { data: unknown; previous: unknown };
  events: AgentEvent[];
}

export interface Span {
  kind: "run" | "step" | "tool";
  name: string;
  /** Sub-agents' spans are deeper. */
  depth: number;
  run?: Span;
  start: number;
  end?: number;
  firstTokenMs?: number;
  usage?: Usage;
  outcome?: string;
}

const FROM_MODEL = /^(text\.delta|reasoning\.delta|tool\.input\.)/;

/** What has happened in a chat, with the times at which it was heard. */
export class Trace {
  readonly entries: Entry[] = [];
  readonly spans: Span[] = [];
  /** By run, and then the kind or the call's id. */
  readonly #open = new Map<string, Span>();
  #frame: Entry | undefined;
  #lastRaw: unknown;
  #origin: number | undefined;

  add(event: AgentEvent, now: number): void {
    if (event.type === "run.start" || this.#origin === undefined) this.#origin = now;
    const at = now - this.#origin;
    if (event.type === "raw") {
      const raw = { data: event.data, previous: this.#lastRaw };
      this.#lastRaw = event.data;
      this.entries.push((this.#frame = { at, raw, events: [] }));
      // A frame's events follow it at once. Whatever comes later has another cause.
      queueMicrotask(() => (this.#frame = undefined));
    } else if (this.#frame) {
      this.#frame.events.push(event);
    } else {
      this.entries.push({ at, events: [event] });
    }
    this.#time(event, now, 0);
    for (const list of [this.entries, this.spans]) if (list.length > MOST_KEPT) list.shift();
  }

  #time(event: AgentEvent, now: number, depth: number): void {
    const keyOf = (name: string): string => `${event.runId} ${name}`;
    const run = this.#open.get(keyOf("run"));
    const begin = (key: string, kind: Span["kind"], name: string): void => {
      const span: Span = { kind, name, depth: depth + Number(kind !== "run"), start: now };
      span.run = run?.run ?? (depth > 0 ? this.spans.at(-1)?.run : span);
      this.#open.set(keyOf(key), span);
      this.spans.push(span);
    };
    const finish = (key: string, outcome: string, usage?: Usage): void => {
      Object.assign(this.#open.get(key) ?? {}, { end: now, outcome, usage });
      this.#open.delete(key);
    };

    switch (event.type) {
      case "run.start":
        return begin("run", "run", depth > 0 ? "Sub-agent" : "Run");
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
