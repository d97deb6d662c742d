// A run's way to its thread's tasks, whose code and wasm part load only once there is one.

import type { ToolCheck, ToolOutcome } from "../../../generated/types.js";
import { notesOf } from "../message.js";
import { noteCall } from "../run/call-notes.js";
import type { TaskKeeper } from "../run/task.js";
import type { TaskExports } from "../tasks/core.js";
import type * as Link from "../tasks/link.js";
import type { Instance } from "../wasm/instance.js";
import { importLazily } from "../wasm/lazy.js";
import type { RunContext } from "./context.js";

const loadLink = importLazily(() => import("../tasks/link.js"), "TaskLink");

export class ToolTasks {
  constructor(
    private readonly run: RunContext,
    private readonly instance: Instance<unknown>,
  ) {}

  async link(keeper: TaskKeeper): Promise<Link.TaskLink> {
    const { TaskLink } = await this.#load();
    return (this.run.tasks ??= new TaskLink(
      this.run,
      keeper,
      this.instance.exports as TaskExports,
    ));
  }

  /** Readies the core for a call that may become a task, or that is a task's own. */
  async prepare({ keepsTasks, background, approver }: ToolCheck): Promise<void> {
    const { run } = this;
    const { ownTask } = run.activeRun.request;
    if (keepsTasks && (background || approver)) await this.#load();
    if (ownTask && run.agent.maxCost !== undefined) (await this.#load()).followBudget(run, ownTask);
  }

  async handOver(how: Link.HandOverEffect): Promise<ToolOutcome> {
    const { run } = this;
    // By this note a chat knows to look for tasks, so it is stored before one is.
    noteCall(run.activeRun, how.toolCallId, {
      task: true,
      ...(how.deferred && { deferred: how.deferred }),
    });
    const { request } = run.activeRun;
    const [keeper] = await Promise.all([request.tasks?.(true), request.checkpoint?.()]);
    const tasks = await this.link(keeper as TaskKeeper);
    // A job that is under way needs its task even if the run has been stopped.
    if (how.reason !== "paused") run.activeRun.signal.throwIfAborted();
    return tasks.handOver(how, notesOf(run.activeRun.display.read().messages.at(-1)).mode);
  }

  async #load(): Promise<typeof Link> {
    const [link] = await Promise.all([loadLink(), this.instance.load("tasks")]);
    return link;
  }
}
