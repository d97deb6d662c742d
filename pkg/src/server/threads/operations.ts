// Applies an operation to a stored thread, and starts or stops the run that this calls for.

import { notFound } from "../../conversation/thread/changes.js";
import type { Operation } from "../../conversation/thread/state.js";
import { messagesToName } from "../../conversation/thread/title.js";
import { MillraceError } from "../../shim/error.js";
import type { Port } from "../../shim/run/port.js";
import type { Caller } from "../caller.js";
import { titleFor } from "../extras.js";
import type { Settings } from "../options.js";
import { Refusal } from "../refusal.js";
import type { ThreadChange } from "./change.js";
import { type Database, RECORD_ONLY } from "./database.js";
import type { RequestItem } from "./format.js";
import type { LeaseServices } from "./lease.js";
import { checkSize } from "./posted.js";
import { Runs, sendNextQueued } from "./runs.js";
import type { LoadedThread } from "./thread.js";

/** A process that has not acted on a stop by then may be dead, and the stop is carried out here. */
const STOP_WAIT_MS = 600;
const MAX_QUEUED = 100;

type Name = Operation["op"];

/** These may lead to a run, and so need the whole thread. The others need one message at most. */
const NEEDS_WHOLE: Name[] = ["send", "resume", "answer", "queue", "sendQueued", "head"];
/** These add to the thread, within its limits. */
const ADDS: Name[] = ["send", "resume", "answer", "queue"];
/** These tell a reader nothing new, so it need not be authorised again. */
const TELLS_NOTHING: Name[] = ["stop", "delete"];

export interface Submission {
  /** Checked already: it is applied as it is. */
  operation: Operation;
  /** For the runs that the operation leads to. */
  request?: RequestItem;
  replyId?: string;
  /** Whether to make the thread, if there is none. */
  mayCreate?: boolean;
}

export class Operations {
  readonly runs: Runs;
  readonly #database: Database;

  constructor(
    private readonly settings: Settings,
    services: LeaseServices,
  ) {
    this.#database = services.database;
    this.runs = new Runs(settings, services, (run, thread) => this.#name(run.port, thread));
  }

  /** Reads what such an operation needs of the thread, and all that changed after `since`. */
  async read(
    { userId }: Caller,
    threadId: string,
    { op, messageId, since = RECORD_ONLY }: { op: Name; messageId?: string; since?: number },
  ): Promise<LoadedThread> {
    const thread = await this.#database.read(
      userId,
      threadId,
      NEEDS_WHOLE.includes(op) ? 0 : since,
    );
    if (messageId && thread.exists && !thread.isWhole) await this.#database.load(thread, messageId);
    return thread;
  }

  /**
   * Resolves to whether the operation changed anything, once that is stored and a run that it
   * stops has ended. `thread` is then current. One that cannot apply is a `Refusal`.
   */
  async submit(caller: Caller, thread: LoadedThread, submission: Submission): Promise<boolean> {
    const { op } = submission.operation;
    if (op === "delete" && thread.lease)
      await this.submit(caller, thread, { operation: { op: "stop" } });
    let hasChanged = false;
    const stage = async (change: ThreadChange): Promise<true | undefined> => {
      hasChanged = asRefusal(() => this.#stage(change, submission));
      const needsRoom = change.hasBegunRun && op !== "sendQueued" && op !== "head";
      if (needsRoom) await this.runs.admit(caller.userId);
      return hasChanged || undefined;
    };
    if (NEEDS_WHOLE.includes(op)) await this.runs.begin(caller, thread, stage);
    else await this.#database.update(thread, stage);

    if ((op === "stop" || op === "sendQueued") && thread.data.run?.stopping) {
      await this.#awaitEnd(caller, thread);
      if (thread.isQueueDue) await this.runs.revive(caller, thread.id);
      if (op === "sendQueued") await this.#database.refresh(thread);
    }
    return hasChanged;
  }

  #stage(change: ThreadChange, { operation, request, replyId, mayCreate }: Submission): boolean {
    const { thread, data } = change;
    const { op } = operation;
    if (thread.isDeleted || (!thread.exists && !mayCreate)) throw notFound();
    const asked =
      op === "resume" && data.paused.find((one) => one.messageId === operation.messageId);
    if (!change.apply(operation, { replyId })) return false;
    if (!TELLS_NOTHING.includes(op)) data.epoch++;
    if (request) {
      const kept = resuming(asked ? thread.request(asked.requestId) : undefined, request);
      change.keepRequest(kept);
      const { mode, model } = kept.choices;
      if (op === "send") change.apply({ op: "select", mode, model });
    }
    if (NEEDS_WHOLE.includes(op)) sendNextQueued(change);
    if (!ADDS.includes(op)) return true;
    checkSize(data, this.settings);
    if (data.queue.length > Math.max(MAX_QUEUED, thread.data.queue.length)) {
      throw new Refusal(429, "limit", `The queue is at the limit of ${MAX_QUEUED} messages.`);
    }
    return true;
  }

  /** Resolves once the run that is stopping has ended, or is known to be ending. */
  async #awaitEnd(caller: Caller, thread: LoadedThread): Promise<void> {
    const runId = thread.data.run?.id;
    const isLive = (): boolean => thread.data.run?.id === runId && !thread.isDeleted;
    for (let round = 0; round < 2 && isLive(); round++) {
      const deadline = Date.now() + STOP_WAIT_MS;
      await this.#database.refresh(thread);
      while (isLive() && !thread.isLapsed && Date.now() < deadline) {
        await new Promise((resolve) => setTimeout(resolve, 25));
        await this.#database.refresh(thread);
      }
      // A run that has ended is only waiting for `onFinish`.
      const isSilent = isLive() && (thread.isLapsed || !thread.data.run?.ended);
      if (!isSilent || round > 0) return;
      await this.runs.revive(caller, thread.id, thread.lease);
    }
  }

  /** Has a model name a thread whose first reply has just been written. */
  async #name(port: Port | undefined, written: LoadedThread): Promise<void> {
    const { namedBy, last } = written.data;
    if (!this.settings.titles || namedBy || last?.status !== "complete") return;
    const messages = messagesToName(written.state.tree.path);
    const title = messages && (await titleFor(messages, port, this.settings));
    if (!title) return;
    const thread = await this.#database.read(written.userId, written.id, RECORD_ONLY);
    await this.#database.update(
      thread,
      (change) =>
        (thread.exists && change.apply({ op: "rename", title, by: "model" })) || undefined,
    );
  }
}

/** The factory must make the agent that asked, whichever device answers. */
function resuming(asked: RequestItem | undefined, request: RequestItem): RequestItem {
  if (!asked) return request;
  const { model = asked.choices.model, mode = asked.choices.mode } = request.choices;
  return { ...asked, choices: { ...request.choices, model, mode } };
}

function asRefusal<Value>(use: () => Value): Value {
  try {
    return use();
  } catch (error) {
    if (!(error instanceof MillraceError)) throw error;
    const { status, code, message } = error;
    throw status ? new Refusal(status, code, message) : new Refusal(400, "bad_request", message);
  }
}
