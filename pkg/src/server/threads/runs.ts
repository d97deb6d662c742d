// Begins a process's runs: new ones, queued ones, and those of a process that has died.

import { callSafely } from "../../shim/error.js";
import { randomId } from "../../shim/random.js";
import { withoutPending } from "../../shim/run/pending.js";
import type { OutputHeader } from "../../shim/run/thread-protocol.js";
import type { Caller } from "../caller.js";
import type { Settings } from "../options.js";
import { Refusal } from "../refusal.js";
import type { Change } from "./change.js";
import { Unavailable } from "./database.js";
import type { QueueEntry, RunRecord } from "./format.js";
import type { LeaseServices } from "./lease.js";
import { StoredRun } from "./run.js";
import { recoverRun } from "./takeover.js";
import type { Thread } from "./thread.js";

/** The header of the run that a change begins, `no-run` if it begins none, or nothing to write. */
export type Staged = OutputHeader | "no-run" | undefined;
type Plan = (change: Change) => Promise<Staged>;

export class Runs {
  isClosing = false;
  /** By lease. */
  readonly #live = new Map<string | undefined, StoredRun>();
  /** By user, the end of the line of those who are beginning a run. */
  readonly #turns = new Map<string, Promise<unknown>>();

  constructor(
    private readonly settings: Settings,
    private readonly services: LeaseServices,
    private readonly onEnd: (run: StoredRun, thread: Thread) => Promise<unknown>,
  ) {}

  /** Writes what `plan` stages and, if that is a run, starts it. A user's plans take turns. */
  begin(caller: Caller, thread: Thread, plan: Plan): Promise<boolean> {
    const { userId } = caller;
    const begin = async (): Promise<boolean> => {
      if (this.isClosing) throw new Unavailable("The server is shutting down. Try again.");
      const header = await this.services.database.update(thread, async (change) => {
        const planned = await plan(change);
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

  /** Call it inside a plan. Processes that ask at the same moment may each admit one more. */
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
      if (thread.isQueueDue) return stageQueued(change);
      const isDead = thread.isLapsed || (!!overruled && thread.lease === overruled);
      if (!isDead || watcher.isOwn(thread.lease)) return undefined;
      const { reply, earlier } = await recoverRun(database, thread);
      const run = change.record.run as RunRecord;
      const { id: runId, requestId, messageId } = run;
      const parentId = thread.node(messageId)?.parentId ?? thread.record.head ?? "";
      run.takeovers++;
      if (reply) {
        change.putMessage(reply, { parentId, requestId });
        change.record.head = messageId;
      }
      return { runId, requestId, messageId, parentId, resumed: reply, earlier };
    });
  }

  /** This process has written the thread. */
  notice(thread: Thread): void {
    this.#live.get(thread.lease)?.notice(thread);
  }

  async close(): Promise<void> {
    this.isClosing = true;
    await Promise.all(this.#turns.values());
    await Promise.all(
      Array.from(this.#live.values(), (run) => run.handOver(this.services.leaseMs)),
    );
  }

  #start(caller: Caller, thread: Thread, header: OutputHeader): void {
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

/** Stages a run that writes the reply `messageId`, which is new unless it is the head. */
export function stageRun(change: Change, requestId: string, messageId: string): OutputHeader {
  const { record } = change;
  const runId = randomId();
  record.run = { id: runId, requestId, messageId, takeovers: 0 };
  return { runId, requestId, messageId, parentId: record.head ?? "" };
}

/** Closes what waits for an answer in this message, as the user has moved on. */
export function stageCancel(change: Change, messageId: string | undefined): void {
  if (!messageId || !change.thread.node(messageId)) return;
  const before = change.thread.message(messageId);
  const [after] = withoutPending([before]);
  if (after && after !== before) change.putMessage(after);
}

function stageQueued(change: Change): OutputHeader {
  const { record, thread } = change;
  const { messageId, requestId } = record.queue.shift() as QueueEntry;
  stageCancel(change, record.head);
  change.putMessage(thread.message(messageId), { parentId: record.head ?? "" });
  record.head = messageId;
  return stageRun(change, requestId, randomId());
}
