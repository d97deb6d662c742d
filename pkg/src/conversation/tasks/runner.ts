// Runs one thread's tasks, in a page or on a server.

import { allToolParts } from "../../shim/message.js";
import type { CallIds, NewTask, TaskKeeper, TaskRecord, TurnNote } from "../../shim/run/task.js";
import { hasRoom } from "./apply.js";
import type { TaskHost } from "./host.js";
import { TaskRun } from "./run.js";
import { dueAtOf } from "./selectors.js";

export class TaskRunner implements TaskKeeper {
  readonly ids: CallIds = { callIds: new Set(), runs: new Set() };
  /** By task. */
  readonly #runs = new Map<string, { run: TaskRun; done: Promise<void> }>();
  readonly #expiring = new Set<string>();
  readonly #listeners = new Set<() => void>();
  #isClosed = false;

  constructor(private readonly host: TaskHost) {}

  get isIdle(): boolean {
    return this.#runs.size + this.#expiring.size === 0;
  }

  tasks(): readonly TaskRecord[] {
    return this.host.tasks();
  }

  begin(task: NewTask): Promise<unknown> {
    return this.host.apply({ op: "begin", id: task.id, task });
  }

  cancel(id: string): Promise<unknown> {
    return this.host.apply({ op: "cancel", id });
  }

  noteTurn(id: string, turn: TurnNote): Promise<unknown> {
    return this.host.apply({ op: "noteTurn", id, turn });
  }

  subscribe(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Call it when the tasks have changed, or one may be due. */
  attend(): void {
    if (this.#isClosed) return;
    const { host } = this;
    const tasks = host.tasks();
    for (const { run } of this.#runs.values()) run.check();
    // Without this count, every queued task would try for each free place, and most would fail.
    const needsPlace = (task: TaskRecord): boolean =>
      task.status === "queued" && !!task.maxRunning && !task.rest?.isOutage;
    let reserved = tasks.filter((task) => needsPlace(task) && this.#runs.has(task.id)).length;
    for (const task of tasks) {
      if (task.status === "waiting" && dueAtOf(tasks, task) <= host.now()) this.#expire(task.id);
      const isWanted =
        task.status === "running" || (task.status === "queued" && hasRoom(tasks, task, reserved));
      if (!isWanted || this.#runs.has(task.id) || !host.mayTake(task)) continue;
      if (needsPlace(task)) reserved++;
      this.#start(task);
    }
    for (const listener of [...this.#listeners]) listener();
  }

  /** Leaves each task for another process, once no tool of its is in flight or `waitMs` have passed. */
  async handOver(waitMs: number): Promise<void> {
    const runs = [...this.#runs.values()];
    for (const { run } of runs) run.leaveIfQuiet();
    let timer: ReturnType<typeof setTimeout> | undefined;
    await Promise.race([
      Promise.all(runs.map(({ done }) => done)),
      new Promise((resolve) => (timer = setTimeout(resolve, waitMs))),
    ]);
    clearTimeout(timer);
    this.close();
  }

  close(): void {
    this.#isClosed = true;
    for (const { run } of this.#runs.values()) run.abort();
  }

  #start({ id }: TaskRecord): void {
    const calls = allToolParts(this.tasks().map(({ call }) => call));
    for (const { toolCallId } of calls) this.ids.callIds.add(toolCallId);
    const run = new TaskRun(id, this.host, this);
    const done = run.run().then(() => {
      this.#runs.delete(id);
      this.attend();
    });
    this.#runs.set(id, { run, done });
    this.host.onRun?.(done);
  }

  #expire(id: string): void {
    if (this.#expiring.has(id)) return;
    this.#expiring.add(id);
    const done = this.host
      .apply({ op: "expire", id, now: this.host.now() })
      .catch((error: unknown) => this.host.onError(error))
      .then(() => void this.#expiring.delete(id));
    this.host.onRun?.(done);
  }
}
