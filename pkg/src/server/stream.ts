import type { Sealed } from "./seal.js";
import { noteEnded, noteSending } from "./traffic.js";

export const HEARTBEAT_MS = 15_000;
export const HEARTBEAT = ": heartbeat\n\n";
/** With this much unread, the model's reply is left waiting. */
export const PAUSE_SIZE: number = 2 ** 20;
/** A tool's output cannot be paused, so with this much unread the run is given up. */
export const MAX_SIZE: number = 16 * 2 ** 20;
/** How long the model is left waiting for a reader that takes nothing. */
const MAX_PAUSE_MS = 300_000;
/** A batch of this size is worth its write, and waits for no more. */
const FULL_BATCH_SIZE = 2 ** 14;

const encoder = new TextEncoder();

export const SSE_HEADERS: Record<string, string> = {
  "content-type": "text/event-stream; charset=utf-8",
  "cache-control": "no-cache, no-transform",
  "x-accel-buffering": "no",
};

/** An SSE response that holds only so much for a slow reader. */
export class EventStream {
  readonly response: Response;
  #controller!: ReadableStreamDefaultController<Uint8Array>;
  #waiting: Sealed[] = [];
  #size = 0;
  #isComplete = false;
  #isClosed = false;
  #wake: (() => void) | undefined;
  #drained: { promise: Promise<void>; resolve(): void } | undefined;
  #pausedMs = 0;
  /** Set while events are gathered for one write. */
  #batchTimer: ReturnType<typeof setTimeout> | undefined;
  readonly #heartbeat = setInterval(() => {
    if (this.#drained && (this.#pausedMs += HEARTBEAT_MS) > MAX_PAUSE_MS) return this.#giveUp();
    // It wakes only a read that is waiting, so heartbeats never pile up.
    this.#wake?.();
  }, HEARTBEAT_MS);

  constructor(private readonly onAbandoned: () => void) {
    const source: UnderlyingDefaultSource<Uint8Array> = {
      start: (controller) => void (this.#controller = controller),
      pull: () => this.#pull(),
      cancel: () => this.#abandon(),
    };
    this.response = new Response(new ReadableStream(source), { headers: SSE_HEADERS });
  }

  write(event: Sealed, isLast: boolean): void {
    if (this.#isClosed) return;
    // One large burst is no fault of a reader that has taken all that it was offered.
    const isBehind = (this.#controller.desiredSize ?? 0) <= 0;
    if (this.#size > MAX_SIZE && isBehind && !isLast) return this.#giveUp();
    this.#waiting.push(event);
    this.#size += event.size;
    this.#isComplete = isLast;
    if (isLast) this.#retire();
    if (this.#isDue) this.#wake?.();
  }

  readonly backPressure = (): Promise<void> | undefined => {
    if (this.#size <= PAUSE_SIZE) return undefined;
    if (!this.#drained) {
      let resolve!: () => void;
      this.#drained = { promise: new Promise((settle) => (resolve = settle)), resolve };
    }
    return this.#drained.promise;
  };

  get #isDue(): boolean {
    if (this.#waiting.length === 0) return false;
    return this.#batchTimer === undefined || this.#size >= FULL_BATCH_SIZE;
  }

  async #pull(): Promise<void> {
    if (!this.#isDue) await new Promise<void>((resolve) => (this.#wake = resolve));
    this.#wake = undefined;
    const events = this.#take();
    const isLast = this.#isComplete;
    let records = events.length > 0 ? "" : HEARTBEAT;
    for (const { text } of events) {
      // JSON has no raw line breaks, so no text in an event can end its record.
      records += `data: ${typeof text === "string" ? text : await text}\n\n`;
    }
    if (this.#isClosed) return;
    this.#controller.enqueue(encoder.encode(records));
    if (isLast) this.#controller.close();
    else if (events.length > 0 && !this.#isComplete) this.#beginBatch();
  }

  #beginBatch(): void {
    const batchMs = noteSending(this);
    if (batchMs === 0 || this.#batchTimer !== undefined) return;
    this.#batchTimer = setTimeout(() => {
      this.#batchTimer = undefined;
      if (this.#isDue) this.#wake?.();
    }, batchMs);
  }

  /** No more events will come, so those that are left wait for nothing. */
  #retire(): void {
    clearInterval(this.#heartbeat);
    clearTimeout(this.#batchTimer);
    this.#batchTimer = undefined;
    noteEnded(this);
  }

  #take(): Sealed[] {
    this.#size = this.#pausedMs = 0;
    this.#drained?.resolve();
    this.#drained = undefined;
    return this.#waiting.splice(0);
  }

  #giveUp(): void {
    this.#controller.error(new Error("The client is not reading the events."));
    this.#abandon();
  }

  #abandon(): void {
    this.#isClosed = true;
    this.#retire();
    this.#take();
    this.#wake?.();
    this.onAbandoned();
  }
}
