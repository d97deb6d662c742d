// Keeps a run's core told of what others have used of its `maxCost`, and them of what it has.
// The tasks' records carry the figures. The core adds them up, and decides when to stop.

import type {
  BudgetedTurn,
  Membership,
  Reading,
  SharedBudget,
  Usage,
} from "../../../generated/types.js";
import { notesOf } from "../message.js";
import type { ActiveRun } from "../run/active-run.js";
import type { TaskKeeper, TaskRecord } from "../run/task.js";
import type { TaskCore } from "./core.js";
import { hasEnded, undelivered } from "./results.js";

/** A turn's side of the budget that it shares with tasks. */
export class TurnSpending {
  readonly #membership: Membership;

  constructor(
    private readonly activeRun: ActiveRun,
    private readonly meter: { readonly spent: Usage },
    private readonly keeper: TaskKeeper,
    maxCost: number,
    core: TaskCore,
  ) {
    const tasks = keeper.tasks();
    this.#membership = core.joinBudget(turnOf(activeRun, tasks, maxCost));
    const { spender, wakerId } = this.#membership;
    const waker = tasks.find(({ id }) => id === wakerId);
    // By this note, a process that takes the turn over finds the same budget.
    if (waker && waker.woken?.runId !== spender) void this.#noteOn(waker.id);
  }

  /** For a task that the turn begins. */
  lead(): TaskRecord["lead"] {
    const { spender, budgetId, firstMaxCost } = this.#membership;
    return { runId: spender, usage: { ...this.meter.spent }, budgetId, firstMaxCost };
  }

  budget(): SharedBudget {
    const { spender, budgetId, firstMaxCost } = this.#membership;
    return { own: spender, firstMaxCost, readings: readingsOf(budgetId, this.keeper.tasks()) };
  }

  /** Notes what the turn has used, while a task or a later turn may still need to know. */
  async share(): Promise<void> {
    const { budgetId, wakerId } = this.#membership;
    const tasks = this.keeper.tasks().filter((task) => task.lead?.budgetId === budgetId);
    const holderId = wakerId ?? tasks.at(-1)?.id;
    const { messages } = this.activeRun.display.read();
    const isOver = tasks.every(hasEnded) && undelivered(messages, tasks).length === 0;
    if (holderId !== undefined && !isOver) await this.#noteOn(holderId);
  }

  async #noteOn(taskId: string): Promise<void> {
    const { messageId } = this.activeRun;
    const turn = { runId: this.#membership.spender, messageId, usage: { ...this.meter.spent } };
    // A store that fails has said so, and the next request's note makes up for this one.
    await this.keeper.noteTurn(taskId, turn).catch(() => {});
  }
}

export function budgetOfTask(id: string, tasks: readonly TaskRecord[]): SharedBudget {
  const task = tasks.find((one) => one.id === id);
  const budgetId = task?.lead?.budgetId;
  const readings = budgetId ? readingsOf(budgetId, tasks) : [];
  return { own: spenderOf(id), firstMaxCost: task?.lead?.firstMaxCost, readings };
}

function spenderOf(taskId: string): string {
  return `task:${taskId}`;
}

function readingsOf(budgetId: string, tasks: readonly TaskRecord[]): Reading[] {
  return tasks
    .filter((task) => task.lead?.budgetId === budgetId)
    .flatMap(({ id, call, lead, woken }) => [
      { spender: spenderOf(id), usage: notesOf(call).usage ?? {} },
      ...[lead, woken].flatMap((turn) => (turn ? { spender: turn.runId, usage: turn.usage } : [])),
    ]);
}

function turnOf(
  { runId, messageId, resumed, display, request }: ActiveRun,
  tasks: readonly TaskRecord[],
  maxCost: number,
): BudgetedTurn {
  const { messages } = display.read();
  const unread = new Set(undelivered(messages, tasks));
  return {
    runId,
    messageId,
    isResumed: !!resumed,
    isRetry: !!request.unwatched?.()?.rests,
    followsReply: messages.findLast(({ id }) => id !== messageId)?.role === "assistant",
    firstMaxCost: request.firstMaxCost ?? maxCost,
    tasks: tasks.map((task) => ({
      id: task.id,
      messageId: task.messageId,
      status: task.status,
      isUnread: unread.has(task),
      lead: task.lead,
      woken: task.woken,
    })),
  };
}
