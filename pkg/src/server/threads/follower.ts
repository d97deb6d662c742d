// One reader's response. It asks for more only when the last was read, so a slow reader holds no
// memory and no run back: it catches up from the store.

import { pacer } from "../../shim/run/pace.js";
import { jsonPieces } from "../../shim/run/paced-json.js";
import type { Cursor, ThreadUpdate } from "../../shim/run/thread-protocol.js";
import { HEARTBEAT, HEARTBEAT_MS, SSE_HEADERS } from "../stream.js";
import type { Database } from "./database.js";
import type { Thread } from "./thread.js";
import { POLL_LIMIT, type Position, type Watcher } from "./watcher.js";

/** An idle stream ends after this long, so that its reader is authorised again. */
const MAX_IDLE_MS = 300_000;

const encoder = new TextEncoder();

export interface Following {
  thread: Thread;
  /** What the reader is told first. */
  update: ThreadUpdate;
  /** Where its output begins. By default, at the start of the live run. */
  cursor?: Cursor;
  /** Stay open on an idle thread, until a run has come and gone. */
  wait?: boolean;
  /** Takes over a dead run, or sends a message that is due, with this reader's credentials. */
  revive(): Promise<unknown>;
}

export class Follower {
  readonly response: Response;
  readonly #position: Position;
  readonly #openedAt = Date.now();
  #controller!: ReadableStreamDefaultController<Uint8Array>;
  #opened!: Promise<void>;
  #isQueueDue: boolean;
  /** Under which the thread's latest run ended. */
  #lastLease: string | undefined;
  #isWaiting: boolean;
  #isUrgent = true;
  #isClosed = false;
  #cancelWait: (() => void) | undefined;
  readonly #revive: Following["revive"];
  readonly #heartbeat = setInterval(() => this.#cancelWait?.(), HEARTBEAT_MS);

  constructor(
    { thread, update, cursor, wait = false, revive }: Following,
    private readonly services: { database: Database; watcher: Watcher },
    private readonly onClose: () => void,
  ) {
    const { userId, id: threadId, lease } = thread;
    cursor ??= lease ? { lease, position: 0 } : undefined;
    this.#position = { userId, threadId, revision: update.revision, cursor };
    [this.#isQueueDue, this.#isWaiting, this.#revive] = [thread.isQueueDue, wait, revive];
    this.#lastLease = thread.record.last?.lease;
    const source: UnderlyingDefaultSource<Uint8Array> = {
      start: (controller) => {
        this.#controller = controller;
        return (this.#opened = this.#sendThread(update).then((rest) => this.#send(rest)));
      },
      pull: () => this.#pull(),
      cancel: () => this.#stop(),
    };
    this.response = new Response(new ReadableStream(source), { headers: SSE_HEADERS });
  }

  /** Ends the response. A page that has not seen its run end connects again. */
  close(): void {
    void this.#opened.then(() => {
      if (this.#isClosed) return;
      this.#stop();
      this.#controller.close();
    });
  }

  async #pull(): Promise<void> {
    let records: string | undefined = "";
    while (records === "" && !this.#isClosed) {
      // The reader connects again, and is then told what is wrong.
      records = await this.#next().catch(() => undefined);
    }
    if (records === undefined) this.close();
    else this.#send(records);
  }

  #send(text: string): void {
    if (!this.#isClosed) this.#controller.enqueue(encoder.encode(text));
  }

  /** Sends a large update piece by piece. Gives the end of its record, which is yet to be sent. */
  async #sendThread(update: ThreadUpdate): Promise<string> {
    const pace = pacer();
    const [first, ...others] = await jsonPieces(update, pace);
    let unsent = `event: thread\ndata: ${first}`;
    for (const piece of others) {
      this.#send(unsent);
      unsent = piece;
      await pace();
    }
    return `${unsent}\n\n`;
  }

  /** `undefined` when there is nothing more to follow. */
  async #next(): Promise<string | undefined> {
    const position = this.#position;
    const { cursor } = position;
    if (!cursor && this.#isQueueDue) {
      await this.#revive();
      this.#isUrgent = true;
    } else if (!cursor && (!this.#isWaiting || Date.now() - this.#openedAt > MAX_IDLE_MS)) {
      return undefined;
    }
    const wait = this.services.watcher.next(position, this.#isUrgent);
    this.#cancelWait = wait.cancel;
    const news = await wait.news;
    // A process that cannot reach the store lets its readers go, as another may be able to.
    if (!news) return this.services.database.isDown ? undefined : HEARTBEAT;

    // The thread comes first, so that a page has the final messages when it hears a run end.
    let records = "";
    if (news.revision > position.revision) {
      const { userId, threadId, revision } = position;
      const thread = news.thread ?? (await this.services.database.read(userId, threadId, revision));
      const update = thread.updateSince(revision);
      [position.revision, this.#isQueueDue] = [thread.revision, thread.isQueueDue];
      this.#lastLease = thread.record.last?.lease;
      records = await this.#sendThread(update);
    }
    for (const data of news.output) {
      records += outputRecord(cursor as Cursor, data);
      (cursor as Cursor).position++;
    }
    const hasMore = news.output.length >= POLL_LIMIT;
    const hasMoved = news.lease !== cursor?.lease && !hasMore;
    if (hasMoved) {
      // While the reader was away, another process may have taken the run and finished it.
      const missed = cursor && this.#lastLease !== cursor.lease ? this.#lastLease : undefined;
      const lease = news.lease ?? missed;
      position.cursor = lease ? { lease, position: 0 } : undefined;
      this.#isWaiting = false;
    }
    this.#isUrgent = hasMore || hasMoved;
    if (news.isLapsed && !hasMore) await this.#revive();
    return records;
  }

  #stop(): void {
    this.#isClosed = true;
    clearInterval(this.#heartbeat);
    this.#cancelWait?.();
    this.onClose();
  }
}

// JSON has no raw line breaks, so no text in an update or an event can end its record.

function outputRecord({ lease, position }: Cursor, lines: string): string {
  return `event: output\nid: ${lease} ${position}\ndata: ${lines.replaceAll("\n", "\ndata: ")}\n\n`;
}
