// One stored thread's tasks, as one process runs them. Each has a lease of its own, so any process
// may take one over, and none of them holds up the thread's replies.

import type { Failure } from "../../../generated/types.js";
import type { TaskOperation } from "../../conversation/tasks/apply.js";
import type { TaskAccount, TaskHost, TaskSetting } from "../../conversation/tasks/host.js";
import { TaskRunner } from "../../conversation/tasks/runner.js";
import { pathTo } from "../../conversation/thread/tree.js";
import { callSafely, MillraceError, toFailure } from "../../shim/error.js";
import { pacer } from "../../shim/run/pace.js";
import type { Port } from "../../shim/run/port.js";
import type { TaskRecord } from "../../shim/run/task.js";
import { sequence } from "../../shim/sequence.js";
import { FactoryRefusal } from "../gate.js";
import { Masker } from "../mask.js";
import { type ErrorListener, errorListener, type Settings } from "../options.js";
import { asError } from "../refusal.js";
import { type Agents, mayLend, type Occasion, requestOf } from "./agents.js";
import { revealed } from "./checkpoint.js";
import { type Database, Unavailable } from "./database.js";
import { StoredAccount } from "./task-accounts.js";
import type { LoadedThread } from "./thread.js";

const MAX_TAKEOVERS = 3;
/** A task and the reply that delivers its result each hold that, and the thread needs room to go on. */
const LARGEST_SHARE = 1 / 4;

export interface TaskServices {
  database: Database;
  agents: Agents;
}

/** What tasks need of the thread's other operations. */
export interface TaskWriter {
  isLate(occasion: Occasion): boolean;
  submit(
    occasion: Occasion,
    thread: LoadedThread,
    operation: TaskOperation,
    masker: Masker,
  ): Promise<boolean>;
}

export class ServerTaskHost implements TaskHost {
  readonly runner: TaskRunner = new TaskRunner(this);
  readonly leaseMs: number;
  readonly maxCallSize: number;
  readonly maxTakeovers: number = MAX_TAKEOVERS;
  /** How many of this process's runs use it. */
  users = 0;
  /** By request, the agents that runs here have made, which need not be made again. */
  readonly ports = new Map<string | undefined, Port>();
  #tasks: readonly TaskRecord[];
  #revision: number;
  readonly #onError: ErrorListener;
  readonly #masker: Masker;
  readonly #inOrder = sequence();
  /** The tasks that have been tried with the latest occasion's request. */
  readonly #lentIds = new Set<string>();

  constructor(
    private thread: LoadedThread,
    private occasion: Occasion,
    private readonly settings: Settings,
    private readonly services: TaskServices & TaskWriter & { onIdle(): void },
  ) {
    this.leaseMs = settings.leaseMs;
    this.maxCallSize = Math.floor(settings.maxThreadBytes * LARGEST_SHARE);
    this.#tasks = thread.tasks;
    this.#revision = thread.revision;
    this.#onError = errorListener(settings, { userId: thread.userId, threadId: thread.id });
    this.#masker = new Masker(this.#onError, settings.allow);
  }

  /** What begins from now on has this occasion's time, and may borrow its request. */
  attend(occasion: Occasion): void {
    this.occasion = occasion;
    this.#lentIds.clear();
    this.runner.attend();
  }

  /** Takes in a copy, if it is whole and has news. */
  notice(thread: LoadedThread): void {
    if (!thread.isDeleted && (!thread.isWhole || thread.revision <= this.#revision)) return;
    this.thread = thread;
    this.#revision = thread.revision;
    this.#tasks = thread.tasks;
    this.runner.attend();
  }

  tasks(): readonly TaskRecord[] {
    return this.#tasks;
  }

  apply(operation: TaskOperation): Promise<boolean> {
    const writing = this.#inOrder(async () => {
      const thread = await this.#read();
      if (!thread.exists) return false;
      // A turn that this begins is not the doing of whoever happens to be reading.
      const { startedAt, isUnrequested } = this.occasion;
      const hasChanged = await this.services.submit(
        { startedAt, isUnrequested },
        thread,
        operation,
        this.#masker,
      );
      this.notice(thread);
      return hasChanged;
    });
    return writing.catch((error: unknown) => {
      if (error instanceof Unavailable) throw error;
      return asError(error);
    });
  }

  refresh(): Promise<unknown> {
    return this.#read();
  }

  now(): number {
    return this.services.database.lastKnownNow;
  }

  isLate(): boolean {
    return this.services.isLate(this.occasion);
  }

  mayTake({ id, runner, rest, requestId = "" }: TaskRecord): boolean {
    if (this.isLate()) return false;
    // Just after an outage every lease has lapsed, and its holder has yet to renew it.
    if (runner) return (runner.until ?? 0) <= this.now() && !this.services.database.isRecovering;
    const { visit } = this.occasion;
    const canLend =
      visit &&
      !rest?.isOutage &&
      !this.#lentIds.has(id) &&
      mayLend(visit.caller, requestOf(this.thread, requestId));
    return !!canLend || (rest?.until ?? 0) <= this.now();
  }

  accountOf({ id: taskId, run }: TaskRecord): TaskAccount {
    const { userId, id: threadId } = this.thread;
    const key = { userId, threadId, taskId, runId: run?.id as string };
    return new StoredAccount(
      key,
      this.settings,
      this.services.database,
      () => this.thread.isDeleted,
    );
  }

  async prepare({ id, messageId, requestId = "" }: TaskRecord): Promise<TaskSetting> {
    const { thread } = this;
    this.#lentIds.add(id);
    const path = pathTo(thread.state.tree, messageId).map((message) => revealed(message, thread));
    const { choices, maxOutputTokens } = requestOf(thread, requestId);
    const port = this.ports.get(requestId) ?? (await this.#makePort(requestId));
    const request = {
      model: choices.model,
      maxOutputTokens,
      surface: "handler",
      threadId: thread.id,
      isHistoryChecked: true,
      pace: pacer(),
      lineage: this.#masker.lineage(),
    } as const;
    const { onUsage, onFinish } = this.settings;
    return {
      port,
      path,
      request,
      isCounted: !!(onUsage || onFinish) || port.maxCost !== undefined,
    };
  }

  onRun(run: Promise<void>): void {
    const ended = run.then(() => this.services.onIdle());
    // A host may refuse this outside a request, which is no fault of the app's.
    (async () => this.settings.waitUntil?.(ended))().catch(() => {});
  }

  onError(error: unknown): void {
    // The store's outage has been reported already.
    if (error instanceof Unavailable) return;
    callSafely(this.#onError, new MillraceError(toFailure(error, "callback")));
  }

  onOutage(failure: Failure): void {
    callSafely(this.#onError, new MillraceError(failure));
  }

  async #makePort(requestId: string): Promise<Port> {
    try {
      return await this.services.agents.makerFor(
        this.thread,
        requestId,
        this.occasion.visit,
        true,
      )();
    } catch (error) {
      throw error instanceof FactoryRefusal ? new MillraceError(await error.toFailure()) : error;
    }
  }

  async #read(): Promise<LoadedThread> {
    const { userId, id } = this.thread;
    const thread = await this.services.database.read(userId, id);
    if (!thread.exists) thread.markErased();
    this.notice(thread);
    return thread;
  }
}
