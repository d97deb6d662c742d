import type { Follower, Following } from "./peers.js";

interface Writer {
  stop(): void;
  /** Resolves when the run has ended or its tab has gone, or on `signal`. */
  whenFree(signal: AbortSignal): Promise<void>;
}

/** Shows a thread as busy for as long as another tab runs it. */
export function follow(thread: Follower, writer: Writer): void {
  const { runner } = thread.host;
  const { display } = runner.store;
  const hasReply = display.read().messages.at(-1)?.role === "assistant";
  display.update({ status: hasReply ? "streaming" : "submitted", error: undefined });
  if (thread.elsewhere) return;
  const controller = new AbortController();
  const { signal } = controller;
  const done = new Promise<void>((resolve) => signal.addEventListener("abort", () => resolve()));
  const after = async (action: () => unknown): Promise<void> => {
    await runner.after(done, () => thread.isShown && !runner.isDisposed && action());
  };
  const isPending = (id: string): boolean =>
    display.read().pending.some((call) => call.toolCallId === id);
  const following: Following = (thread.elsewhere = {
    done,
    after,
    stop: (action) => (writer.stop(), after(action)),
    reply: (reply, options) =>
      after(() => isPending(reply.toolCallId) && runner.reply(reply, options)),
    end() {
      thread.elsewhere = undefined;
      controller.abort();
      if (!runner.turn) display.update({ status: "ready" });
    },
  });
  void (async () => {
    while (!signal.aborted) {
      await writer.whenFree(signal);
      if (!signal.aborted && !(await thread.sync(true)) && !signal.aborted) following.end();
    }
  })();
}
