import {
  type Actor,
  applyShared,
  isHidden,
  type SharedOperation,
} from "../../conversation/thread/actors.js";
import { applyToTask, type TaskOperation, withTask } from "../../conversation/tasks/apply.js";
import { isPaused, queuedIn, waitsForAnswer } from "../../conversation/thread/queue.js";
import type { ThreadState } from "../../conversation/thread/state.js";
import { firstWordsOf } from "../../conversation/thread/title.js";
import { headOf, nodeOf } from "../../conversation/thread/tree.js";
import type { Pending } from "../../../generated/types.js";
import { pendingOf } from "../../shim/run/pending.js";
import { randomId } from "../../shim/random.js";
import type { TaskRecord } from "../../shim/run/task.js";
import type { Masker } from "../mask.js";
import type { OutputChunk, ThreadWrite } from "../store/types.js";
import {
  emptyData,
  isRetryWanted,
  isRunDue,
  type MessageItem,
  type RequestItem,
  type TaskItem,
  taskKey,
  type ThreadData,
  writeItem,
} from "./format.js";
import { shownId } from "./hidden.js";
import { StagedItems } from "./items.js";
import { dropUnneededRequests, keepRequest, listOldRequests } from "./requests.js";
import { summaryOf, taskItemOf } from "./task-items.js";
import { type LoadedThread, wholeMessages } from "./thread.js";
import { StagedWords } from "./words.js";

export interface ApplyOptions {
  /** Who asks for the operation, unless a run reports it. */
  actor?: Pick<Actor, "author">;
  /** The id of the reply, if the operation begins a run that writes a new one. */
  replyId?: string;
  /** By message, what is kept from pages. A message that is not named keeps what it has. */
  hidden?: ReadonlyMap<string, MessageItem["errors"]>;
}

/** One write to a thread, made of operations. The thread changes only once the store has taken it. */
export class ThreadChange {
  /** The thread after the operations so far. */
  state: ThreadState;
  data: ThreadData;
  updatedAt: number;
  lease: string | undefined;
  leaseMs: number | undefined;
  maxLeases: number | undefined;
  restMs: number | undefined;
  chunks: OutputChunk[] = [];
  /** The ids under which `keepRequest` has stored its request. */
  readonly keptIds: string[] = [];
  /** An operation has begun a run, which `data.run` describes. */
  hasBegunRun = false;
  #tasks: readonly TaskRecord[] | undefined;
  readonly #items: StagedItems;
  readonly #words = new StagedWords();

  constructor(
    readonly thread: LoadedThread,
    /** By the store's clock. */
    readonly now: number,
  ) {
    this.state = thread.state;
    this.data = JSON.parse(JSON.stringify(thread.data)) as ThreadData;
    this.data.instance ??= randomId();
    if (thread.revision === 0) this.data.isIndexed = true;
    this.updatedAt = thread.revision === 0 ? now : thread.updatedAt;
    this.lease = thread.lease;
    this.#items = new StagedItems(thread, this.data);
    if (!this.data.requests && thread.isWhole) listOldRequests(this.data, thread);
  }

  /** Returns whether the operation changed anything. It throws what `applyShared` throws. */
  apply(operation: SharedOperation, options: ApplyOptions = {}): boolean {
    const actor = options.actor && {
      author: options.actor.author,
      ownerId: this.thread.userId,
      now: this.now,
    };
    const { thread: state, changed } = applyShared(this.state, operation, actor);
    if (state === this.state) return false;
    if (state.run && !this.state.run) this.#beginRun(state, operation, options.replyId);
    this.fill(state, changed, options.hidden);
    return true;
  }

  /** After the operations so far. The thread must be whole. */
  get tasks(): readonly TaskRecord[] {
    return (this.#tasks ??= this.thread.tasks);
  }

  /** Returns whether the operation changed anything. It throws what `applyToTask` throws. */
  applyToTask(operation: TaskOperation, masker?: Masker): boolean {
    const task = applyToTask(this.tasks, operation);
    if (!task) return false;
    const before = this.#items.task(task.id);
    const item = masker ? taskItemOf(task, before, masker) : { ...(before as TaskItem), task };
    this.#items.put(taskKey(task.id), item, writeItem(taskKey(task.id), item));
    this.#tasks = withTask(this.tasks, task);
    this.#summarize();
    return true;
  }

  /** Stages the words of a whole thread that was stored before there was a search. */
  index(): void {
    const { tree, queue, namedBy, title } = this.state;
    this.data.isIndexed = true;
    for (const { message } of [...tree.nodes.values(), ...queue]) this.#words.putMessage(message);
    if (namedBy) this.#words.putTitle(title);
  }

  /** Stages a state, of which these messages are not stored as they are. */
  fill(state: ThreadState, changed: Iterable<string>, hidden?: ApplyOptions["hidden"]): void {
    this.state = state;
    if (state.isDeleted) {
      // Only the thread's id is left, so that no page that has it open brings it back.
      this.data = emptyData();
      this.lease = undefined;
      return;
    }
    for (const id of changed) this.#stageMessage(id, hidden);
    const { data } = this;
    const { namedBy, heldBy, failure, retryId, applied, selection, run, tree } = state;
    const { isHandedOff, isResumeDue } = state;
    Object.assign(
      data,
      { namedBy, heldBy, failure, retryId, applied, isHandedOff, isResumeDue },
      selection,
    );
    data.run = run && data.run && { ...data.run, ...run, requestId: data.run.requestId };
    data.queue = state.queue.map(({ message, requestId = message.id, steer, isProtected }) => {
      return { messageId: message.id, requestId, ...(steer && { steer }), isProtected };
    });
    data.reminders = state.reminders?.map(({ message, requestId, at }) => ({
      messageId: message.id,
      requestId,
      at,
    }));
    if (namedBy) {
      if (state.title !== data.title || !this.thread.data.namedBy)
        this.#words.putTitle(state.title);
      data.title = state.title;
    }
    if (!this.thread.isWhole) return;
    const first = tree.path.find((message) => message.role === "user" && !isHidden(message));
    if (!namedBy) data.title = first && firstWordsOf([first]);
    const last = tree.path.at(-1);
    data.head = last?.id;
    data.shownHead = isHidden(last) ? shownId(tree, headOf(tree)) : undefined;
    if (retryId && shownId(tree, retryId) !== retryId) data.retryId = undefined;
    data.isPaused = isPaused(state) || undefined;
    if (!isRetryWanted(data)) data.retry = undefined;
    this.#summarize();
  }

  /** Stores the request for each run, queued message and reminder that has none yet. */
  keepRequest(request: RequestItem): void {
    this.keptIds.push(...keepRequest(this.data, this.#items, request));
  }

  toWrite(): ThreadWrite {
    dropUnneededRequests(this.data, this.#items);
    const { failure, retry } = this.data;
    // A page is told of a retry for only as long as one is planned.
    this.data.failure = failure && { ...failure, retryAt: retry?.tries.rest.until };
    const { thread, data, updatedAt, lease, leaseMs, maxLeases, restMs, chunks } = this;
    const row = { id: thread.id, revision: thread.revision + 1, updatedAt, lease };
    return {
      thread: { ...row, deleted: !!this.state.isDeleted, data: JSON.stringify(this.data) },
      items: this.#items.rows,
      chunks,
      leaseMs,
      maxLeases,
      restMs,
      dueAt: dueAtOf(data),
      approvers: data.approvers,
      words: data.isIndexed ? this.#words.lists : undefined,
    };
  }

  /** The store has taken `write`. */
  confirm({ thread: row }: ThreadWrite): void {
    // Which version was last visible is not stored, so no process may go by it.
    const state = { ...this.state, tree: { ...this.state.tree, chosen: new Map() } };
    this.thread.take(row, this.data, this.#items.loadedAt(row.revision), state);
  }

  /** Notes what the messages and the tasks wait for. */
  #summarize(): void {
    const { data, tasks } = this;
    const { run, tree } = this.state;
    if (tasks.length > 0) data.tasks = summaryOf(tasks, tree.path);
    const own = run ? [] : pendingOf(tree.path.at(-1)).map(approverOf);
    const approvers = [...new Set([...own, ...(data.tasks?.approvers ?? [])])];
    data.approvers = approvers.length > 0 ? approvers : undefined;
  }

  #beginRun({ run, tree }: ThreadState, { op }: SharedOperation, replyId = randomId()): void {
    const last = tree.path.at(-1);
    const isResumed = op === "resume" || op === "runDue";
    const messageId = isResumed && last?.role === "assistant" ? last.id : replyId;
    const requestId = run?.requestId ?? randomId();
    this.data.run = { id: randomId(), requestId, messageId, takeovers: 0 };
    if (this.data.retry) this.data.run.replacesRetry = true;
    this.hasBegunRun = true;
  }

  #stageMessage(id: string, hidden: ApplyOptions["hidden"]): void {
    const { data, state } = this;
    const items = this.#items;
    const node = nodeOf(state.tree, id);
    const reminder = state.reminders?.find(({ message }) => message.id === id);
    const message = (node ?? queuedIn(state, id) ?? reminder)?.message;
    const pause = data.paused.find(({ messageId }) => messageId === id);
    data.paused = data.paused.filter((other) => other !== pause);
    if (!message) {
      this.#words.removeMessage(id);
      return items.removeMessage(id);
    }
    const requestId = data.run?.messageId === id ? data.run.requestId : pause?.requestId;
    if (requestId && waitsForAnswer(message)) data.paused.push({ messageId: id, requestId });

    const before = items.message(id);
    // An earlier version of a reply hides what the reply hid.
    const source =
      before ?? (message.role === "assistant" ? items.message(headOf(state.tree)) : undefined);
    const errors = hidden?.has(id) ? hidden.get(id) : source?.errors;
    const isWithheld = !!reminder || isHidden(message) || undefined;
    const parentId = node?.parentId;
    const shownParent = parentId && shownId(state.tree, parentId);
    // A copy that is not whole has no parents to go by.
    const knownParent = this.thread.isWhole ? undefined : before?.shownParentId;
    const shownParentId = shownParent === parentId ? knownParent : shownParent;
    const earlier = before?.isWithheld ? undefined : before && wholeMessages.get(before);
    items.putMessage(message, {
      parentId,
      order: node?.order ?? 0,
      errors,
      isWithheld,
      shownParentId,
    });
    if (reminder) return;
    const hasSameText = earlier?.parts === message.parts && earlier.status === message.status;
    if (!hasSameText) this.#words.putMessage(message);
    const isNew =
      !before || before.isWithheld !== isWithheld || (node && before.parentId === undefined);
    if (isNew) this.updatedAt = Math.max(this.now, this.updatedAt);
  }
}

/** When the thread next needs a process, besides for a lease that lapses. */
export function dueAtOf(data: ThreadData): number | undefined {
  return isRunDue(data) ? 0 : alarmOf(data);
}

/** The next time of a reminder, a task or a retry. */
export function alarmOf({ reminders, tasks, retry }: ThreadData): number | undefined {
  const times = [reminders?.[0]?.at, tasks?.dueAt, retry?.tries.rest.until];
  const at = Math.min(...times.map((time) => time ?? Infinity));
  return at < Infinity ? at : undefined;
}

/** The role that must answer a call, or `""` for the thread's owner. */
export function approverOf(call: Pending): string {
  return call.approver ?? "";
}
