// Begins a process's runs: new ones, queued ones, and those of a process that has died.

import { callSafely } from "../../shim/error.js";
import { randomId } from "../../shim/random.js";
import { isQueueDue } from "../../conversation/thread/queue.js";
import { headOf, nodeOf } from "../../conversation/thread/tree.js";
import type { OutputHeader } from "../../conversation/thread/protocol.js";
import type { Caller } from "../caller.js";
import type { Settings } from "../options.js";
import { Refusal } from "../refusal.js";
import type { ThreadChange } from "./change.js";
import { Unavailable } from "./database.js";
import type { RunRecord } from "./format.js";
import type { LeaseServices } from "./lease.js";
import { StoredRun } from "./run.js";
import { recoverRun } from "./takeover.js";
import type { LoadedThread } from "./thread.js";

/** Stages a change. It gives `undefined` to write nothing, and a header if it takes over a run. */
type Stage = (change: ThreadChange) => Promise<OutputHeader | true | undefined>;

export class Runs {
  isClosing = false;
  /** By lease. */
  readonly #live = new Map<string | undefined, StoredRun>();
  /** By user, the end of the line of those who are beginning a run. */
  readonly #turns = new Map<string, Promise<unknown>>();

  constructor(
    private readonly settings: Settings,
    private readonly services: LeaseServices,
    private readonly onEnd: (run: StoredRun, thread: LoadedThread) => Promise<unknown>,
  ) {}

  /** Writes what is staged and, if that begins a run, starts it. A user's calls take turns. */
  begin(caller: Caller, thread: LoadedThread, stage: Stage): Promise<boolean> {
    const { userId } = caller;
    const begin = async (): Promise<boolean> => {
      if (this.isClosing) throw new Unavailable("The server is shutting down. Try again.");
      const header = await this.services.database.update(thread, async (change) => {
        const staged = await stage(change);
        const planned = staged && change.hasBegunRun ? headerOf(change) : staged;
        if (typeof planned !== "object") return planned;
        const lease = (change.lease = randomId());
        change.leaseMs = this.services.leaseMs;
        change.chunks = [{ lease, position: 0, data: JSON.stringify(planned) }];
        return planned;
      });
      if (typeof header === "object") this.#start(caller, thread, header);
      return typeof header === "object";
    };
    const turn = (this.#turns.get(userId) ?? Promise.resolve()).then(begin);
    const last: Promise<unknown> = turn
      .catch(() => {})
      .then(() => this.#turns.get(userId) === last && this.#turns.delete(userId));
    this.#turns.set(userId, last);
    return turn;
  }

  /** Call it while staging. Processes that ask at the same moment may each admit one more. */
  async admit(userId: string): Promise<void> {
    const { maxRuns } = this.settings;
    if ((await this.services.database.call((store) => store.countLeases(userId))) < maxRuns) return;
    const message = `The user is at the limit of ${maxRuns} replies at once.`;
    throw new Refusal(429, "limit", message, { "retry-after": "1" });
  }

  /**
   * Takes over the thread's run if its lease has lapsed, or sends a queued message that is due.
   * The lease `overruled` is taken even if it has not lapsed.
   */
  async revive(caller: Caller, threadId: string, overruled?: string): Promise<void> {
    const { database, watcher } = this.services;
    const thread = await database.read(caller.userId, threadId);
    await this.begin(caller, thread, async (change) => {
      if (thread.isQueueDue) return sendNextQueued(change) || undefined;
      const isDead = thread.isLapsed || (!!overruled && thread.lease === overruled);
      if (!isDead || watcher.isOwn(thread.userId, thread.id, thread.lease)) return undefined;
      const { reply, earlier } = await recoverRun(database, thread);
      const run = change.data.run as RunRecord;
      const { id: runId, requestId, messageId } = run;
      const parentId = thread.node(messageId)?.parentId ?? thread.data.head ?? "";
      run.takeovers++;
      const earlierMessages = thread.state.tree.path.filter(({ id }) => id !== messageId);
      if (reply) change.apply({ op: "progress", messages: [...earlierMessages, reply] });
      return { runId, requestId, messageId, parentId, resumed: reply, earlier };
    });
  }

  /** This process has written the thread. */
  notice(thread: LoadedThread): void {
    this.#live.get(thread.lease)?.notice(thread);
  }

  async close(): Promise<void> {
    this.isClosing = true;
    await Promise.all(this.#turns.values());
    await Promise.all(
      Array.from(this.#live.values(), (run) => run.handOver(this.services.leaseMs)),
    );
  }

  #start(caller: Caller, thread: LoadedThread, header: OutputHeader): void {
    const run = new StoredRun(thread, header, caller, this.settings, this.services);
    const { lease } = thread;
    this.#live.set(lease, run);
    const ended = run.done.then(async (hasEnded) => {
      this.#live.delete(lease);
      if (!hasEnded) return;
      // If this fails, the next reader of the thread sends the message.
      const next = thread.isQueueDue && this.revive(caller, thread.id);
      await Promise.allSettled([next, this.onEnd(run, thread)]);
    });
    callSafely(this.settings.waitUntil, ended);
  }
}

/** Begins the run of the first queued message if that is due, and returns whether it was. */
export function sendNextQueued(change: ThreadChange): boolean {
  const { queue, tree } = change.state;
  if (!isQueueDue(change.state)) return false;
  const add = queue.slice(0, 1).map(({ message }) => message);
  return change.apply({ op: "send", parentId: headOf(tree), add, skipsQueue: true });
}

function headerOf({ data, state }: ThreadChange): OutputHeader {
  const { id: runId, requestId, messageId } = data.run as RunRecord;
  const resumed = nodeOf(state.tree, messageId);
  const parentId = resumed?.parentId ?? headOf(state.tree);
  return { runId, requestId, messageId, parentId, resumed: resumed?.message };
}
