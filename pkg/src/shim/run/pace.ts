// For a long job on a thread that also serves other streams, or draws the page.

/** Await it between pieces of work. It lets other tasks run once the job has had its share of time. */
export type Pace = () => Promise<void> | undefined;

const SLICE_MS = 25;

/** The tasks of one job may share its `Pace`. */
export function pacer(): Pace {
  let since = performance.now();
  let pause: Promise<void> | undefined;
  return () => {
    if (performance.now() - since < SLICE_MS || typeof MessageChannel !== "function")
      return undefined;
    return (pause ??= new Promise((resolve) => {
      // Unlike a timer, a message is not held up by a test's fake clock.
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = () => {
        port1.close();
        since = performance.now();
        pause = undefined;
        resolve();
      };
      port2.postMessage(null);
    }));
  };
}

/** `end`, or the place after it if that would part the halves of an emoji. */
export function endOfSlice(text: string, end: number): number {
  return end + Number((text.codePointAt(end - 1) ?? 0) > 0xffff);
}
