// Begins a process's runs: new ones, those that are due, and those of a process that has died.

import { tasksToWakeFor } from "../../conversation/tasks/selectors.js";
import type { OutputHeader } from "../../conversation/thread/protocol.js";
import { headOf, nodeOf } from "../../conversation/thread/tree.js";
import { callSafely } from "../../shim/error.js";
import { randomId } from "../../shim/random.js";
import type { Settings } from "../options.js";
import { type Agents, mayLend, type Occasion, requestOf } from "./agents.js";
import { threadKey } from "./cache.js";
import type { ThreadChange } from "./change.js";
import { TooManyRuns, Unavailable } from "./database.js";
import { isAnyRunDue, type RunRecord } from "./format.js";
import { shownId } from "./hidden.js";
import type { LeaseServices } from "./lease.js";
import { beginRetry } from "./retries.js";
import { needsAgent, StoredRun } from "./run.js";
import { recoverRun } from "./takeover.js";
import type { Tasks } from "./tasks.js";
import type { LoadedThread } from "./thread.js";

/** A call waits no longer for the one before it, whose request a host may have ended. */
const LINE_MS = 2_000;
/** Time enough for a run of this process to show that it lives, after the process was held up. */
const SIGN_OF_LIFE_MS = 300;

/** Stages a change. It gives `undefined` to write nothing, and a header if it takes over a run. */
type Stage = (change: ThreadChange) => Promise<OutputHeader | true | undefined>;

/**
 * `waiting`: the user is at the limit of runs, or the run needs another's request.
 * `late`: the request has too little time left.
 */
export type Revival = "begun" | "needless" | "waiting" | "late";

export class Runs {
  isClosing = false;
  /** By lease. */
  readonly #live = new Map<string | undefined, StoredRun>();
  /** By thread, the end of the line of this process's calls, which would otherwise all conflict. */
  readonly #lines = new Map<string, Promise<unknown>>();
  /** By user, the threads that wait for one of this process's runs to end. */
  readonly #crowdedOut = new Map<string, Set<string>>();

  constructor(
    private readonly settings: Settings,
    private readonly services: LeaseServices & { agents: Agents; tasks: Tasks },
    private readonly onEnd: (run: StoredRun, thread: LoadedThread) => Promise<unknown>,
  ) {}

  /** Whether a run that began now would have to be handed over at once. */
  isLate({ startedAt }: Occasion): boolean {
    return this.isClosing || Date.now() - startedAt > (this.settings.maxRunMs ?? Infinity) / 2;
  }

  /**
   * Writes what is staged and, if that begins a run, starts it. `onWritten` comes in between.
   * It rejects with `TooManyRuns`, and writes nothing, if the user has no room for that run.
   */
  begin(
    occasion: Occasion,
    thread: LoadedThread,
    stage: Stage,
    onWritten?: () => void,
  ): Promise<boolean> {
    return this.#inLine(thread, async () => {
      const header = await this.services.database.update(thread, async (change) => {
        const staged = await stage(change);
        const planned = staged && change.hasBegunRun ? headerOf(change) : staged;
        if (typeof planned !== "object") return planned;
        if (this.isClosing) throw new Unavailable("The server is shutting down. Try again.");
        const lease = (change.lease = randomId());
        change.leaseMs = this.services.leaseMs;
        if (needsAgent(change.data.run as RunRecord)) change.maxLeases = this.settings.maxRuns;
        change.chunks = [{ lease, position: 0, data: JSON.stringify(planned) }];
        return planned;
      });
      if (header) onWritten?.();
      if (typeof header === "object") this.#start(occasion, thread, header);
      return typeof header === "object";
    });
  }

  /**
   * Takes over the thread's run if its lease has lapsed, or begins one that is due.
   * The lease `overruled` is taken even if it has not lapsed.
   */
  async revive(
    occasion: Occasion,
    userId: string,
    threadId: string,
    overruled?: string,
  ): Promise<Revival> {
    const { database, watcher } = this.services;
    const thread = await database.read(userId, threadId);
    const { lease } = thread;
    const isOwn = (): boolean => watcher.isOwn(userId, threadId, thread.lease);
    if (this.#live.has(lease) && !isOwn()) {
      await new Promise((resolve) => setTimeout(resolve, SIGN_OF_LIFE_MS));
      await database.refresh(thread);
    }
    let revival: Revival = "needless";
    const stage: Stage = async (change) => {
      const { run } = change.data;
      const isDead = (thread.isLapsed || (!!overruled && thread.lease === overruled)) && !isOwn();
      if (run ? !isDead : !isAnyRunDue(change.data, change.now)) return undefined;
      if (this.isLate(occasion)) revival = "late";
      else if (run && isOthersToRevive(occasion, thread, run)) revival = "waiting";
      else return run ? this.#stageTakeover(change, run) : beginDueRun(change) || undefined;
    };
    try {
      if (!(await this.begin(occasion, thread, stage))) return revival;
    } catch (error) {
      if (!(error instanceof TooManyRuns)) throw error;
      this.noteCrowdedOut(thread);
      return "waiting";
    }
    this.#live.get(lease)?.supersede();
    return "begun";
  }

  /** Has the thread revived as soon as a run of its user's ends here. Otherwise a sweep finds it. */
  noteCrowdedOut({ userId, id }: LoadedThread): void {
    const hasRun = [...this.#live.values()].some((run) => run.thread.userId === userId);
    if (hasRun)
      this.#crowdedOut.set(userId, (this.#crowdedOut.get(userId) ?? new Set<string>()).add(id));
  }

  /** This process has written the thread. */
  notice(thread: LoadedThread): void {
    this.#live.get(thread.lease)?.notice(thread);
  }

  async close(): Promise<void> {
    this.isClosing = true;
    await Promise.all(this.#lines.values());
    await Promise.all(
      Array.from(this.#live.values(), (run) => run.handOver(this.services.leaseMs)),
    );
  }

  async #stageTakeover(change: ThreadChange, run: RunRecord): Promise<OutputHeader> {
    const { thread } = change;
    const { reply, earlier, hasProgressed } = await recoverRun(
      this.services.database,
      thread,
      this.settings.allow.includes("cost"),
    );
    const { id: runId, requestId, messageId } = run;
    const parentId = shownId(
      thread.state.tree,
      thread.node(messageId)?.parentId ?? thread.data.head ?? "",
    );
    run.takeovers = hasProgressed ? 1 : run.takeovers + 1;
    if (hasProgressed) run.waits = undefined;
    const earlierMessages = thread.state.tree.path.filter(({ id }) => id !== messageId);
    if (reply) change.apply({ op: "progress", messages: [...earlierMessages, reply] });
    return { runId, requestId, messageId, parentId, resumed: reply, earlier };
  }

  #inLine<Value>({ userId, id }: LoadedThread, task: () => Promise<Value>): Promise<Value> {
    const key = threadKey(userId, id);
    const before = this.#lines.get(key);
    const patience = before && new Promise((resolve) => setTimeout(resolve, LINE_MS));
    const turn = Promise.race([before, patience]).then(task);
    const last: Promise<unknown> = turn
      .catch(() => {})
      .then(() => this.#lines.get(key) === last && this.#lines.delete(key));
    this.#lines.set(key, last);
    return turn;
  }

  #start(occasion: Occasion, thread: LoadedThread, header: OutputHeader): void {
    const { settings, services } = this;
    const { startedAt, isUnrequested, visit } = occasion;
    const { isForResults, waits, tries } = thread.data.run as RunRecord;
    // A run that has waited for a request has yet to get past the factory.
    const isFollowUp = !!isForResults || !!tries?.hadAgent || (!!header.earlier && !waits);
    const makePort = services.agents.makerFor(thread, header.requestId, visit, isFollowUp);
    const tasks = services.tasks.forRun({ startedAt, isUnrequested }, thread, header.requestId);
    const run = new StoredRun(thread, header, { makePort, startedAt, tasks }, settings, services);
    const { lease, userId, id } = thread;
    this.#live.set(lease, run);
    const ended = run.done.then(async (hasEnded) => {
      this.#live.delete(lease);
      tasks.close();
      const threadIds = this.#crowdedOut.get(userId) ?? new Set<string>();
      this.#crowdedOut.delete(userId);
      if (hasEnded && thread.isRunDue) threadIds.add(id);
      // What follows has the rest of this request's time, but is not its caller's.
      const following = this.#reviveEach({ startedAt, isUnrequested }, userId, [...threadIds]);
      await Promise.allSettled([following, hasEnded && this.onEnd(run, thread), run.released]);
    });
    if (!isUnrequested) return callSafely(settings.waitUntil, ended);
    // A host may refuse this outside a request, which is no fault of the app's.
    (async () => settings.waitUntil?.(ended))().catch(() => {});
  }

  /** If this fails, a sweep or a reader takes up the rest. */
  async #reviveEach(occasion: Occasion, userId: string, threadIds: string[]): Promise<void> {
    for (const [index, threadId] of threadIds.entries()) {
      if ((await this.revive(occasion, userId, threadId)) !== "waiting") continue;
      for (const other of threadIds.slice(index + 1)) this.#crowdedOut.get(userId)?.add(other);
      return;
    }
  }
}

/** Begins the run that is due, and returns whether the thread changed. */
export function beginDueRun(change: ThreadChange): boolean {
  const { thread, data } = change;
  const isForAnswers = data.isResumeDue;
  const pause = isForAnswers && data.paused.find(({ messageId }) => messageId === data.head);
  const hasChanged = change.apply({ op: "runDue", requestId: randomId() });
  if (hasChanged && isForAnswers && data.run) data.run.isForAnswers = true;
  // The factory must make the agent that asked.
  if (hasChanged && pause) change.keepRequest(requestOf(thread, pause.requestId));
  return wake(change) || beginRetry(change) || hasChanged;
}

/** Begins a turn for the results of tasks, with the agent that began the last of them. */
function wake(change: ThreadChange): boolean {
  const { run, isHandedOff, tree } = change.state;
  const isHeld = run || isHandedOff || change.data.retry;
  const tasks = isHeld ? [] : tasksToWakeFor(tree.path, change.tasks);
  if (tasks.length === 0) return false;
  change.apply({ op: "wake", requestId: randomId() });
  if (change.data.run) change.data.run.isForResults = true;
  change.keepRequest(requestOf(change.thread, tasks.at(-1)?.requestId ?? ""));
  for (const { id } of tasks) change.applyToTask({ op: "wake", id });
  return true;
}

/** A run that waits for a request is not tried again for a reader who cannot lend it one. */
function isOthersToRevive({ visit }: Occasion, thread: LoadedThread, run: RunRecord): boolean {
  if (!visit || !run.waits || !needsAgent(run)) return false;
  return !mayLend(visit.caller, requestOf(thread, run.requestId));
}

function headerOf({ data, state }: ThreadChange): OutputHeader {
  const { id: runId, requestId, messageId } = data.run as RunRecord;
  const resumed = nodeOf(state.tree, messageId);
  const parentId = shownId(state.tree, resumed?.parentId ?? headOf(state.tree));
  return { runId, requestId, messageId, parentId, resumed: resumed?.message };
}
