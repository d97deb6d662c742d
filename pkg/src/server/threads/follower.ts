// One reader's response. It asks for more only when the last was read, so a slow reader holds no
// memory and no run back: it catches up from the store.

import { pacer } from "../../shim/run/pace.js";
import { jsonPieces } from "../../shim/run/paced-json.js";
import {
  type Cursor,
  listChecksum,
  type ThreadUpdate,
} from "../../conversation/thread/protocol.js";
import { HEARTBEAT, HEARTBEAT_MS, SSE_HEADERS } from "../stream.js";
import type { Database } from "./database.js";
import type { ListWatcher } from "./list-watcher.js";
import type { Revival } from "./runs.js";
import type { LoadedThread } from "./thread.js";
import type { Member } from "./ticker.js";
import { type News, POLL_LIMIT, type Position, type Watcher } from "./watcher.js";

/** An idle stream ends after this long, so that its reader is authorised again. */
const MAX_IDLE_MS = 300_000;
/** How long a brief stream waits for news. */
const BRIEF_MS = 300;
/** How long a reader waits before it tries again to revive a run that had to wait. */
const REVIVE_AGAIN_MS = 1_000;
const STALE = "event: stale\ndata:\n\n";

const encoder = new TextEncoder();

export interface Following {
  thread: LoadedThread;
  /** What the reader is told first. */
  update: ThreadUpdate;
  /** Where its output begins. By default, at the start of the live run. */
  cursor?: Cursor;
  /** Stay open on an idle thread, until a run has come and gone. */
  wait?: boolean;
  brief?: boolean;
  list?: boolean;
  /** Takes over a dead run, or begins one that is due, in the scope of this reader's request. */
  revive(): Promise<Revival>;
}

export class Follower {
  readonly response: Response;
  readonly #position: Position;
  readonly #openedAt = Date.now();
  #controller!: ReadableStreamDefaultController<Uint8Array>;
  #opened!: Promise<void>;
  #isRunDue: boolean;
  /** Under which the thread's latest run ended. */
  #lastLease: string | undefined;
  #isWaiting: boolean;
  #isUrgent = true;
  #isClosed = false;
  #cancelWait: (() => void) | undefined;
  /**
   * The reader was authorised before the thread's latest operation, and its sign-in may have ended
   * since. It is told to connect again, and gets no more than the rest of the run that it follows.
   */
  #isStale = false;
  /** A brief stream ends early only during a run, since an end between runs says that all was sent. */
  #isOutOfTime = false;
  #isLive: boolean;
  #listChecksum: number | undefined;
  readonly #epoch: number;
  readonly #member: Member;
  readonly #revive: Following["revive"];
  readonly #heartbeat = setInterval(() => this.#cancelWait?.(), HEARTBEAT_MS);
  readonly #briefTimer: ReturnType<typeof setTimeout> | undefined;
  readonly #unwatchList: (() => void) | undefined;
  /** A `list` record that goes out with whatever is sent next. */
  #listRecord = "";

  constructor(
    { thread, update, cursor, wait = false, brief, list, revive }: Following,
    private readonly services: { database: Database; watcher: Watcher; lists: ListWatcher },
    private readonly onClose: () => void,
  ) {
    const { userId, id: threadId, lease } = thread;
    cursor ??= lease ? { lease, position: 0 } : undefined;
    this.#position = { userId, threadId, revision: update.revision, cursor };
    this.#isRunDue = thread.isRunDue;
    this.#isWaiting = wait && !brief;
    this.#isLive = !!lease;
    this.#revive = revive;
    this.#member = services.watcher.ticker.join();
    this.#epoch = thread.data.epoch;
    this.#lastLease = thread.data.last?.lease;
    if (brief) this.#briefTimer = setTimeout(() => this.#runOutOfTime(), BRIEF_MS);
    if (list) {
      this.#unwatchList = services.lists.watch(userId, (threads) =>
        this.#noteList(listChecksum(threads, threadId)),
      );
    }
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
    if (text && !this.#isClosed) this.#controller.enqueue(encoder.encode(text));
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
    if (this.#isStale && !cursor) return undefined;
    if (this.#isOutOfTime && this.#isLive) return undefined;
    if (!cursor && this.#isRunDue) {
      await this.#tryToRevive();
      if (this.#isOutOfTime) return undefined;
      this.#isUrgent = true;
    } else if (!cursor && (!this.#isWaiting || Date.now() - this.#openedAt > MAX_IDLE_MS)) {
      return undefined;
    }
    const wait = this.services.watcher.next(position, this.#isUrgent, this.#member);
    this.#cancelWait = wait.cancel;
    const news = await wait.news;
    // A process that cannot reach the store lets its readers go, as another may be able to.
    if (!news && this.services.database.isDown) return undefined;
    let records = this.#listRecord;
    this.#listRecord = "";
    if (!news) return records || HEARTBEAT;
    // The thread has been erased, which the reader is told when it connects again.
    if (news.revision === 0 && position.revision > 0) return undefined;

    // The thread comes first, so that a page has the final messages when it hears a run end.
    const lastLease = this.#lastLease;
    if (news.revision > position.revision) {
      this.#send(records);
      records = await this.#catchUp(news);
    }
    for (const data of news.output) {
      records += outputRecord(cursor as Cursor, data);
      (cursor as Cursor).position++;
    }
    const hasMore = news.output.length >= POLL_LIMIT;
    const hasMoved =
      !hasMore && (news.lease !== cursor?.lease || (!cursor && this.#lastLease !== lastLease));
    if (hasMoved) {
      // While the reader was away, another process may have taken the run and finished it.
      const isMissed = this.#lastLease !== (cursor?.lease ?? lastLease);
      const lease = this.#isStale ? undefined : (news.lease ?? (isMissed && this.#lastLease));
      position.cursor = lease ? { lease, position: 0 } : undefined;
      this.#isWaiting = false;
    }
    this.#isUrgent = hasMore || hasMoved;
    if (news.isLapsed && !hasMore) await this.#tryToRevive();
    return records;
  }

  async #tryToRevive(): Promise<void> {
    const revival = await this.#revive();
    // The page connects again, and its new request has the host's whole time.
    if (revival === "late") this.#isOutOfTime = true;
    if (revival === "waiting") await new Promise((resolve) => setTimeout(resolve, REVIVE_AGAIN_MS));
  }

  /** Gives the record that brings the reader up to the thread's revision. */
  async #catchUp(news: News): Promise<string> {
    const position = this.#position;
    const { userId, threadId, revision } = position;
    if (this.#isStale) {
      position.revision = news.revision;
      return "";
    }
    const thread = news.thread ?? (await this.services.database.read(userId, threadId, revision));
    position.revision = thread.revision;
    this.#isStale = thread.data.epoch > this.#epoch;
    if (this.#isStale) return STALE;
    this.#isRunDue = thread.isRunDue;
    this.#isLive = !!thread.lease;
    this.#lastLease = thread.data.last?.lease;
    return this.#sendThread(thread.updateSince(revision));
  }

  #noteList(checksum: number): void {
    if (checksum === this.#listChecksum) return;
    this.#listChecksum = checksum;
    this.#listRecord = `event: list\ndata: ${checksum}\n\n`;
    this.#cancelWait?.();
  }

  #runOutOfTime(): void {
    this.#isOutOfTime = true;
    this.#cancelWait?.();
  }

  #stop(): void {
    this.#isClosed = true;
    this.#unwatchList?.();
    void this.services.watcher.ticker.leave(this.#member);
    clearTimeout(this.#briefTimer);
    clearInterval(this.#heartbeat);
    this.#cancelWait?.();
    this.onClose();
  }
}

// JSON has no raw line breaks, so no text in an update or an event can end its record.

function outputRecord({ lease, position }: Cursor, lines: string): string {
  return `event: output\nid: ${lease} ${position}\ndata: ${lines.replaceAll("\n", "\ndata: ")}\n\n`;
}
