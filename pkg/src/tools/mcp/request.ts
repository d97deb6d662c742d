// One `tools/call` request in flight, with the progress and the questions that come before its end.

import { callTool, hearQuestions } from "./sdk.js";
import type {
  ElicitationAnswer,
  CallParams,
  InputRequest,
  InputRequired,
  McpClient,
  McpResult,
} from "./types.js";

/** How long a request stays open for an answer that may never come. */
const HOLD_MS = 60 * 60 * 1000;

export type Update =
  | { progress: unknown }
  | { notice: string }
  | { question: InputRequest; answer(answer: ElicitationAnswer): void }
  | { result: McpResult | InputRequired }
  | { error: unknown };

const inFlight = new WeakMap<McpClient, Set<CallRequest>>();
/** By the call's idempotency key, which a later run has too. */
const held = new Map<string, CallRequest>();

/** Passes a client's questions to the requests that they belong to. Returns whether it may get any. */
export function routeQuestions(client: McpClient): boolean {
  return hearQuestions(client, (question) => {
    const all = [...(inFlight.get(client) ?? [])];
    const active = all.filter((request) => !request.isHeld);
    const [request, other] = active.length > 0 ? active : all;
    // A question does not name its call, and a guess could show it in someone else's chat.
    if (!request || other)
      throw new Error("The client cannot tell which call this question is for.");
    return request.ask(question);
  });
}

export class CallRequest {
  readonly #controller = new AbortController();
  readonly #updates: Update[] = [];
  readonly #unanswered = new Set<(answer: ElicitationAnswer) => void>();
  #wake = (): void => {};
  #hold: { key: string; answer(answer: ElicitationAnswer): void; stop(): void } | undefined;
  #hasEnded = false;

  constructor(client: McpClient, params: CallParams) {
    const requests = inFlight.get(client) ?? new Set();
    inFlight.set(client, requests.add(this));
    const { signal } = this.#controller;
    const onprogress = (progress: unknown): void => this.#push({ progress });
    const onNotice = (notice: string): void => this.#push({ notice });
    const end = (update: Update): void => {
      this.#hasEnded = true;
      requests.delete(this);
      this.#push(update);
    };
    callTool(client, params, { signal, onprogress, onNotice, takesQuestions: true }).then(
      (result) => end({ result }),
      (error: unknown) => end({ error }),
    );
  }

  /** Answers the request that was held under `key`, unless this process does not have it. */
  static takeUp(key: string, answer: ElicitationAnswer): CallRequest | undefined {
    const request = held.get(key);
    if (request) request.#release(answer);
    return request;
  }

  get isCancelled(): boolean {
    return this.#controller.signal.aborted;
  }

  get isHeld(): boolean {
    return !!this.#hold;
  }

  /** Gives `undefined` if the server says nothing for `silenceMs`. */
  async next(silenceMs: number | undefined): Promise<Update | undefined> {
    if (this.#updates.length === 0) {
      let timer: ReturnType<typeof setTimeout> | undefined;
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
        if (silenceMs) timer = setTimeout(resolve, silenceMs);
      });
      clearTimeout(timer);
    }
    return this.#updates.shift();
  }

  ask(question: InputRequest): Promise<ElicitationAnswer> {
    return new Promise((answer) => {
      this.#unanswered.add(answer);
      this.#push({ question, answer });
    });
  }

  /** Keeps the request open while its run is paused. It is cancelled if that run is stopped first. */
  hold(key: string, answer: (answer: ElicitationAnswer) => void, run: AbortSignal): void {
    const timer = setTimeout(this.cancel, HOLD_MS);
    // It must not keep a Node process alive.
    (timer as { unref?(): void }).unref?.();
    run.addEventListener("abort", this.cancel);
    const stop = (): void => {
      clearTimeout(timer);
      run.removeEventListener("abort", this.cancel);
    };
    this.#hold = { key, answer, stop };
    held.set(key, this);
  }

  readonly cancel = (): void => {
    this.#release({ action: "cancel" });
    for (const answer of this.#unanswered) answer({ action: "cancel" });
    if (!this.#hasEnded) this.#controller.abort();
  };

  #release(answer: ElicitationAnswer): void {
    if (!this.#hold) return;
    held.delete(this.#hold.key);
    this.#hold.stop();
    this.#hold.answer(answer);
    this.#hold = undefined;
  }

  #push(update: Update): void {
    this.#updates.push(update);
    this.#wake();
  }
}
