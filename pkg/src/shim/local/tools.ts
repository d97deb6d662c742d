import type {
  Effect,
  Failure,
  Input,
  Pending,
  Report,
  ToolCall,
  ToolCheck,
  ToolOutcome,
} from "../../../generated/types.js";
import { planSettingsOf } from "../agent/plans.js";
import {
  INTERNALS,
  internalsOf,
  RESUMABLE,
  type Tool,
  type ToolContext,
  type ToolInternals,
} from "../agent/tool.js";
import { fatal, messageOf, MillraceError, toFailure, ToolError } from "../error.js";
import { LONGEST_TIMER_MS } from "../http/deadline.js";
import {
  isToolPart,
  notesOf,
  type Message,
  type Terms,
  type ToolNotes,
  type ToolPart,
  toolNameOf,
  toolNotesOf,
} from "../message.js";
import { randomId } from "../random.js";
import { callIn, leavesAsTask, noteCall } from "../run/call-notes.js";
import { grantsIn } from "../run/grants.js";
import type { TaskKeeper } from "../run/task.js";
import type { HandOver, TaskLink } from "../tasks/link.js";
import type { Instance } from "../wasm/instance.js";
import { importLazily } from "../wasm/lazy.js";
import { withAdded, withoutAdded } from "./added-input.js";
import { approvedBy, isApprovedAs } from "./approvers.js";
import type { RunContext } from "./context.js";
import { copyAsJson } from "./copy-json.js";
import { applyGuardrails, outputGuardOf } from "./guardrails.js";
import type * as Schemas from "./json-schema/index.js";
import { modelOutputOf } from "./model-output.js";
import type { Requests } from "./requests.js";
import { callContext, InputCallbacks } from "./tool-input.js";
import { replyWriterOf } from "./reply-writer.js";

const loadLink = importLazily(() => import("../tasks/link.js"), "TaskLink");

const ALREADY_RUN =
  "This call was started before, and was not run again. Its outcome is unknown: it may have taken effect.";

/** For `afterTool`, the output of each result that holds only the page's share of it. */
const wholeOutputs = new WeakMap<object, unknown>();

type CheckTool = Extract<Effect, { effect: "checkTool" }>;

interface CheckedCall {
  call: ToolCall;
  /** The input as the messages have it, without what is only for the tool. */
  shownInput: unknown;
  tool: Tool;
  /** The input as the schema returned it, with its defaults and transforms. */
  value: unknown;
  isApproved: boolean;
  /** It is not to run here, but to leave as a task. */
  handOver?: HandOver;
  /** It was deferred, and this has come in place of what its tool returns. */
  later?: ToolNotes["later"];
}

/** Runs the app's tools. What to run, and when, is the core's decision. */
export class ToolRunner {
  readonly inputs: InputCallbacks;
  readonly #checked = new Map<string, CheckedCall>();
  /** Outcomes that wait only for the hook after their tool. */
  readonly #known = new Map<string, ToolOutcome>();
  readonly #running = new Set<AbortController>();

  constructor(
    private readonly run: RunContext,
    private readonly requests: Requests,
    /** Passed in, since importing it would split the loop's chunk in two. */
    private readonly loadSchemas: () => Promise<typeof Schemas>,
    private readonly instance: Instance<unknown>,
  ) {
    this.inputs = new InputCallbacks(run.activeRun);
    const { signal } = run.activeRun;
    signal.addEventListener("abort", () => {
      for (const [toolCallId, outcome] of this.#known) {
        run.input({ toolFinished: { toolCallId, outcome, isStopping: true } });
      }
      for (const controller of this.#running) controller.abort(signal.reason);
    });
  }

  async check(effect: CheckTool): Promise<ToolCheck> {
    const { toolCallId, toolName } = effect;
    const tools = await this.requests.tools();
    const tool = tools.get(toolName);
    if (!tool) {
      const known =
        tools.size > 0 ? `The tools are: ${[...tools.keys()].join(", ")}.` : "There are none.";
      return { toolCallId, errorText: `Unknown tool "${toolName}". ${known}` };
    }
    const nextMode = planSettingsOf(tool)?.nextMode;
    if (nextMode !== undefined && !Object.hasOwn(this.run.agent.modes ?? {}, nextMode)) {
      throw fatal("invalid_options", `tools.${toolName} names "${nextMode}", which is no mode.`);
    }
    const check = await this.#checkInput(tool, effect);
    if (check.beginsTask) await this.instance.load("tasks");
    const { ownTask } = this.run.activeRun.request;
    if (ownTask && this.run.agent.maxCost !== undefined)
      (await this.#loadTasks()).followBudget(this.run, ownTask);
    const { messages } = this.run.activeRun.display.read();
    const isGrantable =
      tool.needsApproval && !tool.approver && !effect.isApproved && !check.needsApproval;
    const granted = isGrantable ? termsOfGrant(messages, toolName) : undefined;
    const isShown = effect.isApproved || check.needsApproval || granted;
    const definition = isShown ? await this.#definitionOf(tool, toolName) : undefined;
    return { ...check, polls: !!tool.polls, definition, granted };
  }

  async #checkInput(tool: Tool, effect: CheckTool): Promise<ToolCheck> {
    const { toolCallId, toolName, isApproved, correction } = effect;
    const { activeRun, lineage, tasks } = this.run;
    const part = callIn(activeRun, toolCallId) as ToolPart;
    const notes = toolNotesOf(part);
    const later = lineage.isTask ? notes.later : undefined;
    if (later || tasks?.has(toolCallId)) {
      // The tool has had its turn, and only the outcome is left to record.
      const { input } = effect;
      const call = { toolCallId, toolName, input };
      const rest = later ? { later } : { handOver: { reason: "paused" } as const };
      this.#checked.set(toolCallId, {
        call,
        shownInput: input,
        tool,
        value: input,
        isApproved: false,
        ...rest,
      });
      return { toolCallId, idempotent: true };
    }
    const isCorrected = correction !== undefined;
    if (isCorrected && tool.editable === false) {
      return { toolCallId, errorText: `The input of "${toolName}" cannot be changed.` };
    }
    let shownInput = isCorrected ? correction : effect.input;
    // A guardrail or a schema may change the input in place.
    let input: unknown = copyAsJson(shownInput);
    if (!tool.execute) this.run.lineage.pageCalls?.add(toolCallId);
    let parsed = await this.#parse(tool, toolName, input);
    if ("errorText" in parsed) return { toolCallId, ...parsed };

    const toCall = (current: unknown): ToolCall => ({ toolCallId, toolName, input: current });
    const verdict = await applyGuardrails(this.run.agent.guardrails?.tool, input, toCall, this.run);
    if (verdict.blocks.length > 0) return { toolCallId, verdict };
    const rewrite = verdict.rewrites.at(-1);
    const isServed = this.run.activeRun.request.surface === "handler";
    if (isCorrected && rewrite) {
      const shown = isServed ? withoutAdded(rewrite.value, correction) : rewrite.value;
      if (JSON.stringify(shown) !== JSON.stringify(correction)) {
        // The core asks again. Naming a field must not be a way to see what a guardrail puts in it.
        rewrite.value = isServed ? withoutAdded(shown, effect.input) : shown;
        return { toolCallId, verdict };
      }
    }
    if (isApproved) {
      // An approved call runs with the values that were shown, or not at all.
      verdict.rewrites = [];
      input = rewrite && isServed ? withAdded(rewrite.value, shownInput) : shownInput;
    } else if (rewrite) {
      input = rewrite.value;
      shownInput = isServed ? withoutAdded(input, shownInput) : input;
      rewrite.value = shownInput;
    }
    if (rewrite) {
      parsed = await this.#parse(tool, toolName, input);
      if ("errorText" in parsed) return { toolCallId, ...parsed };
    }

    const { value } = parsed;
    // A task's own call has told the tool of its input already, in the reply that began it.
    const isMoved = lineage.isTask && lineage.depth === 0;
    if (!isApproved && !isMoved) await this.inputs.finish(tool, toolCallId, value);
    const { approver } = tool;
    const hasApproval = isApproved && (!approver || isApprovedAs(approver, this.run, part));
    let needsApproval: boolean;
    try {
      needsApproval = !hasApproval && (await this.#needsApproval(tool, toCall(value)));
    } catch (error) {
      return { toolCallId, errorText: `The tool was not run: ${messageOf(error)}` };
    }
    const handOver = activeRun.request.tasks && handOverOf(tool, needsApproval);
    this.#checked.set(toolCallId, {
      call: toCall(input),
      shownInput,
      tool,
      value,
      isApproved,
      handOver,
    });
    const canGoOn = handOver
      ? notes.task && !notes.deferred
      : this.#keepsCheckpoints(tool) && notes.resumable;
    return {
      toolCallId,
      verdict,
      needsApproval: needsApproval && !handOver,
      approver,
      beginsTask: !!handOver,
      isQuestion: !tool.execute && !handOver,
      sequential: !!tool.sequential,
      idempotent: !!(tool.idempotent || canGoOn),
    };
  }

  /** Resolves to the JSON of the core's input. */
  async execute({
    toolCallId,
    idempotencyKey,
  }: Extract<Effect, { effect: "runTool" }>): Promise<string> {
    const { run } = this;
    const finished = (outcome: ToolOutcome, failure?: Failure): string =>
      JSON.stringify({ toolFinished: { toolCallId, outcome, failure } } satisfies Input);
    const checked = this.#checked.get(toolCallId) as CheckedCall;
    const { call, tool, isApproved } = checked;
    this.#checked.delete(toolCallId);

    if (checked.handOver) return finished(await this.#handOver(toolCallId, checked.handOver));
    const isResumable = this.#keepsCheckpoints(tool);
    if (isResumable) noteCall(run.activeRun, toolCallId, { resumable: true });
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
    let outcome: ToolOutcome = { error: "The tool was not run, because the run ended first." };
    try {
      run.activeRun.signal.throwIfAborted();
      if (!checked.later) await run.hook("beforeTool", call);
      run.activeRun.signal.throwIfAborted();
      outcome = await this.#invoke(checked, idempotencyKey);
      if (run.activeRun.signal.aborted) return finished(outcome);
      if ("paused" in outcome && leavesAsTask(run.activeRun, outcome.paused)) {
        const { deferred } = outcome.paused.find((one) => one.toolCallId === toolCallId) ?? {};
        return finished(await this.#handOver(toolCallId, { reason: "paused", deferred }));
      }
      if (isResumable) noteCall(run.activeRun, toolCallId, { resumable: undefined });
      if ("paused" in outcome || "begun" in outcome) return finished(outcome);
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

  /** What an approval of the tool is bound to. */
  async #definitionOf(tool: Tool, name: string): Promise<object> {
    const { schemaForModel } = await this.loadSchemas();
    const plan = planSettingsOf(tool);
    let schema: unknown;
    try {
      const field = `tools.${name}.inputSchema`;
      schema = schemaForModel("input", field, tool.inputSchema, tool.jsonSchema);
    } catch (error) {
      // It has become unusable during the pause, which is a change like any other.
      this.run.notify(messageOf(error));
    }
    return {
      description: tool.description,
      schema,
      salt: randomId(),
      isEditable: tool.editable !== false,
      ...(plan && { isPlan: true, nextMode: plan.nextMode }),
    };
  }

  async linkTasks(keeper: TaskKeeper): Promise<TaskLink> {
    const { TaskLink } = await this.#loadTasks();
    return (this.run.tasks ??= new TaskLink(this.run, keeper));
  }

  async #loadTasks(): ReturnType<typeof loadLink> {
    const [link] = await Promise.all([loadLink(), this.instance.load("tasks")]);
    return link;
  }

  #keepsCheckpoints(tool: Tool): boolean {
    return RESUMABLE in tool && !!this.run.activeRun.request.checkpoint;
  }

  async #handOver(id: string, how: HandOver): Promise<ToolOutcome> {
    const { run } = this;
    // By this note a chat knows to look for tasks, so it is stored before one is.
    noteCall(run.activeRun, id, {
      task: true,
      ...(how.reason === "paused" && { deferred: how.deferred }),
    });
    const { request } = run.activeRun;
    const [keeper] = await Promise.all([request.tasks?.(true), request.checkpoint?.()]);
    const tasks = await this.linkTasks(keeper as TaskKeeper);
    // A job that is under way needs its task even if the run has been stopped.
    if (how.reason !== "paused") run.activeRun.signal.throwIfAborted();
    return tasks.handOver(id, how, notesOf(run.activeRun.display.read().messages.at(-1)).mode);
  }

  /** The input as the tool's schema returns it, or what to tell the model. */
  async #parse(
    tool: Tool,
    name: string,
    input: unknown,
  ): Promise<{ value: unknown } | { errorText: string }> {
    try {
      const { validate } = await this.loadSchemas();
      const parsed = await validate(tool.inputSchema, input, `tools.${name}.inputSchema`);
      if (parsed.problem === undefined) return parsed;
      return { errorText: `Invalid input for "${name}": ${parsed.problem}` };
    } catch (error) {
      // The validator could not be downloaded, which is no fault of the tool's.
      if (error instanceof MillraceError && error.code === "network") throw error;
      this.run.notify(messageOf(error));
      return { errorText: `The tool "${name}" is not available, as its own schema is faulty.` };
    }
  }

  async #needsApproval(
    tool: Tool,
    { toolCallId, toolName: name, input }: ToolCall,
  ): Promise<boolean> {
    if (!(tool.needsApproval ?? tool.approver)) return false;
    // Each plan is another one, which no earlier `always` has covered.
    if (planSettingsOf(tool)) return true;
    const { lineage, activeRun } = this.run;
    const grants = [...lineage.grants, ...grantsIn(activeRun.display.read().messages)];
    if (grants.includes(name) && !tool.approver) return false;
    if (typeof tool.needsApproval !== "function") return true;
    return !!(await tool.needsApproval(
      input,
      callContext(activeRun, toolCallId, activeRun.signal),
    ));
  }

  async #invoke(checked: CheckedCall, idempotencyKey: string): Promise<ToolOutcome> {
    const { run } = this;
    const { call, tool, value, later, shownInput } = checked;
    const { toolCallId } = call;
    if (later && !("output" in later))
      return "errorText" in later ? { error: later.errorText } : later;
    const { timeoutMs = Infinity } = tool;
    const deferred = timeoutMs > 0 && timeoutMs < Infinity ? { until: Date.now() + timeoutMs } : {};
    let isDeferred = false;
    if (!later && !tool.idempotent && !(RESUMABLE in tool)) run.lineage.onExecute?.(call);
    const controller = new AbortController();
    this.#running.add(controller);

    let imposed: ToolOutcome | undefined;
    const report = (report: Report): void => run.input({ toolReported: { toolCallId, report } });
    const context: ToolContext & { [INTERNALS]: ToolInternals } = {
      ...callContext(run.activeRun, toolCallId, controller.signal),
      idempotencyKey,
      approvedBy: approvedBy(run, callIn(run.activeRun, toolCallId) as ToolPart),
      defer() {
        isDeferred = true;
        return undefined as never;
      },
      ...replyWriterOf(run),
      shell: (text, stream) => {
        report({ shell: { stream: stream === "stderr" ? stream : "stdout", text: String(text) } });
      },
      [INTERNALS]: {
        activeRun: run.activeRun,
        lineage: run.lineage,
        meter: run.meter,
        guard: outputGuardOf(run),
        report,
        pause: (paused) => (imposed = { paused }),
        interrupt: (interrupted) => (imposed = { interrupted }),
        timeoutMs: tool.timeoutMs,
      },
    };

    let timer: ReturnType<typeof setTimeout> | undefined;
    const interruption = new Promise<ToolOutcome>((resolve) => {
      const interrupted = `The tool timed out after ${tool.timeoutMs} ms. Its outcome is unknown: it may have taken effect.`;
      controller.signal.addEventListener("abort", () => resolve({ interrupted }));
      if (!tool.timeoutMs || tool.timeoutMs > LONGEST_TIMER_MS) return;
      const reason = new DOMException("The tool timed out.", "TimeoutError");
      timer = setTimeout(() => controller.abort(reason), tool.timeoutMs);
    });
    const isServed = run.activeRun.request.surface === "handler";
    const toPage = isServed ? tool.toPageOutput?.bind(tool) : undefined;
    const execute = (): unknown => (later ? later.output : tool.execute?.(value, context));
    const waiting: Pending = {
      kind: "question",
      id: toolCallId,
      ...call,
      input: shownInput,
      deferred,
    };
    const pause = (): ToolOutcome | undefined => (isDeferred ? { paused: [waiting] } : undefined);
    const running = outcomeOf(tool, { input: value, execute, pause }, context, report, toPage);
    const outcome = await Promise.race([interruption, running]);
    clearTimeout(timer);
    this.#running.delete(controller);
    const mode = planSettingsOf(tool)?.nextMode;
    if (mode !== undefined && "done" in outcome) {
      const { output, modelOutput = { text: output } } = outcome.done;
      outcome.done.modelOutput = { ...(modelOutput as object), nextMode: mode };
      run.activeRun.emit({ type: "mode.changed", mode });
    }
    return imposed ?? outcome;
  }
}

/** Those of the latest `always` for the tool. */
function termsOfGrant(messages: readonly Message[], toolName: string): Terms | undefined {
  const calls = messages.flatMap(({ parts }) => parts.filter(isToolPart));
  const grant = calls.findLast((it) => toolNotesOf(it).always && toolNameOf(it) === toolName);
  return grant && toolNotesOf(grant).terms;
}

/** The reason for a call to leave its reply before its tool runs, if there is one. */
function handOverOf(
  { approver, background, execute }: Tool,
  needsApproval: boolean,
): HandOver | undefined {
  if (needsApproval) return approver ? { reason: "approval" } : undefined;
  return background && execute ? { reason: "background" } : undefined;
}

async function outcomeOf(
  tool: Tool,
  {
    input,
    execute,
    pause,
  }: { input: unknown; execute(this: void): unknown; pause(this: void): ToolOutcome | undefined },
  context: ToolContext,
  report: (report: Report) => void,
  toPage: Tool["toPageOutput"],
): Promise<ToolOutcome> {
  try {
    let returned: unknown = await execute();
    if (Symbol.asyncIterator in Object(returned)) {
      const onProgress = async (value: unknown): Promise<void> =>
        report({ update: copyOutput(toPage ? await toPage(value) : value) });
      returned = await drain(returned as AsyncIterable<unknown>, context.signal, onProgress);
    }
    const paused = pause();
    if (paused) return paused;
    const output = copyOutput(returned);
    const call = { toolCallId: context.toolCallId, input, output: returned };
    const modelOutput = tool.toModelOutput && (await modelOutputOf(tool, call, copyOutput));
    if (!toPage) return { done: { output, modelOutput } };
    // The messages get the page's share. The model's is marked, for the handler to keep back.
    const text = typeof output === "string" ? output : JSON.stringify(output);
    const done = {
      output: copyOutput(await toPage(returned)),
      modelOutput: { ...(modelOutput ?? { text }), isPrivate: true },
    };
    wholeOutputs.set(done, output);
    return { done };
  } catch (error) {
    if (error instanceof ToolError) internalsOf(context).lineage.publicErrors?.add(error.message);
    return { error: messageOf(error) };
  }
}

/** Reports each value as progress, and returns the output. */
async function drain(
  values: AsyncIterable<unknown>,
  signal: AbortSignal,
  onProgress: (value: unknown) => Promise<void>,
): Promise<unknown> {
  const iterator = values[Symbol.asyncIterator]();
  for (let last: unknown; ;) {
    const step: IteratorResult<unknown, unknown> = await iterator.next();
    if (step.done) return step.value === undefined ? last : step.value;
    try {
      signal.throwIfAborted();
      last = step.value;
      await onProgress(last);
    } catch (error) {
      await iterator.return?.();
      throw error;
    }
  }
}

function copyOutput(output: unknown): unknown {
  try {
    return copyAsJson(output);
  } catch (cause) {
    throw new Error(`The tool returned something that is not JSON: ${messageOf(cause)}`, { cause });
  }
}

function resultOf(outcome: Exclude<ToolOutcome, { paused: unknown } | { begun: unknown }>): object {
  if ("done" in outcome) return { output: wholeOutputs.get(outcome.done) ?? outcome.done.output };
  return { errorText: "error" in outcome ? outcome.error : outcome.interrupted };
}
