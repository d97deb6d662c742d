import type { Input, Usage } from "../../../generated/types.js";
import type { HookContext, Hooks } from "../agent/checks.js";
import type { AgentOptions } from "../agent/options.js";
import type { ReplyWriter } from "../agent/tool.js";
import { check } from "../error.js";
import { callNamed } from "../http/credentials.js";
import type { Span } from "../message.js";
import { isObject } from "../run/input.js";
import type { OutputOptions } from "../run/options.js";
import type { Lineage, OutputRules, Turn } from "../run/turn.js";
import { copyAsJson } from "./copy-json.js";
import type { CoreHistory } from "./history.js";
import { Meter } from "./meter.js";

type StepOrToolHook = Exclude<keyof Hooks, "transformMessages">;

/** What the parts that carry out a run's effects have in common. */
export abstract class RunContext {
  /** What the core holds of the messages. */
  abstract history: CoreHistory;
  step = 0;
  readonly output: OutputOptions | undefined;
  readonly outputRules: OutputRules | undefined;
  readonly lineage: Lineage;
  readonly meter: Meter;
  readonly #notices = new Set<string>();

  constructor(
    readonly turn: Turn,
    readonly agent: AgentOptions,
  ) {
    this.output = turn.request.output ?? agent.output;
    this.outputRules = outputRulesOf(agent, turn.request.outputRules);
    this.meter = new Meter(turn, agent, () => this.input("overBudget"));
    this.lineage = turn.request.lineage ?? {
      depth: 0,
      callIds: new Set(),
      runs: new Set(),
      grants: [],
    };
  }

  abstract inputJson(json: string): void;
  /** What the open request would count as if it were cut now. */
  abstract usageSoFar(): Usage;
  abstract read(bytes: Uint8Array): void;

  /** Tells the core what happened. Does nothing once the run is over. */
  input(input: Input): void {
    this.inputJson(JSON.stringify(input));
  }

  addSecrets(secrets: string[]): void {
    if (secrets.length > 0) this.input({ secrets });
  }

  /** Tells the developer, once in a run. It is an event only, and never in `state.notices`. */
  notify(text: string): void {
    if (this.#notices.has(text)) return;
    this.#notices.add(text);
    this.turn.emit({ type: "notice", text });
  }

  replyWriter(): ReplyWriter {
    const emit: ReplyWriter["emit"] = (name, data, { id, transient } = {}) => {
      check(id === undefined || (id && typeof id === "string"), "id", "a string");
      const options = { id, transient: transient ? true : undefined };
      this.input({ data: { name: String(name), data: copyAsJson(data), ...options } });
    };
    const isUnseen = this.turn.listening === "none" && this.turn.request.surface === "send";
    return {
      emit: isUnseen ? undefined : emit,
      addSource: (source) => {
        const { url, title, filename, mediaType, span } = source ?? {};
        const fields = [url, title, filename, mediaType];
        const isValid = fields.every((field) => field === undefined || typeof field === "string");
        check(isValid && (url || title || filename), "source", "{url, title} or {title, filename}");
        const { start, end } = span ?? {};
        check(!span || isSpan(span), "source.span", "{start, end}: whole numbers from 0, in order");
        this.input({ source: { url, title, filename, mediaType, start, end } });
      },
      setMetadata: (fields) => {
        check(
          isObject(fields) && !("millrace" in fields),
          "metadata",
          "an object without `millrace`",
        );
        this.input({ metadata: copyAsJson(fields) });
      },
    };
  }

  hookContext(): HookContext {
    const { runId, signal, display, request } = this.turn;
    const { messages } = display.read();
    const resumed = request.trigger === "resume";
    return { runId, signal, step: this.step, messages, resumed, ...this.replyWriter() };
  }

  async hook(name: StepOrToolHook, details: object): Promise<void> {
    const { hooks } = this.agent;
    if (!hooks?.[name]) return;
    const context = { ...this.hookContext(), ...details };
    await callNamed(`hooks.${name}`, () => hooks[name]?.(context as never));
  }
}

/** A run's own output guardrails come before those that it inherits. Either can ask to hold. */
function outputRulesOf(
  { guardrails }: AgentOptions,
  inherited?: OutputRules,
): OutputRules | undefined {
  const { output = [], hold = true } = guardrails ?? {};
  if (output.length === 0) return inherited;
  const all = new Set([...output, ...(inherited?.guardrails ?? [])]);
  return { guardrails: [...all], hold: hold || !!inherited?.hold };
}

/** The core counts in 32 bits. */
function isSpan({ start, end }: Span): boolean {
  return start === start >>> 0 && end === end >>> 0 && start <= end;
}
