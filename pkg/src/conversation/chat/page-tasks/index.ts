// The tasks of a chat whose loop runs in the page. This loads with the first that a thread has.

import { fatal, MillraceError, report } from "../../../shim/error.js";
import { callIn } from "../../../shim/run/call-notes.js";
import { callStateOf } from "../../../shim/run/call-state.js";
import type { Port } from "../../../shim/run/port.js";
import type { Task, TaskKeeper, TaskRecord } from "../../../shim/run/task.js";
import type { Reply } from "../../../shim/run/types.js";
import { storageFailure } from "../../storage/failure.js";
import { memoryStorage } from "../../storage/memory.js";
import { taskScopeOf } from "../../storage/task-scope.js";
import type { ChatStorage, Tabs } from "../../storage/types.js";
import { taskWithCall } from "../../tasks/apply.js";
import { LEFT_BRANCH, mayAnswer, viewOf } from "../../tasks/selectors.js";
import { showTasks } from "../../tasks/show.js";
import { BUSY } from "../../thread/changes.js";
import type { ChatTasks, Runtime } from "../runtime.js";
import { type Page, PageTaskHost } from "./thread.js";
import { ResultTurns } from "./turns.js";

const EARLY_ANSWER_MS = 20;

export class PageTasks implements ChatTasks, Page {
  readonly storage: ChatStorage;
  readonly scope: string;
  readonly tabs: Tabs | undefined;
  readonly port: Port;
  connectedAt: number = Date.now();
  /** By id, the threads that have been open. */
  readonly #threads = new Map<string, PageTaskHost>();
  readonly #turns = new Map<PageTaskHost, ResultTurns>();
  readonly #views = new WeakMap<TaskRecord, Task>();
  readonly #unsubscribe: () => void;
  #isLookDue = false;
  #hasFailed = false;
  #isClosed = false;

  constructor(private readonly runtime: Runtime) {
    this.storage = runtime.options.storage ?? memoryStorage();
    this.scope = taskScopeOf(runtime.read().id);
    this.port = runtime.port;
    this.tabs = this.storage.tabs?.join(this.scope, (note) => {
      if (note.type === "saved")
        this.#threads
          .get(note.thread.id)
          ?.refresh()
          .catch(() => {});
    });
    this.#unsubscribe = runtime.subscribers.add(() => this.#lookSoon());
    globalThis.addEventListener?.("online", this.#onOnline);
    if (runtime.state.isClosed) this.close();
  }

  async keeper(): Promise<TaskKeeper> {
    const thread = this.#open();
    // While the storage fails, the chat goes on in memory.
    await thread.refresh().catch(() => {});
    return thread.runner;
  }

  async show(): Promise<void> {
    await this.keeper();
    this.changed();
  }

  /** Resolves to whether the call was a task's. */
  async answer(reply: Reply): Promise<boolean> {
    const thread = this.#open();
    const { toolCallId } = reply;
    // A job can be quicker than the tool that began it.
    for (; !this.#isClosed; await new Promise((resolve) => setTimeout(resolve, EARLY_ANSWER_MS))) {
      const { activeRun } = this.runtime;
      const part = activeRun && callIn(activeRun, toolCallId);
      const isBeginning = part && callStateOf(part) === "running" && !("approved" in reply);
      await thread.refresh();
      const task = taskWithCall(thread.tasks(), toolCallId);
      if (!task && !isBeginning) return false;
      if (task && !mayAnswer(task, reply, this.runtime.read().messages))
        throw fatal("invalid_options", LEFT_BRANCH);
      try {
        if (task) return (await thread.apply({ op: "answer", id: task.id, reply }), true);
      } catch (error) {
        if (!(error instanceof MillraceError) || error.status !== BUSY) throw error;
      }
    }
    return true;
  }

  async cancel(id: string): Promise<void> {
    await this.#open().runner.cancel(id);
  }

  async read(threadId: string): Promise<Task[]> {
    // One that has not been open has no tree, and so runs nothing.
    const open = this.#threads.get(threadId);
    const thread = open ?? new PageTaskHost(this, threadId);
    try {
      await thread.refresh();
    } catch (error) {
      // An export is most wanted while the storage fails, and this page has what it last read.
      if (!open) throw error;
    }
    if (!open) thread.close();
    return thread.tasks().map(viewOf);
  }

  async erase(threadId: string): Promise<void> {
    const thread = this.#threads.get(threadId) ?? new PageTaskHost(this, threadId);
    this.#threads.delete(threadId);
    this.#turns.get(thread)?.close();
    this.#turns.delete(thread);
    thread.close();
    await this.useStorage(thread.records.erase());
  }

  close(): void {
    this.#isClosed = true;
    this.#unsubscribe();
    globalThis.removeEventListener?.("online", this.#onOnline);
    for (const thread of this.#threads.values()) thread.close();
    for (const turns of this.#turns.values()) turns.close();
    this.tabs?.close();
  }

  async useStorage<Value>(use: Promise<Value>): Promise<Value> {
    const { channel, activity } = this.runtime;
    try {
      const value = await activity.track(use);
      if (this.#hasFailed) channel.update({ storageError: undefined });
      this.#hasFailed = false;
      return value;
    } catch (error) {
      const isRefusal = error instanceof MillraceError && error.code !== "storage";
      this.#hasFailed ||= !isRefusal;
      if (!isRefusal) channel.update({ storageError: storageFailure(error) });
      throw error;
    }
  }

  onError(error: unknown): void {
    if (!this.#hasFailed) report(error);
  }

  changed(): void {
    if (!this.#isClosed) this.#look();
  }

  readonly #onOnline = (): void => {
    this.connectedAt = Date.now();
    for (const thread of this.#threads.values()) thread.attend();
    this.changed();
  };

  #open(): PageTaskHost {
    const { threadId = "" } = this.runtime.read();
    let thread = this.#threads.get(threadId);
    if (!thread) {
      this.#threads.set(threadId, (thread = new PageTaskHost(this, threadId)));
      thread.refresh().catch(() => {});
    }
    return thread;
  }

  /** Not at once: when a run has just ended, what the user has queued goes first. */
  #lookSoon(): void {
    if (this.#isLookDue) return;
    this.#isLookDue = true;
    const looking = Promise.resolve().then(() => {
      this.#isLookDue = false;
      this.changed();
    });
    void this.runtime.activity.track(looking);
  }

  #look(): void {
    const { runtime } = this;
    const thread = this.#open();
    const { tree } = runtime.state.thread;
    const hasNewMessages = tree.nodes.size !== thread.tree.nodes.size;
    thread.tree = tree;
    if (hasNewMessages) thread.attend();
    showTasks(
      runtime.channel,
      thread.tasks().map((task) => this.#viewOf(task)),
    );

    const { phase, deferred, isClosed } = runtime.state;
    if (phase.name !== "idle" || deferred.length > 0 || isClosed || runtime.read().loading) return;
    const turns = this.#turns.get(thread) ?? new ResultTurns(runtime, this);
    this.#turns.set(thread, turns);
    turns.attend(thread.tasks());
  }

  #viewOf(task: TaskRecord): Task {
    const view = this.#views.get(task) ?? viewOf(task);
    this.#views.set(task, view);
    return view;
  }
}
