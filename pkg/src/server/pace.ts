const SLICE_MS = 25;

/**
 * For a long job on the thread that also serves other streams. Await the function that this
 * returns between pieces of work: it lets other tasks run once the job has had its share of time.
 */
export function pacer(): () => Promise<void> | undefined {
  let since = performance.now();
  return () => {
    if (performance.now() - since < SLICE_MS) return undefined;
    return new Promise((resolve) => {
      // Unlike a timer, a message is not held up by a test's fake clock.
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = () => {
        port1.close();
        since = performance.now();
        resolve();
      };
      port2.postMessage(null);
    });
  };
}
