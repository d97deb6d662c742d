import { Subscribers } from "../../conversation/chat/subscribers.js";
import { MillraceError, toFailure } from "../../shim/error.js";
import type { Progress } from "./types.js";

export interface GenerationState<Value> {
  /** Nothing has been asked for or set, so each hook shows its own initial value. */
  isInitial: boolean;
  value: Value | undefined;
  error: MillraceError | undefined;
  isLoading: boolean;
}

/** How a request ended. An `error` beside the result says that the reply cannot be used. */
type Ending<Result> = { result: Result; error?: MillraceError } | { failure: MillraceError };

const shared = /* @__PURE__ */ new Map<string, Generation<unknown>>();

/** The state of `useObject` or `useCompletion`. It shows the latest request, at most once a frame. */
export class Generation<Value> {
  readonly initial: GenerationState<Value> = {
    isInitial: true,
    value: undefined,
    error: undefined,
    isLoading: false,
  };
  #state = this.initial;
  #read: (() => Value) | undefined;
  #shown: AbortController | undefined;
  readonly #running = new Set<AbortController>();
  readonly #subscribers = new Subscribers(() => this.getState());

  readonly getState = (): GenerationState<Value> => {
    const read = this.#read;
    this.#read = undefined;
    const value = read ? read() : this.#state.value;
    if (value !== this.#state.value) this.#state = { ...this.#state, value };
    return this.#state;
  };

  readonly subscribe = (listener: (state: GenerationState<Value>) => void): (() => void) =>
    this.#subscribers.add(listener);

  set(fields: Partial<GenerationState<Value>>): void {
    this.#state = { ...this.getState(), isInitial: false, ...fields };
    this.#subscribers.notify(true);
  }

  stop(): void {
    const running = [...this.#running];
    this.#shown = undefined;
    for (const controller of running) controller.abort();
    if (this.#state.isLoading && !this.#shown) this.set({ isLoading: false });
  }

  /** Resolves to `undefined` if the request was stopped. */
  async run<Result>(
    value: Value,
    request: (progress: Progress<Value>) => Promise<{ result: Result; error?: MillraceError }>,
  ): Promise<Ending<Result> | undefined> {
    const controller = (this.#shown = new AbortController());
    const { signal } = controller;
    this.#running.add(controller);
    this.set({ value, error: undefined, isLoading: true });
    const show = (read: () => Value): void => {
      if (this.#shown !== controller) return;
      this.#read = read;
      this.#subscribers.notify(false);
    };
    const ending = await request({ signal, show }).catch((error: unknown) => ({
      failure: error instanceof MillraceError ? error : asError(error),
    }));
    this.#running.delete(controller);
    if (signal.aborted) return undefined;
    if (this.#shown === controller) {
      this.set({ isLoading: false, error: "failure" in ending ? ending.failure : ending.error });
    }
    return ending;
  }
}

/** The state that hooks with this `id` share. On a server, it would be shared by every visitor. */
export function generationFor<Value>(kind: string, id: string | undefined): Generation<Value> {
  if (!id || typeof document === "undefined") return new Generation();
  const key = `${kind} ${id}`;
  if (!shared.has(key)) shared.set(key, new Generation());
  return shared.get(key) as Generation<Value>;
}

function asError(thrown: unknown): MillraceError {
  return new MillraceError(toFailure(thrown, "invalid_options"));
}
