import { checkChoice } from "../agent/validate.js";
import { check, fatal, toFailure } from "../error.js";
import type { AnyMessage, Message } from "../message.js";
import { checkMessages } from "../run/input.js";
import { portOf } from "../run/port.js";
import { emptyState } from "../run/state.js";
import { importLazily } from "../wasm/lazy.js";
import { closeIfRunning, createActions, resumeIfCutOff } from "./actions.js";
import { firstThreadId, type Keeper } from "./keeper.js";
import { Runner } from "./runner.js";
import { Store } from "./store.js";
import type { Chat, ChatActions, ChatOptions } from "./types.js";

const loadThreads = /* @__PURE__ */ importLazily(
  () => import("../storage/keeper.js"),
  "keepThreads",
);

/** These return nothing that could carry an error, or are fine to call on the way out. */
const QUIET_WHEN_DISPOSED = /^(stop|setMessages|clearError|switchBranch|removeQueued)$/;

/** A chat's state and actions. Its I/O begins with the first subscriber or action. */
export function createChat<M extends AnyMessage = Message>(chatOptions: ChatOptions<M>): Chat<M> {
  const options = chatOptions as unknown as ChatOptions;
  const port = portOf(options?.agent);
  const { id = "default", storage } = options;
  check(typeof id === "string", "id", "a string");
  check(!storage || storage.write, "storage", "a storage, such as indexedDBStorage()");
  checkChoice(options.whenBusy, "whenBusy", ["queue", "steer", "interrupt", "drop"]);
  const messages = checkMessages(options.messages ?? []).map(closeIfRunning);
  const store = new Store({ ...emptyState(id), ...port.initial, messages, loading: !!storage });
  const { display } = store;
  const runner = new Runner(store, port, options);
  let keeping: Promise<Keeper> | undefined;
  let hasStarted = false;

  async function loadKeeper(): Promise<Keeper> {
    const { keepThreads } = await loadThreads();
    return (keeping ??= keepThreads(runner));
  }

  function start(): void {
    if (hasStarted || runner.isDisposed) return;
    hasStarted = true;
    const link = (runner.link = port.link?.({
      display,
      emit: (event) => runner.emit(event),
      wantsRaw: () => store.listening === "raw",
      adopt(drive, trigger = "send") {
        if (runner.turn || runner.isDisposed) return undefined;
        void runner.begin(store.getState().messages, { trigger }, drive);
        return runner.turn;
      },
    }));
    const loads = [
      link?.ready?.catch((error: unknown) => {
        display.update({ status: "error", error: toFailure(error, "network") });
      }),
      storage &&
        !link?.switchThread &&
        loadKeeper().catch((error: unknown) => {
          display.update({
            storageError: toFailure(error, "storage"),
            threadId: firstThreadId(id),
          });
        }),
    ];
    if (storage || link?.ready) void runner.load(Promise.all(loads));
    if (!link?.switchThread && !storage) display.update({ threadId: firstThreadId(id) });
    if (options.resume) {
      // To any other backend, resuming is a new turn, which a stopped reply must not get.
      const canJoin = (): unknown => port.reattaches || link || runner.keeper?.elsewhere;
      void whenLoaded(() => (canJoin() ? chat.resumeStream() : resumeIfCutOff(runner)))();
    }
  }

  /** Actions start the chat's I/O, and wait for it to load. */
  function whenLoaded(action: (...values: unknown[]) => unknown, name = "stop"): typeof action {
    return function run(...values): unknown {
      if (runner.isDisposed) {
        if (QUIET_WHEN_DISPOSED.test(name)) return Promise.resolve();
        return Promise.reject(fatal("invalid_options", `${name} was called on a disposed chat.`));
      }
      start();
      if (!runner.loading) return action(...values);
      // It was called in good time, so a `dispose` in the meantime is no error.
      return runner.after(runner.loading, () => (runner.isDisposed ? undefined : run(...values)));
    };
  }

  const actions = Object.entries(createActions(runner, loadKeeper));
  const chat: Chat = {
    ...(Object.fromEntries(
      actions.map(([name, action]) => [name, whenLoaded(action, name)]),
    ) as object as ChatActions),
    getState: () => store.getState(),

    subscribe(listener) {
      const unsubscribe = store.subscribers.add(listener);
      // Subscribing is part of rendering on a server, where it must start nothing.
      if (!hasStarted && !runner.isDisposed && typeof document !== "undefined") {
        start();
        // A run reports a failure to load, when there is one to fail.
        port.warm().catch(() => {});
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
      runner.isDisposed = true;
      runner.queue.abandon();
      runner.keeper?.close();
      runner.turn?.detach();
      runner.link?.close();
      store.subscribers.clear();
      store.listeners.clear();
    },
  };
  return chat as unknown as Chat<M>;
}
