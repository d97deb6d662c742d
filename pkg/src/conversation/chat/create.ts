import { check, fatal, toFailure } from "../../shim/error.js";
import type { AnyMessage, Message } from "../../shim/message.js";
import { checkJson, checkMessages } from "../../shim/run/input.js";
import { portOf } from "../../shim/run/port.js";
import { abilitiesWithout, emptyState } from "../../shim/run/state.js";
import { type ChatPort, firstThreadId, type ThreadStore } from "../thread/backend.js";
import { checkChoice, checkFileOptions } from "../../shim/run/validate.js";
import { nodeOf } from "../thread/tree.js";
import { importLazily } from "../../shim/wasm/lazy.js";
import { createActions, loadExtras } from "./actions.js";
import { type ChatInternals, INTERNALS } from "./internals.js";
import { closeIfRunning } from "./machine/commands.js";
import { Runtime } from "./runtime.js";
import type { Chat, ChatActions, ChatOptions } from "./types.js";

const loadThreads = /* @__PURE__ */ importLazily(
  () => import("../storage/threads.js"),
  "StoredThreads",
);

/** These return nothing that could carry an error, or are fine to call on the way out. */
const QUIET_WHEN_DISPOSED = /^(stop|setMessages|clearError|switchBranch|removeQueued)$/;

/**
 * A chat's state and actions. Its I/O begins with the first action or `settled()` and, in a page,
 * with the first subscriber.
 *
 * @example
 * const chat = createChat({ agent, storage: indexedDBStorage() });
 * chat.subscribe(({ status, messages }) => console.log(status, messages));
 * await chat.sendMessage("Hello");
 */
export function createChat<M extends AnyMessage = Message>(chatOptions: ChatOptions<M>): Chat<M> {
  const options = chatOptions as unknown as ChatOptions;
  const port: ChatPort = portOf(options?.agent);
  const { id = "default", storage } = options;
  check(typeof id === "string", "id", "a string");
  check(!storage || storage.write, "storage", "a storage, such as indexedDBStorage()");
  checkChoice(options.whenBusy, "whenBusy", ["queue", "steer", "interrupt", "drop"]);
  checkFileOptions(options);
  const messages = checkMessages(options.messages ?? []).map(closeIfRunning);
  messages.forEach((message, index) => checkJson(message, `messages[${index}]`));
  const initial = { ...emptyState(id), ...port.initial, messages, loading: !!storage };
  initial.abilities = abilitiesWithout(port.lacks);
  const runtime = new Runtime(initial, port, options, nameThread);
  const { channel, tasks, listeners, subscribers } = runtime;
  let hasStarted = false;

  /** Without a storage, threads are kept in memory from the first thread action on. */
  async function loadStore(): Promise<ThreadStore> {
    const { StoredThreads } = await loadThreads();
    const store = (runtime.store ??= new StoredThreads(runtime.host, port, storage));
    await store.ready;
    return store;
  }

  function nameThread(messages: Message[]): void {
    const { threadId } = runtime.read();
    // A backend that keeps the threads names them itself.
    if (!(options.titles ?? port.offer?.()?.titles) || !threadId || port.openThreads) return;
    const naming = loadExtras().then((it) => it.nameThread(runtime, threadId, messages, loadStore));
    void tasks.track(naming.catch(() => {}));
  }

  function start(): void {
    if (hasStarted || runtime.state.isClosed) return;
    hasStarted = true;
    const fail = (error: unknown): void => {
      runtime.dispatch({ type: "error", error: toFailure(error, "network") });
    };
    const goOnUnstored = (error: unknown): void => {
      channel.update({ storageError: toFailure(error, "storage"), threadId: firstThreadId(id) });
    };
    if (port.openThreads) {
      runtime.store = port.openThreads(runtime.host);
      void tasks.load(Promise.resolve(runtime.store.ready).catch(fail));
    } else if (storage) {
      void tasks.load(loadStore().catch(goOnUnstored));
    } else {
      channel.update({ threadId: firstThreadId(id) });
    }
    // To a backend that cannot be joined, resuming is a new turn, which a stopped reply must not get.
    const isJoined = port.reattaches || (port.openThreads && !port.ownsHistory);
    const when = isJoined ? "unfinished" : "cut-off";
    if (options.resume)
      void tasks.whenLoaded(() => runtime.command({ type: "resume", when, rejoin: true }));
  }

  /** Actions start the chat's I/O, and wait for it to load. */
  function guard(name: string, action: (...values: unknown[]) => unknown): typeof action {
    return (...values) => {
      if (runtime.state.isClosed) {
        if (QUIET_WHEN_DISPOSED.test(name)) return Promise.resolve();
        return Promise.reject(fatal("invalid_options", `${name} was called on a disposed chat.`));
      }
      if (name === "setMessages" && port.ownsHistory) {
        throw fatal("unsupported", "The server keeps the history, so a page cannot set it.");
      }
      start();
      // It was called in good time, so a `dispose` in the meantime is no error. A message is queued.
      const isDropped = (): unknown => runtime.state.isClosed && !/^(send|edit)Message$/.test(name);
      return tasks.whenLoaded(() => (isDropped() ? undefined : action(...values)));
    };
  }

  const actions = Object.entries(createActions(runtime, loadStore));
  const chat: Chat & { [INTERNALS]: ChatInternals } = {
    [INTERNALS]: {
      fileOptions: options,
      checkFile: (type) => port.checkFile?.(type, runtime.state.selection),
      storageScope: storage || port.openThreads ? `${storage?.tabs?.name ?? ""}/${id}` : undefined,
      sentId: () => runtime.turn?.request.draft?.message.id,
      note: (id, notes) => runtime.dispatch({ type: "note", id, notes }),
      message: (id) => (runtime.read(), nodeOf(runtime.state.tree, id)?.message),
      store: () => runtime.store,
      isFollowing: () => runtime.state.phase.name === "following",
    },
    ...(Object.fromEntries(
      actions.map(([name, action]) => [name, guard(name, action)]),
    ) as object as ChatActions),
    getState: runtime.read,

    subscribe(listener) {
      const unsubscribe = subscribers.add(listener);
      // Subscribing is part of rendering on a server, where it must start nothing.
      if (!hasStarted && !runtime.state.isClosed && typeof document !== "undefined") {
        start();
        // A run reports a failure to load, when there is one to fail.
        port.warm().catch(() => {});
      }
      return unsubscribe;
    },

    listen(listener, wishes) {
      const entry = { ...wishes, listener };
      listeners.entries.add(entry);
      runtime.turn?.engine?.relisten?.();
      return () => {
        listeners.entries.delete(entry);
        runtime.turn?.engine?.relisten?.();
      };
    },

    settled() {
      start();
      return tasks.settled();
    },

    dispose() {
      if (runtime.state.isClosed) return;
      runtime.dispatch({ type: "leave", isClosing: true });
      if (port.openThreads) runtime.store?.close();
      else void tasks.whenLoaded(() => runtime.store?.close());
      subscribers.clear();
      listeners.entries.clear();
    },
  };
  return chat as unknown as Chat<M>;
}
