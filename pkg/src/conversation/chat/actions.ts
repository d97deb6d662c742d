// Checks each action's arguments, and turns it into a command for the machine or the thread store.

import { check, fatal } from "../../shim/error.js";
import { allToolParts, type Message } from "../../shim/message.js";
import {
  checkJson,
  checkJsonValue,
  checkMessages,
  type DraftInput,
  draftMessage,
} from "../../shim/run/input.js";
import { applyReplies } from "../../shim/run/pending.js";
import type { Abilities } from "../../shim/run/state.js";
import type { Selection, ThreadActions, ThreadStore } from "../thread/backend.js";
import type { Reply } from "../../shim/run/types.js";
import { checkChoice, checkModel } from "../../shim/run/validate.js";
import { siblingOf } from "../thread/tree.js";
import { importLazily } from "../../shim/wasm/lazy.js";
import { wasCut } from "./machine/plan.js";
import { idOf, visibleTree } from "./machine/selectors.js";
import type { Runtime } from "./runtime.js";
import type { ChatActions, RequestOptions } from "./types.js";

export const loadExtras: () => Promise<typeof import("./extras.js")> = /* @__PURE__ */ importLazily(
  () => import("./extras.js"),
  "rate",
);

/** `loadStore` gives the store of a chat that keeps its own threads. */
export function createActions(
  runtime: Runtime,
  loadStore: () => Promise<ThreadStore>,
): ChatActions {
  const { port, options, tasks, listeners } = runtime;
  const messages = (): Message[] => runtime.read().messages;

  function indexOf(id: string): number {
    const index = messages().findIndex((message) => message.id === id);
    check(index >= 0, "messageId", `the id of a visible message, not "${id}"`);
    return index;
  }

  function need(ability: keyof Abilities, action: string): void {
    if (!runtime.read().abilities[ability])
      throw fatal("unsupported", `This backend cannot ${action}.`);
  }

  /** The chat can always change its own part of the queue. */
  function isQueuedHere(id: string | undefined): id is string {
    if (runtime.state.unsent.some((one) => idOf(one) === id)) return true;
    if (runtime.read().queue.some((message) => message.id === id))
      need("changeQueue", "change its queue");
    return false;
  }

  function reply(given: Reply, request: RequestOptions | undefined): Promise<void> {
    // This throws for a call that does not exist, or for the wrong kind of answer.
    applyReplies(messages(), [given]);
    return runtime.command({ type: "reply", reply: given, options: request });
  }

  function select(selection: Selection): void {
    const before = runtime.read();
    runtime.dispatch({ type: "select", selection });
    const { mode, model } = runtime.read();
    if (mode && mode !== before.mode) listeners.emit({ type: "mode.changed", mode });
    if (model && model !== before.model) listeners.emit({ type: "model.changed", model });
  }

  function threadAction<Name extends keyof ThreadActions>(name: Name): ThreadActions[Name] {
    return (async (...values: unknown[]) => {
      const call = (store: ThreadStore | undefined): Promise<unknown> => {
        const action = store?.[name] as ((...values: unknown[]) => Promise<unknown>) | undefined;
        if (!action) throw fatal("unsupported", `This backend has no ${name}.`);
        return action.apply(store, values);
      };
      const mayLeave = !/^(rename|export)/.test(name);
      if (!port.openThreads) return tasks[mayLeave ? "load" : "track"](loadStore().then(call));
      const done = call(runtime.store);
      if (
        mayLeave &&
        !port.ownsHistory &&
        (name !== "deleteThread" || values[0] === runtime.read().threadId)
      ) {
        runtime.dispatch({ type: "removeQueued", ids: runtime.state.unsent.map(idOf) });
      }
      return tasks.track(done);
    }) as ThreadActions[Name];
  }

  const actions: ChatActions = {
    async sendMessage(input, request) {
      if (input === undefined || input === null) {
        return runtime.command({ type: "resume", when: "unfinished", options: request });
      }
      if (typeof input === "object" && input.messageId !== undefined) {
        return actions.editMessage(input.messageId, input, request);
      }
      const draft = draftMessage(input as DraftInput, options);
      const { id, parts } = draft.message;
      if (parts.some((part) => part.type === "file")) need("files", "take files");
      const { queue } = runtime.read();
      const { state, store, turn } = runtime;
      const isUnsent = queue.some((one) => one.id === id) || state.unsent.map(idOf).includes(id);
      check(!isUnsent && !state.tree.nodes.has(id), "input.id", "unique");
      const { whenBusy = "queue" } = options;
      if (store?.followUp && turn && !turn.signal.aborted && whenBusy === "queue") {
        if ((await store.followUp(draft, request)) !== false) return;
      }
      return runtime.command({ type: "send", id, whenBusy, options: request }, draft);
    },

    async stop() {
      const { store, turn } = runtime;
      if (port.openThreads && store?.stop && !turn) return store.stop();
      return runtime.command({ type: "stop" });
    },

    async regenerate({ messageId, ...request } = {}) {
      const replaced = messages().slice(messageId === undefined ? -1 : indexOf(messageId));
      if (replaced.some(({ role }) => role === "assistant"))
        need("regenerate", "regenerate a reply");
      return runtime.command({ type: "regenerate", messageId, options: request });
    },

    async editMessage(replacedId, input, request) {
      need("edit", "edit a message");
      const reading = runtime.reading.get(replacedId);
      if (reading) await reading.whole;
      const original = messages()[indexOf(replacedId)] as Message;
      check(original.role === "user", "messageId", "the id of a user message");
      const fields = (typeof input === "string" ? { text: input } : input) as DraftInput;
      const files = fields.parts ? [] : original.parts.filter((part) => part.type === "file");
      const draft = draftMessage({ files, ...fields, id: undefined }, options);
      const { id } = draft.message;
      return runtime.command({ type: "edit", id, replacedId, options: request }, draft);
    },

    setMessages(update) {
      const before = messages();
      const next = [...checkMessages(typeof update === "function" ? update(before) : update)];
      next.forEach((one, at) => one === before[at] || checkJson(one, `messages[${at}]`));
      runtime.dispatch({ type: "command", command: { type: "setMessages", messages: next } });
    },

    async resumeStream(given) {
      const { continue: keepsText, ...options } = given ?? {};
      if (keepsText) return (await tasks.track(loadExtras())).continueReply(runtime, options);
      const last = messages().at(-1);
      await runtime.command({ type: "resume", when: "unfinished", rejoin: true, options });
      // Such a backend may still have had a run to join.
      if (wasCut(last) && runtime.wasSkipped) need("retry", "go on with a run that has ended");
    },

    rateMessage: (id, rating) =>
      tasks.track(loadExtras().then(({ rate }) => rate(runtime, id, rating))),

    clearError: () => runtime.dispatch({ type: "error" }),

    async addToolApprovalResponse({ id, options: request, ...answer }) {
      if (answer.always && answer.approved && !runtime.read().abilities.always) {
        listeners.emit({
          type: "notice",
          text: "The backend has not allowed `always`, so it may ask again.",
        });
      }
      const call = allToolParts(messages()).find((part) => part.approval?.id === id);
      return reply({ ...answer, toolCallId: call?.toolCallId ?? id }, request);
    },

    async addToolOutput({ toolCallId, options: request, ...result }) {
      const { output, errorText } = result as { output?: unknown; errorText?: string };
      checkJsonValue(output, "output");
      return reply(
        { toolCallId, ...(errorText === undefined ? { output } : { errorText }) },
        request,
      );
    },

    switchBranch(id, index) {
      const shown = messages();
      const sibling = siblingOf(visibleTree(runtime.state), id, index);
      check(sibling, "switchBranch", "given a message and a sibling of it");
      if (shown.some((message) => message.id === sibling)) return;
      runtime.dispatch({ type: "command", command: { type: "switchBranch", id: sibling } });
      runtime.store?.branchSwitched?.();
    },

    removeQueued(id) {
      const isQueued = runtime.read().queue.some((message) => message.id === id);
      if (isQueued) runtime.reading.get(id)?.cancel?.();
      if (!isQueued || !isQueuedHere(id) || runtime.store?.changeQueued?.("unqueue", id)) return;
      runtime.dispatch({ type: "removeQueued", ids: [id] });
    },

    async sendQueued(id = runtime.read().queue[0]?.id) {
      if (!isQueuedHere(id)) return;
      return (
        runtime.store?.changeQueued?.("sendQueued", id) ??
        runtime.command({ type: "sendQueued", id })
      );
    },

    async setMode(mode) {
      need("setMode", "change the mode");
      if (runtime.store?.setMode) return runtime.store.setMode(mode);
      const ids = runtime.read().modes.map(({ id }) => id);
      if (port.initial || ids.length > 0) checkChoice(mode ?? null, "mode", ids);
      select({ mode });
    },

    async setModel(model) {
      need("setModel", "change the model");
      checkModel(model, "");
      if (runtime.store?.setModel) return runtime.store.setModel(model);
      select({ model });
    },

    loadMoreThreads: async () => runtime.store?.loadMoreThreads?.(),
    newThread: threadAction("newThread"),
    switchThread: threadAction("switchThread"),
    renameThread: threadAction("renameThread"),
    deleteThread: threadAction("deleteThread"),
    exportThread: threadAction("exportThread"),
    importThread: threadAction("importThread"),
  };
  return actions;
}
