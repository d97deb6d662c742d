import { apply } from "../../conversation/thread/apply.js";
import { isPaused, queuedIn, waitsForAnswer } from "../../conversation/thread/queue.js";
import type { Operation, ThreadState } from "../../conversation/thread/state.js";
import { titleOf } from "../../conversation/thread/title.js";
import { headOf, nodeOf } from "../../conversation/thread/tree.js";
import { randomId } from "../../shim/random.js";
import type { OutputChunk, ThreadWrite } from "../store/types.js";
import { emptyData, type MessageItem, type RequestItem, type ThreadData } from "./format.js";
import { StagedItems } from "./items.js";
import { dropUnneededRequests, keepRequest, listOldRequests } from "./requests.js";
import type { LoadedThread } from "./thread.js";

export interface ApplyOptions {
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
  chunks: OutputChunk[] = [];
  /** An operation has begun a run, which `data.run` describes. */
  hasBegunRun = false;
  readonly #items: StagedItems;

  constructor(
    readonly thread: LoadedThread,
    /** By the store's clock. */
    private readonly now: number,
  ) {
    this.state = thread.state;
    this.data = JSON.parse(JSON.stringify(thread.data)) as ThreadData;
    this.data.instance ??= randomId();
    this.updatedAt = thread.revision === 0 ? now : thread.updatedAt;
    this.lease = thread.lease;
    this.#items = new StagedItems(thread, this.data);
    if (!this.data.requests && thread.isWhole) listOldRequests(this.data, thread);
  }

  /** Returns whether the operation changed anything. It throws what `apply` throws. */
  apply(operation: Operation, options: ApplyOptions = {}): boolean {
    const { thread: state, changed } = apply(this.state, operation);
    if (state === this.state) return false;
    if (state.run && !this.state.run) this.#beginRun(state, operation, options.replyId);
    this.fill(state, changed, options.hidden);
    return true;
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
    Object.assign(data, { namedBy, heldBy, failure, retryId, applied }, selection);
    data.run = run && data.run && { ...data.run, ...run, requestId: data.run.requestId };
    data.queue = state.queue.map(({ message, requestId = message.id, steer }) => {
      return { messageId: message.id, requestId, ...(steer && { steer }) };
    });
    if (namedBy || this.thread.isWhole) data.title = titleOf(state);
    if (!this.thread.isWhole) return;
    data.head = headOf(tree) || undefined;
    data.isPaused = isPaused(state) || undefined;
  }

  /** Stores the request for each run and queued message that has none yet. */
  keepRequest(request: RequestItem): void {
    keepRequest(this.data, this.#items, request);
  }

  toWrite(): ThreadWrite {
    dropUnneededRequests(this.data, this.#items);
    const { thread, updatedAt, lease, leaseMs, chunks } = this;
    const row = { id: thread.id, revision: thread.revision + 1, updatedAt, lease };
    return {
      thread: { ...row, deleted: !!this.state.isDeleted, data: JSON.stringify(this.data) },
      items: this.#items.rows,
      chunks,
      leaseMs,
    };
  }

  /** The store has taken `write`. */
  confirm({ thread: row }: ThreadWrite): void {
    // Which version was last visible is not stored, so no process may go by it.
    const state = { ...this.state, tree: { ...this.state.tree, chosen: new Map() } };
    this.thread.take(row, this.data, this.#items.loadedAt(row.revision), state);
  }

  #beginRun({ run, tree }: ThreadState, { op }: Operation, replyId = randomId()): void {
    const last = tree.path.at(-1);
    const messageId = op === "resume" && last?.role === "assistant" ? last.id : replyId;
    const requestId = run?.requestId ?? randomId();
    this.data.run = { id: randomId(), requestId, messageId, takeovers: 0 };
    this.hasBegunRun = true;
  }

  #stageMessage(id: string, hidden: ApplyOptions["hidden"]): void {
    const { data, state } = this;
    const items = this.#items;
    const node = nodeOf(state.tree, id);
    const message = node?.message ?? queuedIn(state, id)?.message;
    const pause = data.paused.find(({ messageId }) => messageId === id);
    data.paused = data.paused.filter((other) => other !== pause);
    if (!message) return items.removeMessage(id);
    const requestId = data.run?.messageId === id ? data.run.requestId : pause?.requestId;
    if (requestId && waitsForAnswer(message)) data.paused.push({ messageId: id, requestId });

    const before = items.message(id);
    // An earlier version of a reply hides what the reply hid.
    const source =
      before ?? (message.role === "assistant" ? items.message(headOf(state.tree)) : undefined);
    const errors = hidden?.has(id) ? hidden.get(id) : source?.errors;
    items.putMessage(message, { parentId: node?.parentId, order: node?.order ?? 0, errors });
    const isNew = !before || (node && before.parentId === undefined);
    if (isNew) this.updatedAt = Math.max(this.now, this.updatedAt);
  }
}
