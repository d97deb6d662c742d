// Applies an operation to a stored thread, and starts or stops the run that this calls for.

import { isHidden, type SharedOperation } from "../../conversation/thread/actors.js";
import { notFound } from "../../conversation/thread/changes.js";
import { messagesToName } from "../../conversation/thread/title.js";
import { MillraceError } from "../../shim/error.js";
import type { Author } from "../../shim/message.js";
import type { GoalChoice, Port } from "../../shim/run/port.js";
import { titleFor } from "../extras.js";
import { Masker } from "../mask.js";
import { errorListener, type Settings } from "../options.js";
import { Refusal } from "../refusal.js";
import type { Agents, Occasion } from "./agents.js";
import type { ThreadChange } from "./change.js";
import { type Database, RECORD_ONLY, TooManyRuns } from "./database.js";
import { messageKey, type RequestItem } from "./format.js";
import { throughHidden } from "./hidden.js";
import type { LeaseServices } from "./lease.js";
import { checkSize } from "./posted.js";
import { endRest, takeHiddenAlong } from "./retries.js";
import { beginDueRun, Runs } from "./runs.js";
import { type AnyOperation, stageForTask } from "./task-requests.js";
import { Tasks } from "./tasks.js";
import type { LoadedThread } from "./thread.js";

/** A process that has not acted on a stop by then may be dead, and the stop is carried out here. */
const STOP_WAIT_MS = 600;
const MAX_QUEUED = 100;

type Name = AnyOperation["op"];

const OF_TASKS: Name[] = ["task", "answerTask", "cancelTask"];

/** These may lead to a run, and so need the whole thread. The others need one message at most. */
const NEEDS_WHOLE: Name[] = [
  "send",
  "resume",
  "answer",
  "queue",
  "sendQueued",
  "head",
  "deliver",
  "append",
  "respond",
  "autoReply",
  "cancelReminder",
  "remind",
  ...OF_TASKS,
];
/** These add to the thread, within its limits. */
const ADDS: Name[] = ["send", "resume", "answer", "queue", "deliver", "append", "respond"];
/** These are refused if their run cannot begin. After the others it waits for room. */
const WANTS_RUN: Name[] = ["send", "resume", "queue"];
/** These tell a reader nothing new, so it need not be authorised again. */
const TELLS_NOTHING: Name[] = ["stop", "delete", "cancelReminder", "task"];

export interface Submission {
  /** Checked already: it is applied as it is. */
  operation: AnyOperation;
  author?: Author;
  /** For a task's errors. It knows which of them its run has said are public. */
  masker?: Masker;
  /** The id of a message that the thread must never have had. If it has, nothing is done. */
  unlessSeen?: string;
  /** For the runs that the operation leads to. */
  request?: RequestItem;
  replyId?: string;
  /** What a page had set before the thread existed. */
  firstGoal?: GoalChoice;
  /** Whether to make the thread, if there is none. */
  mayCreate?: boolean;
}

export class Operations {
  readonly runs: Runs;
  readonly tasks: Tasks;
  readonly #database: Database;
  readonly #agents: Agents;

  constructor(
    private readonly settings: Settings,
    services: LeaseServices & { agents: Agents },
  ) {
    this.#agents = services.agents;
    this.#database = services.database;
    this.tasks = new Tasks(settings, services, {
      isLate: (occasion) => this.runs.isLate(occasion),
      submit: (occasion, thread, operation, masker) =>
        this.submit(occasion, thread, { operation: { op: "task", operation }, masker }),
    });
    this.runs = new Runs(settings, { ...services, tasks: this.tasks }, (run, thread) =>
      this.#name(run.port, thread),
    );
  }

  /** Reads what such an operation needs of the thread, and all that changed after `since`. */
  async read(
    userId: string,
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
  async submit(occasion: Occasion, thread: LoadedThread, submission: Submission): Promise<boolean> {
    const { runs } = this;
    const { op } = submission.operation;
    if (op === "delete" && thread.lease)
      await this.submit(occasion, thread, { operation: { op: "stop" } });
    let hasChanged = false;
    let ownIds: string[] = [];
    let mayBegin = NEEDS_WHOLE.includes(op) && (WANTS_RUN.includes(op) || !runs.isLate(occasion));
    const stage = async (change: ThreadChange): Promise<true | undefined> => {
      const kept = asRefusal(() => this.#stage(change, submission));
      hasChanged = kept !== undefined;
      ownIds = kept ?? [];
      if (hasChanged && mayBegin) beginDueRun(change);
      return hasChanged || undefined;
    };
    const holdRequest = (): void => {
      for (const id of ownIds) if (occasion.visit) this.#agents.hold(thread, id, occasion.visit);
    };
    try {
      if (NEEDS_WHOLE.includes(op)) await runs.begin(occasion, thread, stage, holdRequest);
      else await this.#database.update(thread, stage);
    } catch (error) {
      if (!(error instanceof TooManyRuns) || WANTS_RUN.includes(op)) throw error;
      mayBegin = false;
      await runs.begin(occasion, thread, stage, holdRequest);
      runs.noteCrowdedOut(thread);
    }

    if ((op === "stop" || op === "sendQueued") && thread.data.run?.stopping) {
      await this.#awaitEnd(occasion, thread);
      if (thread.isRunDue) await runs.revive(occasion, thread.userId, thread.id);
      if (op === "sendQueued") await this.#database.refresh(thread);
    }
    if (hasChanged && op !== "task" && thread.isWhole) this.tasks.attend(occasion, thread);
    return hasChanged;
  }

  /** Gives the ids of the runs that are this caller's, or `undefined` if nothing changes. */
  #stage(change: ThreadChange, submission: Submission): string[] | undefined {
    const { thread, data } = change;
    const { request, replyId, mayCreate, author, unlessSeen } = submission;
    const { op } = submission.operation;
    if (thread.isDeleted) throw notFound("The thread has been deleted.");
    if (!thread.exists && !mayCreate) throw notFound();
    if (unlessSeen && thread.items.has(messageKey(unlessSeen))) return undefined;
    if (op === "respond" || OF_TASKS.includes(op)) {
      const isTaken = stageForTask(
        change,
        submission.operation,
        author,
        submission.masker ?? this.#maskerFor(thread),
      );
      if (isTaken && !TELLS_NOTHING.includes(op)) data.epoch++;
      if (isTaken !== undefined) return isTaken ? [] : undefined;
    }
    const given = submission.operation as SharedOperation;
    if (given.op === "head" || (given.op === "send" && given.branch)) takeHiddenAlong(change);
    const othersCount = change.keptIds.length;
    const operation = throughHidden(given, change.state.tree);
    const asked =
      operation.op === "resume" && data.paused.find((one) => one.messageId === operation.messageId);
    if (!change.apply(operation, { replyId, actor: { author } })) {
      // A turn that its factory refused has left no reply to go on with, so Retry ends its rest.
      return op === "resume" && endRest(change) ? [] : undefined;
    }
    if (!TELLS_NOTHING.includes(op)) data.epoch++;
    const kept = request && resuming(asked ? thread.request(asked.requestId) : undefined, request);
    if (kept) {
      change.keepRequest(kept);
      const { mode, model } = kept.choices;
      const goal = thread.exists ? undefined : submission.firstGoal;
      if (op === "send") change.apply({ op: "select", mode, model, goal });
    }
    if (ADDS.includes(op)) this.#checkLimits(change);
    return kept?.caller === request?.caller ? change.keptIds.slice(othersCount) : [];
  }

  #maskerFor({ userId, id: threadId }: LoadedThread): Masker {
    return new Masker(errorListener(this.settings, { userId, threadId }), this.settings.allow);
  }

  #checkLimits({ thread, data }: ThreadChange): void {
    checkSize(data, this.settings);
    if (data.queue.length > Math.max(MAX_QUEUED, thread.data.queue.length)) {
      throw new Refusal(429, "limit", `The queue is at the limit of ${MAX_QUEUED} messages.`);
    }
  }

  /** Resolves once the run that is stopping has ended, or is known to be ending. */
  async #awaitEnd(occasion: Occasion, thread: LoadedThread): Promise<void> {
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
      await this.runs.revive(occasion, thread.userId, thread.id, thread.lease);
    }
  }

  /** Has a model name a thread whose first reply has just been written. */
  async #name(port: Port | undefined, written: LoadedThread): Promise<void> {
    const { namedBy, last } = written.data;
    if (!this.settings.titles || namedBy || last?.status !== "complete") return;
    const messages = messagesToName(written.state.tree.path.filter((one) => !isHidden(one)));
    const whose = { userId: written.userId, threadId: written.id };
    const title = messages && (await titleFor(messages, port, this.settings, whose));
    if (!title) return;
    const thread = await this.#database.read(written.userId, written.id, RECORD_ONLY);
    await this.#database.update(
      thread,
      (change) =>
        (thread.exists && change.apply({ op: "rename", title, by: "model" })) || undefined,
    );
  }
}

/** The factory must make the agent that asked, whoever answers. Its own caller brings a fresh `context`. */
function resuming(asked: RequestItem | undefined, request: RequestItem): RequestItem {
  if (!asked) return request;
  const { model = asked.choices.model, mode = asked.choices.mode } = request.choices;
  const isSameCaller = !asked.isFromServer && asked.author?.id === request.author?.id;
  const { sealed, body } = asked;
  return {
    ...(isSameCaller ? request : asked),
    sealed,
    body,
    choices: { ...request.choices, model, mode },
  };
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
