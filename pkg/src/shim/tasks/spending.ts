// Keeps a run's core told of what others have used of its `maxCost`, and them of what it has.
// The tasks' records carry the figures. The core adds them up, and decides when to stop.

import type { Reading, SharedBudget, Usage } from "../../../generated/types.js";
import { notesOf } from "../message.js";
import type { ActiveRun } from "../run/active-run.js";
import type { TaskKeeper, TaskRecord } from "../run/task.js";
import { hasEnded, isNews, undelivered } from "./results.js";

/** A turn's side of the budget that it shares with tasks. */
export class TurnSpending {
  readonly #runId: string;
  readonly #budgetId: string;
  readonly #firstMaxCost: number | undefined;
  /** The task whose result began the turn. */
  readonly #wakerId: string | undefined;

  constructor(
    private readonly activeRun: ActiveRun,
    private readonly meter: { readonly spent: Usage },
    private readonly keeper: TaskKeeper,
    maxCost: number,
  ) {
    const waker = wakerOf(activeRun, keeper.tasks());
    this.#runId = activeRun.runId;
    this.#budgetId = budgetIdOf(waker) ?? activeRun.runId;
    this.#firstMaxCost = waker
      ? waker.lead?.firstMaxCost
      : (activeRun.request.firstMaxCost ?? maxCost);
    this.#wakerId = waker?.id;
    // By this note, a process that takes the turn over finds the same budget.
    if (waker && !waker.woken) void this.#noteOn(waker.id);
  }

  /** For a task that the turn begins. */
  lead(): TaskRecord["lead"] {
    const budgetId = this.#wakerId === undefined ? undefined : this.#budgetId;
    const usage = { ...this.meter.spent };
    return { runId: this.#runId, usage, budgetId, firstMaxCost: this.#firstMaxCost };
  }

  budget(): SharedBudget {
    const readings = readingsOf(this.#budgetId, this.keeper.tasks());
    return { own: this.#runId, firstMaxCost: this.#firstMaxCost, readings };
  }

  /** Notes what the turn has used, while a task or a later turn may still need to know. */
  async share(): Promise<void> {
    const tasks = this.keeper.tasks().filter((task) => budgetIdOf(task) === this.#budgetId);
    const holderId = this.#wakerId ?? tasks.at(-1)?.id;
    const { messages } = this.activeRun.display.read();
    const isOver = tasks.every(hasEnded) && undelivered(messages, tasks).length === 0;
    if (holderId !== undefined && !isOver) await this.#noteOn(holderId);
  }

  async #noteOn(taskId: string): Promise<void> {
    // A store that fails has said so, and the next request's note makes up for this one.
    await this.keeper.noteTurn(taskId, this.#runId, { ...this.meter.spent }).catch(() => {});
  }
}

export function budgetOfTask(id: string, tasks: readonly TaskRecord[]): SharedBudget {
  const task = tasks.find((one) => one.id === id);
  const budgetId = budgetIdOf(task);
  const readings = budgetId ? readingsOf(budgetId, tasks) : [];
  return { own: spenderOf(id), firstMaxCost: task?.lead?.firstMaxCost, readings };
}

function budgetIdOf(task: TaskRecord | undefined): string | undefined {
  return task?.lead?.budgetId ?? task?.lead?.runId;
}

function spenderOf(taskId: string): string {
  return `task:${taskId}`;
}

function readingsOf(budgetId: string, tasks: readonly TaskRecord[]): Reading[] {
  return tasks
    .filter((task) => budgetIdOf(task) === budgetId)
    .flatMap(({ id, call, lead, woken }) => [
      { spender: spenderOf(id), usage: notesOf(call).usage ?? {} },
      ...[lead, woken].flatMap((turn) => (turn ? { spender: turn.runId, usage: turn.usage } : [])),
    ]);
}

/** The latest task whose result has begun this turn. A turn that a person asked for has none. */
function wakerOf(
  { runId, messageId, resumed, display }: ActiveRun,
  tasks: readonly TaskRecord[],
): TaskRecord | undefined {
  const noted = tasks.find(({ woken }) => woken?.runId === runId);
  if (noted || resumed) return noted;
  const { messages } = display.read();
  if (messages.findLast(({ id }) => id !== messageId)?.role !== "assistant") return undefined;
  const waker = undelivered(messages, tasks).findLast((task) => isNews(task) && task.lead);
  // A result begins one turn, so another is a person's regeneration of that.
  return waker?.woken ? undefined : waker;
}
