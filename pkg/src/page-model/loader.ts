import { check } from "../shim/error.js";
import type { LoadingListener, ModelLoading } from "../shim/run/models.js";
import { type Engine, isEngine } from "./engine.js";

/** `onProgress` takes wllama's and WebLLM's reports as they are. */
export type LoadEngine = (context: {
  signal: AbortSignal;
  onProgress(report: ModelLoading): void;
}) => Engine | PromiseLike<Engine>;

/** One attempt at loading, which all the requests that come meanwhile share. */
interface Attempt {
  controller: AbortController;
  listeners: Set<LoadingListener>;
  latest: ModelLoading;
  done: Promise<Engine>;
}

/** Loads an engine once. An attempt that fails or is cancelled is made afresh by the next request. */
export class EngineLoader {
  #engine: Engine | undefined;
  #attempt: Attempt | undefined;

  constructor(private readonly load: LoadEngine) {}

  /** Loading is cancelled once every request that waits for it has been. */
  async get(signal: AbortSignal, onLoading: LoadingListener): Promise<Engine> {
    if (this.#engine) return this.#engine;
    signal.throwIfAborted();
    const attempt = (this.#attempt ??= this.#begin());
    const leave = (): void => {
      signal.removeEventListener("abort", leave);
      if (!attempt.listeners.delete(onLoading)) return;
      if (attempt.listeners.size === 0 && this.#attempt === attempt) this.#attempt = undefined;
      if (attempt.listeners.size === 0 && signal.aborted) attempt.controller.abort();
      onLoading(undefined);
    };
    signal.addEventListener("abort", leave);
    attempt.listeners.add(onLoading);
    onLoading(attempt.latest);
    try {
      return await attempt.done;
    } finally {
      leave();
    }
  }

  #begin(): Attempt {
    const controller = new AbortController();
    const onProgress = (report: ModelLoading): void => {
      attempt.latest = normalize(report);
      for (const listener of attempt.listeners) listener(attempt.latest);
    };
    const done = Promise.resolve().then(async () => {
      const engine = await this.load({ signal: controller.signal, onProgress });
      check(isEngine(engine), "engine", "wllama's or WebLLM's engine, which the function returns");
      // Also after a cancellation that came too late: the engine is in memory by now.
      return (this.#engine ??= engine);
    });
    const attempt: Attempt = { controller, listeners: new Set(), latest: {}, done };
    return attempt;
  }
}

function normalize({ loaded, total, progress }: ModelLoading): ModelLoading {
  const hasBytes = Number.isFinite(loaded) && Number(total) > 0;
  const share = hasBytes ? Number(loaded) / Number(total) : progress;
  return {
    ...(Number.isFinite(share) && { progress: Math.min(Math.max(Number(share), 0), 1) }),
    ...(hasBytes && { loaded, total }),
  };
}
