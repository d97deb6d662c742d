import { check, fatal, toFailure } from "../../shim/error.js";
import type { AnyMessage, Message } from "../../shim/message.js";
import { checkJson, checkMessages } from "../../shim/run/input.js";
import { portOf } from "../../shim/run/port.js";
import { abilitiesWithout, emptyState } from "../../shim/run/state.js";
import { randomId } from "../../shim/random.js";
import type { ChatPort, ThreadBackend } from "../thread/backend.js";
import { closeIfRunning } from "../thread/changes.js";
import { checkChoice, checkFileOptions } from "../../shim/run/validate.js";
import { importLazily } from "../../shim/wasm/lazy.js";
import { createActions, loadExtras } from "./actions.js";
import { INTERNALS } from "./internals.js";
import { type Later, Runtime } from "./runtime.js";
import type { Chat, ChatActions, ChatOptions } from "./types.js";

const loadLater = /* @__PURE__ */ importLazily(() => import("./later/index.js"), "steps");
const loadStored = /* @__PURE__ */ importLazily(() => import("./backends/stored.js"), "openStored");
const loadRemote = /* @__PURE__ */ importLazily(() => import("./backends/remote.js"), "openRemote");

/** These return nothing that could carry an error, or are fine to call on the way out. */
const QUIET_WHEN_DISPOSED = ["stop", "setMessages", "clearError", "switchBranch", "removeQueued"];
/** These hold what the user typed. */
const KEPT_WHEN_DISPOSED = ["sendMessage", "editMessage"];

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
  const runtime = new Runtime(initial, port, options, loadLater, nameThread);
  const { channel, activity, listeners, subscribers } = runtime;
  let hasStarted = false;

  /** Without a storage, threads are kept in memory from the first thread action on. */
  async function loadBackend(): Promise<ThreadBackend> {
    const [{ openStored }] = await Promise.all([loadStored(), runtime.loadLater()]);
    if (!runtime.backend) openStored(runtime);
    await runtime.backend?.ready;
    return runtime.backend as ThreadBackend;
  }

  function nameThread(messages: Message[]): void {
    const { threadId } = runtime.read();
    // A backend that keeps the threads names them itself.
    if (!(options.titles ?? port.offer?.()?.titles) || !threadId || port.openThreads) return;
    const naming = loadExtras().then((it) =>
      it.nameThread(runtime, threadId, messages, loadBackend),
    );
    void activity.track(naming.catch(() => {}));
  }

  function start(): void {
    if (hasStarted || runtime.state.isClosed) return;
    hasStarted = true;
    const fail = (error: unknown): void => {
      runtime.dispatch({ type: "error", error: toFailure(error, "network") });
    };
    const goOnUnstored = (error: unknown): void => {
      channel.update({ storageError: toFailure(error, "storage"), threadId: randomId() });
    };
    if (port.openThreads) {
      void activity.load(
        Promise.all([loadRemote(), runtime.loadLater()])
          .then(([{ openRemote }]) => openRemote(runtime))
          .catch(fail),
      );
    } else if (storage) {
      void activity.load(loadBackend().catch(goOnUnstored));
    } else {
      // The app that gives an id and keeps no threads means that id for its backend's conversation.
      channel.update({ threadId: id && id !== "default" ? id : randomId() });
    }
    // To a backend that cannot be joined, resuming is a new turn, which a stopped reply must not get.
    const isJoined = port.reattaches || (port.openThreads && !port.ownsHistory);
    const when = isJoined ? "unfinished" : "cut-off";
    if (!options.resume) return;
    const resume = (later: Later): Promise<void> => later.resume(runtime, { when, rejoin: true });
    void activity.whenLoaded(async () => runtime.withLater(resume)).catch(fail);
  }

  async function warm(): Promise<void> {
    const [later] = await Promise.all([runtime.loadLater(), port.warm()]);
    await activity.whenLoaded(() => {
      if (runtime.activeRun) return undefined;
      later.rehearse(createChat);
      return port.warm(runtime.read().messages);
    });
  }

  /** Actions start the chat's I/O, and wait for it to load. */
  function guard(name: string, action: (...values: unknown[]) => unknown): typeof action {
    return (...values) => {
      if (runtime.state.isClosed) {
        if (QUIET_WHEN_DISPOSED.includes(name)) return Promise.resolve();
        return Promise.reject(fatal("invalid_options", `${name} was called on a disposed chat.`));
      }
      if (name === "setMessages" && port.ownsHistory) {
        throw fatal("unsupported", "The server keeps the history, so a page cannot set it.");
      }
      start();
      // It was called in good time, so a `dispose` in the meantime is no error. A message is queued.
      const isDropped = (): unknown => runtime.state.isClosed && !KEPT_WHEN_DISPOSED.includes(name);
      return activity.whenLoaded(() => (isDropped() ? undefined : action(...values)));
    };
  }

  const actions = Object.entries(createActions(runtime, loadBackend));
  const chat: Chat & { [INTERNALS]: Runtime } = {
    [INTERNALS]: runtime,
    ...(Object.fromEntries(
      actions.map(([name, action]) => [name, guard(name, action)]),
    ) as object as ChatActions),
    getState: runtime.read,

    subscribe(listener, { throttleMs = 0 } = {}) {
      const unsubscribe = subscribers.add(listener, throttleMs);
      // Subscribing is part of rendering on a server, where it must start nothing.
      if (!hasStarted && !runtime.state.isClosed && typeof document !== "undefined") {
        start();
        // A run reports a failure to load, when there is one to fail.
        warm().catch(() => {});
      }
      return unsubscribe;
    },

    listen(listener, wishes) {
      const entry = { ...wishes, listener };
      listeners.entries.add(entry);
      runtime.activeRun?.control?.relisten?.();
      return () => {
        listeners.entries.delete(entry);
        runtime.activeRun?.control?.relisten?.();
      };
    },

    settled() {
      start();
      return activity.settled();
    },

    dispose() {
      if (runtime.state.isClosed) return;
      runtime.dispatch({ type: "leave", isClosing: true });
      // What was typed while the threads loaded is first handed to whatever keeps them.
      if (port.keepsHistory && runtime.backend) runtime.backend.close();
      else void activity.whenLoaded(() => runtime.backend?.close());
      runtime.pageTasks?.then(
        (it) => it.close(),
        () => {},
      );
      subscribers.clear();
      listeners.entries.clear();
    },
  };
  return chat as unknown as Chat<M>;
}
