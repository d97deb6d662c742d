interface Pace {
  delayMs: number;
  /** Whether the body never ends. */
  staysOpen: boolean;
  signal?: AbortSignal;
}

/** A response body that gives one chunk for each read and, like `fetch`'s, fails on abort. */
export function pacedBody(
  chunks: Uint8Array[],
  { delayMs, staysOpen, signal }: Pace,
): ReadableStream<Uint8Array> {
  const remaining = chunks.values();
  let timer: ReturnType<typeof setTimeout> | undefined;
  let abort: () => void;

  function release(): void {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  }

  return new ReadableStream({
    start(controller) {
      abort = () => {
        release();
        controller.error(signal?.reason);
      };
      if (signal?.aborted) abort();
      else signal?.addEventListener("abort", abort);
    },
    async pull(controller) {
      const { done, value } = remaining.next();
      if (!done) {
        if (delayMs > 0) await new Promise((resolve) => (timer = setTimeout(resolve, delayMs)));
        controller.enqueue(value);
      } else if (!staysOpen) {
        release();
        controller.close();
      }
    },
    cancel: release,
  });
}

/** Settles as `value` does, or rejects as soon as `signal` aborts. */
export function unlessAborted<T>(value: T | Promise<T>, signal?: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal?.reason);
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
    Promise.resolve(value)
      .then(resolve, reject)
      .finally(() => signal?.removeEventListener("abort", abort));
  });
}
