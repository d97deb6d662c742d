import type { Input, Unwatched, Usage } from "../../../generated/types.js";
import type { Hooks } from "../agent/checks.js";
import type { AgentOptions } from "../agent/options.js";
import { callNamed } from "../http/credentials.js";
import type { OutputOptions } from "../run/options.js";
import type { Lineage, OutputRules, ActiveRun } from "../run/active-run.js";
import type { TaskLink } from "../tasks/link.js";
import { importLazily } from "../wasm/lazy.js";
import type { CoreHistory } from "./history.js";
import { Meter } from "./meter.js";

const loadReplyWriter = importLazily(() => import("./reply-writer.js"), "hookContextOf");

type StepOrToolHook = Exclude<keyof Hooks, "transformMessages">;

/** What the parts that carry out a run's effects have in common. */
export abstract class RunContext {
  /** What the core holds of the messages. */
  abstract history: CoreHistory;
  step = 0;
  /** Set once the thread is known to have tasks. */
  tasks: TaskLink | undefined;
  readonly output: OutputOptions | undefined;
  readonly outputRules: OutputRules | undefined;
  readonly lineage: Lineage;
  readonly meter: Meter;
  readonly #notices = new Set<string>();

  constructor(
    readonly activeRun: ActiveRun,
    readonly agent: AgentOptions,
  ) {
    this.output = activeRun.request.output ?? agent.output;
    this.outputRules = outputRulesOf(agent, activeRun.request.outputRules);
    this.meter = new Meter(activeRun, agent, () => this.input("overBudget"));
    this.lineage = activeRun.request.lineage ?? {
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

  /** Gives nothing while a person can press Retry. */
  unwatched(): Unwatched | undefined {
    return this.activeRun.request.unwatched?.() ?? this.tasks?.unwatched();
  }

  addSecrets(secrets: string[]): void {
    if (secrets.length > 0) this.input({ secrets });
  }

  /** Tells the developer, once in a run. It is an event only, and never in `state.notices`. */
  notify(text: string): void {
    if (this.#notices.has(text)) return;
    this.#notices.add(text);
    this.activeRun.emit({ type: "notice", text });
  }

  async hook(name: StepOrToolHook, details: object): Promise<void> {
    const { hooks } = this.agent;
    if (!hooks?.[name]) return;
    const context = { ...(await loadReplyWriter()).hookContextOf(this), ...details };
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
