import { checkChoice } from "../agent/validate.js";
import { fatal, toFailure } from "../error.js";
import type { AnyMessage, Message } from "../message.js";
import { checkMessages } from "../run/input.js";
import { type Link, portOf } from "../run/port.js";
import { emptyState } from "../run/state.js";
import { closeIfRunning, createActions } from "./actions.js";
import { Runner } from "./runner.js";
import { Store } from "./store.js";
import type { Chat, ChatActions, ChatOptions } from "./types.js";

/** A chat's state and actions. Its I/O begins with the first subscriber or action. */
export function createChat<M extends AnyMessage = Message>(chatOptions: ChatOptions<M>): Chat<M> {
  const options = chatOptions as unknown as ChatOptions;
  const port = portOf(options?.agent);
  checkChoice(options.whenBusy, "whenBusy", ["queue", "steer", "interrupt", "drop"]);
  const messages = checkMessages(options.messages ?? []).map(closeIfRunning);
  const store = new Store({ ...emptyState(options.id ?? "default"), ...port.initial, messages });
  const runner = new Runner(store, port, options);
  const actions = createActions(store, runner, options, () => link);

  let link: Link | undefined;
  let loading: Promise<void> | undefined;
  let hasStarted = false;
  let isDisposed = false;

  function start(): void {
    if (hasStarted || isDisposed) return;
    hasStarted = true;
    link = port.link?.({
      display: store.display,
      emit: (event) => runner.emit(event),
      wantsRaw: () => store.listening === "raw",
      adopt(drive, trigger = "send") {
        if (runner.turn || isDisposed) return undefined;
        void runner.begin(store.getState().messages, { trigger }, drive);
        return runner.turn;
      },
    });
    if (link?.ready) {
      store.display.update({ loading: true });
      const loaded = link.ready.catch((error: unknown) => {
        store.display.update({ status: "error", error: toFailure(error, "network") });
      });
      loading = runner.track(loaded).then(() => {
        loading = undefined;
        store.display.update({ loading: false });
      });
    }
  }

  /** Actions start the chat's I/O, and wait for it to load. */
  function guarded(name: string, action: (...values: unknown[]) => unknown): typeof action {
    return function run(...values): unknown {
      if (isDisposed && name !== "stop") {
        return Promise.reject(fatal("invalid_options", `${name} was called on a disposed chat.`));
      }
      start();
      return loading ? runner.track(loading.then(() => run(...values))) : action(...values);
    };
  }

  const entries = Object.entries(actions).map(([name, action]) => [name, guarded(name, action)]);
  const chat: Chat = {
    ...(Object.fromEntries(entries) as ChatActions),
    getState: () => store.getState(),

    subscribe(listener) {
      const unsubscribe = store.subscribers.add(listener);
      // Subscribing is part of rendering on a server, where it must start nothing.
      if (!hasStarted && !isDisposed && typeof document !== "undefined") {
        start();
        // A run reports a failure to load, when there is one to fail.
        port.warm().catch(() => {});
        if (options.resume) void chat.resumeStream();
      }
      return unsubscribe;
    },

    listen(listener, { includeRaw = false } = {}) {
      const entry = { listener, includeRaw };
      store.listeners.add(entry);
      runner.turn?.engine?.relisten?.();
      return () => {
        store.listeners.delete(entry);
        runner.turn?.engine?.relisten?.();
      };
    },

    async settled() {
      start();
      while (runner.tasks.size > 0) await Promise.allSettled(runner.tasks);
    },

    dispose() {
      isDisposed = true;
      runner.queue.hold();
      runner.turn?.detach();
      runner.queue.abandon();
      link?.close();
      store.subscribers.clear();
      store.listeners.clear();
    },
  };
  return chat as unknown as Chat<M>;
}
