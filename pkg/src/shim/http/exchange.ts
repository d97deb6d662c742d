import type { Failure } from "../../../generated/types.js";
import { messageOf } from "../error.js";
import type { Connection, Timeouts } from "../run/options.js";
import { Deadline } from "./deadline.js";

const FIRST_BYTE_MS = 600_000;
const IDLE_MS = 300_000;
/** A huge read goes in by pieces, so that a limit is met before it is all copied into wasm. */
const PIECE_BYTES = 256 * 1024;

export interface Receiver {
  head(response: Response): void;
  bytes(bytes: Uint8Array): void;
  /** A promise while reading should wait. */
  backPressure?(): Promise<void> | undefined;
  /** A promise while bytes that have come should wait for more. */
  gather?(): Promise<void> | undefined;
  /** The body is over. Not called after `close`. */
  end(failure?: Failure): void;
}

/** One request and its response, with timeouts. */
export class Exchange {
  readonly #controller = new AbortController();
  readonly #deadline = new Deadline(() => this.#expire());
  #reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  #phase: "waiting" | "reading" | "lingering" | "closed" = "waiting";
  #isHeld = false;
  #isPaused = false;

  constructor(
    private readonly receiver: Receiver,
    private readonly timeouts: Timeouts = {},
  ) {}

  async open(
    fetch: NonNullable<Connection["fetch"]>,
    url: string,
    init: RequestInit,
  ): Promise<void> {
    this.#deadline.allow(this.#allowedMs);
    let response: Response | undefined;
    try {
      response = await fetch(url, { ...init, signal: this.#controller.signal });
      const reader = (this.#reader = response.body?.getReader());
      // A custom fetch may ignore its signal.
      if (this.isClosed) return this.#cancelBody();
      this.receiver.head(response);
      while (reader && !this.isClosed) {
        const { done, value } = await reader.read();
        if (done) break;
        const gathering = this.#phase === "reading" && this.receiver.gather?.();
        if (gathering) await this.#waitFor(gathering);
        if (this.isClosed) break;
        this.#receive(value);
        const pause = this.receiver.backPressure?.();
        if (pause) await this.#waitFor(pause);
      }
      this.#end(undefined, true);
    } catch (error) {
      const message = response
        ? `The connection was lost while reading the reply: ${messageOf(error)}`
        : `Could not reach ${url.replace(/\?.*|(?<=\/\/)[^/]*@/g, "")} (${messageOf(error)}). ` +
          "The server may be down or, in a browser, may not allow this origin (CORS).";
      this.#end({ code: "network", message, retryable: true });
    }
  }

  /** Reads on for at most `ms`, then ends as if the body had. */
  linger(ms: number): void {
    if (this.isClosed) return;
    this.#phase = "lingering";
    this.#deadline.allow(ms);
  }

  /** While held, silence is expected and nothing times out. */
  hold(isHeld: boolean): void {
    this.#isHeld = isHeld;
    if (!this.isClosed) this.#deadline.allow(this.#allowedMs);
  }

  /** `reason` becomes that of the request's signal. */
  close(reason?: unknown): void {
    if (this.isClosed) return;
    this.#phase = "closed";
    this.#deadline.clear();
    this.#controller.abort(reason);
    this.#cancelBody();
  }

  get isClosed(): boolean {
    return this.#phase === "closed";
  }

  get #allowedMs(): number {
    if (this.#isHeld) return Infinity;
    const { firstByteMs = FIRST_BYTE_MS, idleMs = IDLE_MS } = this.timeouts;
    return this.#phase === "waiting" ? firstByteMs : idleMs;
  }

  /** The silence is our own reader's doing, so it does not count against the server. */
  async #waitFor(pause: Promise<void>): Promise<void> {
    this.#isPaused = true;
    await pause;
    this.#isPaused = false;
    if (this.#phase === "reading") this.#deadline.touch();
  }

  #receive(bytes: Uint8Array): void {
    if (this.#phase === "reading") {
      this.#deadline.touch();
    } else if (this.#phase === "waiting") {
      this.#phase = "reading";
      this.#deadline.allow(this.#allowedMs);
    }
    if (bytes.length <= PIECE_BYTES) return this.receiver.bytes(bytes);
    for (let at = 0; at < bytes.length && !this.isClosed; at += PIECE_BYTES) {
      this.receiver.bytes(bytes.subarray(at, at + PIECE_BYTES));
    }
  }

  #expire(): void {
    if (this.#phase === "lingering") return this.#end();
    if (this.#isPaused) return this.#deadline.allow(this.#allowedMs);
    const limit = this.#phase === "waiting" ? "firstByteMs" : "idleMs";
    const message = `The server sent nothing for ${this.#allowedMs} ms (timeouts.${limit}).`;
    this.#end({ code: "timeout", message, retryable: true });
  }

  #end(failure?: Failure, isBodyRead = false): void {
    if (this.isClosed) return;
    if (isBodyRead) {
      // Aborting now would show a finished request as cancelled.
      this.#phase = "closed";
      this.#deadline.clear();
    }
    this.close();
    this.receiver.end(failure);
  }

  #cancelBody(): void {
    this.#reader?.cancel().catch(() => {});
  }
}

/** How long the server asks us to wait before trying again. */
export function retryAfterMs(headers: Headers): number | undefined {
  const numberIn = (name: string): number => parseFloat(headers.get(name) ?? "");
  const after = headers.get("retry-after") ?? "";
  const candidates = [
    numberIn("retry-after-ms"),
    numberIn("x-ms-retry-after-ms"),
    /^[\d.]+$/.test(after) ? parseFloat(after) * 1000 : Date.parse(after) - Date.now(),
    // In milliseconds, though its name does not say so.
    numberIn("x-amz-retry-after"),
  ];
  const wait = candidates.find((ms) => !Number.isNaN(ms));
  return wait === undefined ? undefined : Math.min(Math.max(Math.ceil(wait), 0), 2 ** 32 - 1);
}
