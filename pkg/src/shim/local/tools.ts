// Carries out the core's effects for a call: its check, and then its checkpoint, hooks and tool.

import type {
  Effect,
  Failure,
  Input,
  Pending,
  ToolCheck,
  ToolOutcome,
} from "../../../generated/types.js";
import { toFailure } from "../error.js";
import type { TaskKeeper } from "../run/task.js";
import type { Instance } from "../wasm/instance.js";
import type { RunContext } from "./context.js";
import type * as Schemas from "./json-schema/index.js";
import type { Requests } from "./requests.js";
import { type CheckedCall, type CheckTool, ToolChecker } from "./tool-checks.js";
import { InputCallbacks } from "./tool-input.js";
import { invoke, type Invoked, resultOf } from "./tool-invocation.js";
import { ToolTasks } from "./tool-tasks.js";

const ALREADY_RUN =
  "This call was started before, and was not run again. Its outcome is unknown: it may have taken effect.";

/** Runs the app's tools. What to run, and when, is the core's decision. */
export class ToolRunner {
  readonly inputs: InputCallbacks;
  readonly #checker: ToolChecker;
  readonly #tasks: ToolTasks;
  /** Outcomes that wait only for the hook after their tool. */
  readonly #known = new Map<string, ToolOutcome>();
  readonly #running = new Set<AbortController>();

  constructor(
    private readonly run: RunContext,
    requests: Requests,
    /** Passed in, since importing it would split the loop's chunk in two. */
    loadSchemas: () => Promise<typeof Schemas>,
    instance: Instance<unknown>,
  ) {
    this.inputs = new InputCallbacks(run.activeRun);
    this.#checker = new ToolChecker(run, requests, loadSchemas, this.inputs);
    this.#tasks = new ToolTasks(run, instance);
    const { signal } = run.activeRun;
    signal.addEventListener("abort", () => {
      for (const [toolCallId, outcome] of this.#known) {
        run.input({ toolFinished: { toolCallId, outcome, isStopping: true } });
      }
      for (const controller of this.#running) controller.abort(signal.reason);
    });
  }

  linkTasks(keeper: TaskKeeper): Promise<unknown> {
    return this.#tasks.link(keeper);
  }

  async check(effect: CheckTool): Promise<ToolCheck> {
    const check = await this.#checker.check(effect);
    await this.#tasks.prepare(check);
    return check;
  }

  /** Carries out a call that the core has started. Resolves to the JSON of the core's input. */
  async execute(effect: Extract<Effect, { effect: "runTool" | "handOver" }>): Promise<string> {
    const { run } = this;
    const { toolCallId } = effect;
    const finished = (outcome: ToolOutcome, failure?: Failure): string =>
      JSON.stringify({ toolFinished: { toolCallId, outcome, failure } } satisfies Input);
    const checked = this.#checker.take(toolCallId);
    if (effect.effect === "handOver") return finished(await this.#tasks.handOver(effect));
    const { call, tool, isApproved } = checked;
    const isSaved = (await run.activeRun.request.checkpoint?.()) ?? true;
    const runsOnce = isApproved && !tool.idempotent;
    const claim = runsOnce && (isSaved ? await run.lineage.claimApproval?.(toolCallId) : "unknown");
    if (claim === "used") return finished({ interrupted: ALREADY_RUN });
    if (claim === "unknown") {
      // After a reload the stored call would still be pending, and could be run again.
      const paused: Pending[] = [
        {
          kind: "approval",
          id: toolCallId,
          ...call,
          input: checked.shownInput,
          approver: tool.approver,
        },
      ];
      return finished({ paused });
    }
    let outcome: Invoked = { error: "The tool was not run, because the run ended first." };
    try {
      run.activeRun.signal.throwIfAborted();
      if (!checked.later) await run.hook("beforeTool", call);
      run.activeRun.signal.throwIfAborted();
      outcome = await this.#invoke(checked, effect.idempotencyKey);
      if (run.activeRun.signal.aborted || "paused" in outcome) return finished(outcome);
      this.#known.set(toolCallId, outcome);
      await run.hook("afterTool", { ...call, ...resultOf(outcome) });
      await run.activeRun.request.pace?.();
      const json = finished(outcome);
      await run.activeRun.request.pace?.();
      return json;
    } catch (error) {
      return finished(outcome, toFailure(error, "callback"));
    } finally {
      this.#known.delete(toolCallId);
    }
  }

  async #invoke(checked: CheckedCall, idempotencyKey: string): Promise<Invoked> {
    const controller = new AbortController();
    this.#running.add(controller);
    try {
      return await invoke(this.run, checked, idempotencyKey, controller);
    } finally {
      this.#running.delete(controller);
    }
  }
}
