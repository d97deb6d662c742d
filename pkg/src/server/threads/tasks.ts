// The threads whose tasks this process has to do with.

import type { Port } from "../../shim/run/port.js";
import type { TaskKeeper } from "../../shim/run/task.js";
import type { Settings } from "../options.js";
import type { Occasion } from "./agents.js";
import { threadKey } from "./cache.js";
import type { LoadedThread } from "./thread.js";
import { type TaskServices, type TaskWriter, ServerTaskHost } from "./thread-tasks.js";

/** A run's way to its thread's tasks. */
export interface RunTasks {
  /** `port` is the run's agent, which its tasks share while they stay in this process. */
  open(port: Port): Promise<TaskKeeper>;
  /** The run has read or written its thread. */
  notice(): void;
  close(): void;
}

export class Tasks {
  readonly #threads = new Map<string, ServerTaskHost>();

  constructor(
    private readonly settings: Settings,
    private readonly services: TaskServices,
    private readonly writer: TaskWriter,
  ) {}

  forRun(occasion: Occasion, thread: LoadedThread, requestId: string): RunTasks {
    let opened: ServerTaskHost | undefined;
    let isClosed = false;
    return {
      open: async (port) => {
        const tasks = opened ?? this.#tasksOf(occasion, thread);
        if (!opened && !isClosed) {
          opened = tasks;
          tasks.users++;
          tasks.ports.set(requestId, port);
          tasks.attend(occasion);
        }
        const { runner } = tasks;
        return {
          ids: runner.ids,
          tasks: () => runner.tasks(),
          begin: (task) => runner.begin({ ...task, requestId }),
          cancel: (id) => runner.cancel(id),
          noteTurn: (id, turn) => runner.noteTurn(id, turn),
          subscribe: (listener) => runner.subscribe(listener),
        };
      },
      notice: () => opened?.notice(thread),
      close: () => {
        isClosed = true;
        if (opened) opened.users--;
        this.#dropIfIdle(thread);
      },
    };
  }

  /** Whether a task of this thread may have use for this process, or for a reader's request. */
  isWanted({ data: { tasks } }: LoadedThread, { visit }: Occasion): boolean {
    return (
      (tasks?.dueAt ?? Infinity) <= this.services.database.lastKnownNow ||
      !!(visit && tasks?.isResting)
    );
  }

  /** Takes up what is due. The thread must be whole. */
  attend(occasion: Occasion, thread: LoadedThread): void {
    if (!this.isWanted(thread, occasion)) return;
    this.#tasksOf(occasion, thread).attend(occasion);
    this.#dropIfIdle(thread);
  }

  /** This process has written the thread. */
  notice(thread: LoadedThread): void {
    this.#threads.get(threadKey(thread.userId, thread.id))?.notice(thread);
  }

  async close(): Promise<void> {
    await Promise.all(
      Array.from(this.#threads.values(), ({ runner }) => runner.handOver(this.settings.leaseMs)),
    );
  }

  #tasksOf(occasion: Occasion, thread: LoadedThread): ServerTaskHost {
    const key = threadKey(thread.userId, thread.id);
    const services = { ...this.services, ...this.writer, onIdle: () => this.#dropIfIdle(thread) };
    const tasks =
      this.#threads.get(key) ?? new ServerTaskHost(thread, occasion, this.settings, services);
    this.#threads.set(key, tasks);
    tasks.notice(thread);
    return tasks;
  }

  #dropIfIdle({ userId, id }: LoadedThread): void {
    const key = threadKey(userId, id);
    const tasks = this.#threads.get(key);
    if (tasks?.users !== 0 || !tasks.runner.isIdle) return;
    this.#threads.delete(key);
    tasks.runner.close();
  }
}
