// Checks each action's arguments, and turns it into a command for the machine or the thread backend.

import { check, fatal } from "../../shim/error.js";
import type { Message } from "../../shim/message.js";
import { checkJson, checkMessages, type DraftInput, draftMessage } from "../../shim/run/input.js";
import type { Selection } from "../../shim/run/port.js";
import { checkChoice, checkModel } from "../../shim/run/validate.js";
import { importLazily } from "../../shim/wasm/lazy.js";
import type { ThreadActions, ThreadBackend } from "../thread/backend.js";
import type { ChatOperation } from "../thread/chat-rules.js";
import { queuedIn } from "../thread/queue.js";
import type { ThreadRequest } from "../thread/state.js";
import { senderOf } from "./machine/selectors.js";
import type { Runtime } from "./runtime.js";
import type { ChatActions, LaterActions } from "./types.js";

export const loadExtras: () => Promise<typeof import("./extras.js")> = /* @__PURE__ */ importLazily(
  () => import("./extras.js"),
  "rate",
);

/** `loadBackend` gives the backend of a chat that keeps its own threads. */
export function createActions(
  runtime: Runtime,
  loadBackend: () => Promise<ThreadBackend>,
): ChatActions {
  const { port, options, activity, listeners, need } = runtime;
  const messages = (): Message[] => runtime.read().messages;

  /** The chat can always change its own part of the queue. */
  function isQueuedHere(id: string | undefined): id is string {
    if (id !== undefined && queuedIn(runtime.state.thread, id)) return true;
    if (runtime.read().queue.some((message) => message.id === id))
      need("changeQueue", "change its queue");
    return false;
  }

  /** An operation that need not wait for a run. */
  function change(request: ThreadRequest & ChatOperation): Promise<void> | void {
    return runtime.backend?.submit?.(request) ?? runtime.change(request);
  }

  function select(selection: Selection): Promise<void> | void {
    const before = runtime.read();
    const changed = change({ op: "select", ...selection });
    const { mode, model } = runtime.read();
    if (mode && mode !== before.mode) listeners.emit({ type: "mode.changed", mode });
    if (model && model !== before.model) listeners.emit({ type: "model.changed", model });
    return changed;
  }

  function laterAction<Name extends keyof LaterActions>(name: Name): LaterActions[Name] {
    return ((...values: never[]) =>
      runtime.withLater(({ createActions }) => {
        return (createActions(runtime)[name] as (...values: never[]) => unknown)(...values);
      })) as LaterActions[Name];
  }

  function threadAction<Name extends keyof ThreadActions>(name: Name): ThreadActions[Name] {
    return (async (...values: unknown[]) => {
      if (runtime.actOnThreads) return runtime.actOnThreads(name, values);
      if (port.openThreads) throw fatal("network", "The threads could not be opened.");
      const act = (): unknown => runtime.actOnThreads?.(name, values);
      return activity.load(loadBackend().then(act));
    }) as ThreadActions[Name];
  }

  const actions: ChatActions = {
    async sendMessage(input, request) {
      if (input === undefined || input === null) {
        return runtime.withLater(({ resume }) => resume(runtime, { options: request }));
      }
      if (typeof input === "object" && input.messageId !== undefined) {
        return actions.editMessage(input.messageId, input, request);
      }
      const draft = draftMessage(input as DraftInput, options);
      const { id, parts } = draft.message;
      if (parts.some((part) => part.type === "file")) need("files", "take files");
      const { queue } = runtime.read();
      const { state } = runtime;
      const isUnsent = queue.some((one) => one.id === id) || senderOf(state, id);
      check(!isUnsent && !state.thread.tree.nodes.has(id), "input.id", "unique");
      const { whenBusy = "queue" } = options;
      return runtime.command({ type: "send", id, whenBusy, options: request }, draft);
    },

    stop: async () => runtime.command({ type: "stop" }),

    setMessages(update) {
      const before = messages();
      const next = [...checkMessages(typeof update === "function" ? update(before) : update)];
      next.forEach((one, at) => one === before[at] || checkJson(one, `messages[${at}]`));
      runtime.dispatch({ type: "command", command: { type: "setMessages", messages: next } });
    },

    clearError() {
      runtime.dispatch({ type: "error" });
      void change({ op: "clearError" });
    },

    removeQueued(id) {
      const isQueued = runtime.read().queue.some((message) => message.id === id);
      if (isQueued) runtime.reading.get(id)?.cancel?.();
      if (isQueued && isQueuedHere(id)) void change({ op: "unqueue", messageId: id });
    },

    async sendQueued(id = runtime.read().queue[0]?.id) {
      if (isQueuedHere(id)) return runtime.command({ type: "sendQueued", id });
    },

    async setMode(mode) {
      need("setMode", "change the mode");
      if (runtime.backend?.setMode) return runtime.backend.setMode(mode);
      const ids = runtime.read().modes.map(({ id }) => id);
      if (port.initial || ids.length > 0) checkChoice(mode ?? null, "mode", ids);
      return select({ mode });
    },

    async setModel(model) {
      need("setModel", "change the model");
      checkModel(model, "");
      if (runtime.backend?.setModel) return runtime.backend.setModel(model);
      return select({ model });
    },

    regenerate: laterAction("regenerate"),
    editMessage: laterAction("editMessage"),
    resumeStream: laterAction("resumeStream"),
    rateMessage: (id, rating) =>
      activity.track(loadExtras().then(({ rate }) => rate(runtime, id, rating))),
    setGoal: laterAction("setGoal"),
    addToolApprovalResponse: laterAction("addToolApprovalResponse"),
    addToolOutput: laterAction("addToolOutput"),
    cancelTask: laterAction("cancelTask"),
    switchBranch: laterAction("switchBranch"),
    loadMoreThreads: async () => runtime.backend?.loadMoreThreads?.(),
    newThread: threadAction("newThread"),
    switchThread: threadAction("switchThread"),
    renameThread: threadAction("renameThread"),
    deleteThread: threadAction("deleteThread"),
    exportThread: threadAction("exportThread"),
    importThread: threadAction("importThread"),
  };
  return actions;
}
