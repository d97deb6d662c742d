// Joins a run to its thread's tasks: it hands calls over, and gives the core the facts about them.

import type {
  Delivery,
  Effect,
  Input,
  TaskFacts,
  TaskState,
  ToolOutcome,
  Unwatched,
  Usage,
} from "../../../generated/types.js";
import type { AgentOptions } from "../agent/options.js";
import type { Tool } from "../agent/tool.js";
import { messageOf, MillraceError } from "../error.js";
import { bounded } from "../local/bounded.js";
import { allToolParts, type Message, type ToolPart, withToolNotes } from "../message.js";
import { randomId } from "../random.js";
import { callIn } from "../run/call-notes.js";
import { pendingOf } from "../run/pending.js";
import type { CallIds, NewTask, OwnTask, RunFailure, TaskKeeper, TaskRecord } from "../run/task.js";
import type { ActiveRun } from "../run/active-run.js";
import { earlierIn, stateOf, TaskCore, type TaskExports } from "./core.js";
import { FactSender } from "./facts.js";
import {
  AWAIT_TOOL,
  hasEnded,
  hasUnansweredResult,
  repliesSincePerson,
  type TaskReport,
  tasksOn,
  undelivered,
} from "./results.js";
import { budgetOfTask, TurnSpending } from "./spending.js";
import { taskTools, until } from "./tools.js";

const DEFAULT_MAX_RUNNING = 4;
const DEFAULT_MAX_TURNS = 10;
/** How long a reply waits for its task to ask the approver, so that it can say so. */
const ASKING_MS = 5_000;

export type HandOverEffect = Extract<Effect, { effect: "handOver" }>;

interface LinkedRun {
  activeRun: ActiveRun;
  agent: AgentOptions;
  lineage: CallIds;
  meter: {
    readonly spent: Usage;
    listen(listener: () => unknown): void;
  };
  input(input: Input): void;
}

export class TaskLink {
  /** The ended tasks that the model has asked for itself. */
  readonly #taken = new Set<string>();
  readonly #tools: Record<string, Tool>;
  readonly #core: TaskCore;
  readonly #isServed: boolean;
  #deliveries: Delivery[] = [];
  #byTask = new Map<string, Delivery>();
  readonly #sender: FactSender;
  /** Set if the run has a `maxCost`. */
  readonly #spending: TurnSpending | undefined;

  constructor(
    private readonly run: LinkedRun,
    readonly keeper: TaskKeeper,
    exports: TaskExports,
  ) {
    this.#core = new TaskCore(exports);
    this.#isServed = run.activeRun.request.surface === "handler";
    this.#sender = new FactSender(run);
    this.#tools = taskTools({
      keeper,
      tasks: () => this.#tasks(),
      take: (task) => this.#take(task),
    });
    const calls = allToolParts(keeper.tasks().map(({ call }) => call));
    for (const { toolCallId } of calls) run.lineage.callIds.add(toolCallId);
    const endings = [keeper.subscribe(() => this.#tell()), shareIds(run.lineage, keeper.ids)];
    void run.activeRun.done.then(() => endings.forEach((end) => end()));
    const { maxCost } = run.agent;
    if (maxCost === undefined) return;
    const spending = new TurnSpending(run.activeRun, run.meter, keeper, maxCost, this.#core);
    this.#spending = spending;
    run.meter.listen(() => spending.share());
  }

  /** For the core's start. */
  firstFacts(): TaskFacts {
    const { activeRun, agent } = this.run;
    const { messages } = activeRun.display.read();
    const turns = repliesSincePerson(messages.filter(({ id }) => id !== activeRun.messageId));
    const turnsLeft = Math.max(bounded(agent.maxTaskTurns ?? DEFAULT_MAX_TURNS) - turns, 0);
    return { ...this.#facts(), turnsLeft, earlier: earlierIn(messages, this.keeper.tasks()) };
  }

  /** A result is owed its answer, even in a turn that a person asked for. */
  unwatched(): Unwatched | undefined {
    const { messages } = this.run.activeRun.display.read();
    return hasUnansweredResult(messages) ? { rests: 0 } : undefined;
  }

  /** Notes when the failed turn is due, so that every tab and every later page keeps to one time. */
  dateRest(failure: RunFailure): void {
    // A server goes by its store's clock.
    if (!failure.restMs || this.#isServed) return;
    failure.retryAt = Date.now() + failure.restMs;
    failure.rests = this.run.activeRun.request.unwatched?.()?.rests ?? 0;
  }

  #facts(): TaskFacts {
    return {
      deliveries: this.#waitingResults(),
      openCount: this.#tasks().filter((task) => !hasEnded(task)).length,
      budget: this.#spending?.budget(),
    };
  }

  /** It is the same list for as long as the same results wait. */
  #waitingResults(): Delivery[] {
    const { messages } = this.run.activeRun.display.read();
    const waiting = undelivered(messages, this.keeper.tasks()).filter(
      ({ id }) => !this.#taken.has(id),
    );
    const isSame =
      waiting.length === this.#byTask.size && waiting.every(({ id }) => this.#byTask.has(id));
    if (isSame) return this.#deliveries;
    this.#byTask = new Map(
      waiting.map((task) => [task.id, this.#byTask.get(task.id) ?? this.#deliveryOf(task)]),
    );
    return (this.#deliveries = [...this.#byTask.values()]);
  }

  /** Adds our tools, on a branch that has a task. The app's own keep their names. */
  offer(tools: Map<string, Tool>): void {
    if (this.#tasks().length === 0) return;
    for (const [name, tool] of Object.entries(this.#tools))
      if (!tools.has(name)) tools.set(name, tool);
  }

  has(id: string): boolean {
    return this.keeper.tasks().some((task) => task.id === id);
  }

  /** Makes a task of the call, and gives the outcome that stands in its reply. */
  async handOver(how: HandOverEffect, mode: string | undefined): Promise<ToolOutcome> {
    const id = how.toolCallId;
    const part = callIn(this.run.activeRun, id) as ToolPart;
    const task = this.#taskFor(part, how, mode);
    try {
      await this.keeper.begin(task);
    } catch (error) {
      const isRefused = error instanceof MillraceError && error.code === "limit";
      if (isRefused && how.reason !== "paused") return { error: error.message };
      return {
        interrupted: `The task could not be stored, so its outcome is unknown. ${this.#isServed ? "" : messageOf(error)}`,
      };
    }
    const stored = (): TaskRecord | undefined => this.keeper.tasks().find((one) => one.id === id);
    const hasAsked = (): boolean => !["queued", "running"].includes(stored()?.status ?? "");
    if (how.reason === "approval")
      await until(this.keeper, hasAsked, ASKING_MS, this.run.activeRun.signal);
    this.#tell();
    return { begun: pendingOf(stored()?.call) };
  }

  #taskFor(part: ToolPart, how: HandOverEffect, mode: string | undefined): NewTask {
    const { agent, activeRun } = this.run;
    const { maxRunningTasks = DEFAULT_MAX_RUNNING, maxTaskTurns = DEFAULT_MAX_TURNS } = agent;
    const id = part.toolCallId;
    const call: Message = {
      id: `task:${id}`,
      role: "assistant",
      status: "waiting",
      parts: [{ type: "step-start" }, movedCall(part, how)],
    };
    return {
      id,
      messageId: activeRun.messageId,
      call,
      mode,
      maxRunning: how.isLimited ? bounded(maxRunningTasks) : undefined,
      maxTurns: bounded(maxTaskTurns),
      lead: this.#spending?.lead(),
    };
  }

  #deliveryOf(task: TaskRecord): Delivery {
    const toolCallId = `result_${randomId()}`;
    return { toolCallId, toolName: AWAIT_TOOL, task: this.#stateOf(task) };
  }

  #stateOf(task: TaskRecord): TaskState {
    const limit = this.run.agent.limits?.maxToolTextBytes;
    const maxTextBytes = limit && bounded(limit);
    return stateOf(task, { isServed: this.#isServed, maxTextBytes });
  }

  #tasks(): TaskRecord[] {
    return tasksOn(this.run.activeRun.display.read().messages, this.keeper.tasks());
  }

  #take(task: TaskRecord): TaskReport {
    if (hasEnded(task)) this.#taken.add(task.id);
    this.#tell();
    return this.#core.report(this.#stateOf(task));
  }

  #tell(): void {
    if (!this.run.activeRun.result) this.#sender.send(this.#facts());
  }
}

/** For the run that carries a task out, whose core needs to hear only of its budget. */
export function followBudget(run: LinkedRun, { id, keeper }: OwnTask): void {
  const sender = new FactSender(run);
  const tell = (): void => sender.send({ budget: budgetOfTask(id, keeper.tasks()) });
  void run.activeRun.done.then(keeper.subscribe(tell));
  tell();
}

/** The call as its task begins with it. */
function movedCall(part: ToolPart, how: HandOverEffect): ToolPart {
  const id = part.toolCallId;
  const unstarted = withToolNotes(part, {
    started: undefined,
    task: undefined,
    resumable: undefined,
  });
  const call = { ...unstarted, output: undefined, preliminary: undefined };
  // Its own run asks, so that the approval is bound to the tool like any other.
  if (how.reason === "approval")
    return { ...call, state: "input-available", approval: undefined } as ToolPart;
  if (how.deferred) {
    const asking = { ...call, state: "input-available", approval: undefined } as ToolPart;
    return withToolNotes(asking, { asked: true, deferred: how.deferred });
  }
  // It has passed its checks, and so runs with the input that is on show.
  const approval = { id, ...part.approval, approved: true };
  return { ...call, state: "approval-responded", approval } as ToolPart;
}

/** An answer names its call by id alone, so a run and the tasks beside it must not share one. */
function shareIds(one: CallIds, other: CallIds): () => void {
  const forward = (to: CallIds, back: () => unknown) => (id: string) => {
    to.callIds.add(id);
    for (const reserve of to.runs) if (reserve !== back()) reserve(id);
  };
  const toOne: (id: string) => void = forward(one, () => toOther);
  const toOther: (id: string) => void = forward(other, () => toOne);
  for (const id of other.callIds) toOne(id);
  for (const id of one.callIds) toOther(id);
  one.runs.add(toOther);
  other.runs.add(toOne);
  return () => other.runs.delete(toOne);
}
