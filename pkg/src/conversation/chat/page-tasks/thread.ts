// One thread's tasks, in a page that runs its own loop. A Web Lock says which tab runs each.

import { LONGEST_TIMER_MS } from "../../../shim/http/deadline.js";
import type { Port } from "../../../shim/run/port.js";
import type { TaskRecord } from "../../../shim/run/task.js";
import { TaskRecords } from "../../storage/task-records.js";
import type { ChatStorage, Tabs } from "../../storage/types.js";
import type { TaskOperation } from "../../tasks/apply.js";
import type { TaskHost, TaskSetting } from "../../tasks/host.js";
import { endOf } from "../../tasks/rests.js";
import { TaskRunner } from "../../tasks/runner.js";
import { dueAtOf } from "../../tasks/selectors.js";
import { pathTo, type Tree, treeOf } from "../../thread/tree.js";

export interface Page {
  readonly storage: ChatStorage;
  readonly scope: string;
  readonly tabs: Tabs | undefined;
  readonly port: Port;
  /** When the page opened, or last came online. */
  readonly connectedAt: number;
  /** Makes `settled` wait for a read or a write, and shows its failure. */
  useStorage<Value>(use: Promise<Value>): Promise<Value>;
  onError(error: unknown): void;
  changed(): void;
}

export class PageTaskHost implements TaskHost {
  readonly runner: TaskRunner = new TaskRunner(this);
  readonly records: TaskRecords;
  /** As last seen. The tasks go on while another thread is open. */
  tree: Tree = treeOf([]);
  /** By task, the last runner that this page had. */
  readonly #runnerIds = new Map<string, string>();
  #timer: ReturnType<typeof setTimeout> | undefined;
  #isClosed = false;

  constructor(
    private readonly page: Page,
    private readonly threadId: string,
  ) {
    this.records = new TaskRecords(page.storage, page.scope, threadId, {
      changed: () => {
        this.attend();
        page.changed();
      },
      written: (thread) => page.tabs?.post({ type: "saved", thread }),
    });
  }

  tasks(): readonly TaskRecord[] {
    return this.records.tasks;
  }

  async apply(operation: TaskOperation): Promise<boolean> {
    if (operation.op === "claim") this.#runnerIds.set(operation.id, operation.runner.id);
    return this.page.useStorage(this.records.apply(operation));
  }

  refresh(): Promise<void> {
    return this.page.useStorage(this.records.refresh());
  }

  now(): number {
    return Date.now();
  }

  mayTake({ id, messageId, runner, rest }: TaskRecord): boolean {
    if (!this.tree.nodes.has(messageId)) return false;
    if (!runner) return !rest || endOf(rest, this.page.connectedAt) <= this.now();
    // With nothing to tell them that the other lives, two pages would take it from each other for ever.
    return !!this.page.tabs || (this.#runnerIds.get(id) ?? runner.id) === runner.id;
  }

  async lock(
    { id, runner }: TaskRecord,
    signal: AbortSignal,
  ): Promise<(() => unknown) | undefined> {
    const { tabs } = this.page;
    const name = `${this.threadId}:${id}`;
    if (runner && tabs && !tabs.hasLocks) await tabs.whenFree(name, signal);
    const release = await tabs?.lock(name, { signal });
    // The task may have ended while its lock was held.
    await this.refresh().catch(() => {});
    return release;
  }

  async prepare({ messageId }: TaskRecord): Promise<TaskSetting> {
    const request = { surface: "chat", threadId: this.threadId } as const;
    return { port: this.page.port, path: pathTo(this.tree, messageId), request };
  }

  onError(error: unknown): void {
    this.page.onError(error);
  }

  attend(): void {
    if (this.#isClosed) return;
    const now = this.now();
    const tasks = this.tasks();
    this.runner.attend();
    clearTimeout(this.#timer);
    const times = tasks.map((task) => dueAtOf(tasks, task)).filter((time) => time > now);
    const delayMs = Math.min(...times) - now;
    if (delayMs < Infinity)
      this.#timer = setTimeout(() => this.attend(), Math.min(delayMs, LONGEST_TIMER_MS));
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#timer);
    this.runner.close();
  }
}
