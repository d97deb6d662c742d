import type { Input } from "../../generated/types.js";
import type { HookContext, Hooks } from "../agent/checks.js";
import type { AgentOptions, OutputOptions } from "../agent/options.js";
import { callNamed } from "../http/credentials.js";
import type { Lineage, Turn } from "../run/turn.js";

type StepOrToolHook = Exclude<keyof Hooks, "transformMessages">;

/** What the parts that carry out a run's effects have in common. */
export abstract class RunContext {
  step = 0;
  readonly output: OutputOptions | undefined;
  readonly lineage: Lineage;

  constructor(
    readonly turn: Turn,
    readonly agent: AgentOptions,
  ) {
    this.output = turn.request.output ?? agent.output;
    this.lineage = turn.request.lineage ?? {
      depth: 0,
      callIds: new Set(),
      runs: new Set(),
      grants: [],
    };
  }

  /** Tells the core what happened. Does nothing once the run is over. */
  abstract input(input: Input): void;
  abstract read(bytes: Uint8Array): void;

  addSecrets(secrets: string[]): void {
    if (secrets.length > 0) this.input({ secrets });
  }

  /** Present only if someone could see what it emits. */
  get emit(): HookContext["emit"] {
    if (this.turn.listening === "none" && this.turn.request.surface === "send") return undefined;
    return (name, data) => this.input({ data: { name: String(name), data: copyAsJson(data) } });
  }

  hookContext(): HookContext {
    const { runId, signal, display } = this.turn;
    return { runId, signal, step: this.step, messages: display.read().messages, emit: this.emit };
  }

  async hook(name: StepOrToolHook, details: object): Promise<void> {
    const { hooks } = this.agent;
    if (!hooks?.[name]) return;
    const context = { ...this.hookContext(), ...details };
    await callNamed(`hooks.${name}`, () => hooks[name]?.(context as never));
  }
}

/** Throws for a value that JSON would lose or garble. `undefined` becomes `null`. */
export function copyAsJson(value: unknown): unknown {
  const text = JSON.stringify(value ?? null, (_, field: unknown) => {
    if (field instanceof Map || field instanceof Set) throw new TypeError("it holds a Map or Set");
    return field;
  });
  if (text === undefined) throw new TypeError(`it is a ${typeof value}`);
  return JSON.parse(text);
}
