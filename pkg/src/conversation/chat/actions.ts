// Checks each action's arguments, and turns it into a command for the machine or the thread backend.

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
import type { Selection } from "../../shim/run/port.js";
import type { ThreadActions, ThreadBackend } from "../thread/backend.js";
import { queuedIn } from "../thread/queue.js";
import { randomId } from "../../shim/random.js";
import type { Reply } from "../../shim/run/types.js";
import { checkChoice, checkModel } from "../../shim/run/validate.js";
import { siblingOf } from "../thread/tree.js";
import { importLazily } from "../../shim/wasm/lazy.js";
import { carryOut, change } from "./commands.js";
import { cutBy } from "./machine/plan.js";
import { senderOf, visibleThread } from "./machine/selectors.js";
import type { Runtime } from "./runtime.js";
import type { ChatActions, RequestOptions } from "./types.js";

export const loadExtras: () => Promise<typeof import("./extras.js")> = /* @__PURE__ */ importLazily(
  () => import("./extras.js"),
  "rate",
);

/** These leave the open thread open, so other actions need not wait for them. */
const STAYING: readonly (keyof ThreadActions)[] = ["renameThread", "exportThread"];

/** `loadBackend` gives the backend of a chat that keeps its own threads. */
export function createActions(
  runtime: Runtime,
  loadBackend: () => Promise<ThreadBackend>,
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
    if (id !== undefined && queuedIn(runtime.state.thread, id)) return true;
    if (runtime.read().queue.some((message) => message.id === id))
      need("changeQueue", "change its queue");
    return false;
  }

  function reply(given: Reply, request: RequestOptions | undefined): Promise<void> {
    // This throws for a call that does not exist, or for the wrong kind of answer.
    applyReplies(messages(), [given]);
    return carryOut(runtime, { type: "reply", reply: given, options: request });
  }

  function resume(fields: { options?: RequestOptions; rejoin?: boolean }): Promise<void> {
    return carryOut(runtime, {
      type: "resume",
      when: "unfinished",
      spareId: randomId(),
      ...fields,
    });
  }

  function select(selection: Selection): Promise<void> | void {
    const before = runtime.read();
    const changed = change(runtime, { op: "select", ...selection });
    const { mode, model } = runtime.read();
    if (mode && mode !== before.mode) listeners.emit({ type: "mode.changed", mode });
    if (model && model !== before.model) listeners.emit({ type: "model.changed", model });
    return changed;
  }

  function threadAction<Name extends keyof ThreadActions>(name: Name): ThreadActions[Name] {
    return (async (...values: unknown[]) => {
      const call = (backend: ThreadBackend | undefined): Promise<unknown> => {
        const action = backend?.[name] as ((...values: unknown[]) => Promise<unknown>) | undefined;
        if (!action) throw fatal("unsupported", `This backend has no ${name}.`);
        return action.apply(backend, values);
      };
      const mayLeave = !STAYING.includes(name);
      if (!port.openThreads) return tasks[mayLeave ? "load" : "track"](loadBackend().then(call));
      const done = call(runtime.backend);
      const leaves = mayLeave && (name !== "deleteThread" || values[0] === runtime.read().threadId);
      // Mastra's threads have no place for what this page has queued.
      for (const { message } of leaves && !port.ownsHistory ? runtime.state.thread.queue : []) {
        runtime.change({ op: "unqueue", messageId: message.id });
      }
      return tasks.track(done);
    }) as ThreadActions[Name];
  }

  const actions: ChatActions = {
    async sendMessage(input, request) {
      if (input === undefined || input === null) {
        return resume({ options: request });
      }
      if (typeof input === "object" && input.messageId !== undefined) {
        return actions.editMessage(input.messageId, input, request);
      }
      const draft = draftMessage(input as DraftInput, options);
      const { id, parts } = draft.message;
      if (parts.some((part) => part.type === "file")) need("files", "take files");
      const { queue } = runtime.read();
      const { state, backend, turn } = runtime;
      const isUnsent = queue.some((one) => one.id === id) || senderOf(state, id);
      check(!isUnsent && !state.thread.tree.nodes.has(id), "input.id", "unique");
      const { whenBusy = "queue" } = options;
      if (backend?.followUp && turn && !turn.signal.aborted && whenBusy === "queue") {
        if ((await backend.followUp(draft, request)) !== false) return;
      }
      return carryOut(runtime, { type: "send", id, whenBusy, options: request }, draft);
    },

    async stop() {
      const { backend, turn } = runtime;
      if (port.openThreads && backend?.stop && !turn) return backend.stop();
      return carryOut(runtime, { type: "stop" });
    },

    async regenerate({ messageId, ...request } = {}) {
      const replaced = messages().slice(messageId === undefined ? -1 : indexOf(messageId));
      if (replaced.some(({ role }) => role === "assistant"))
        need("regenerate", "regenerate a reply");
      return carryOut(runtime, { type: "regenerate", messageId, options: request });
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
      return carryOut(runtime, { type: "edit", id, replacedId, options: request }, draft);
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
      await resume({ rejoin: true, options });
      // Such a backend may still have had a run to join.
      if (cutBy(last) && runtime.wasSkipped) need("retry", "go on with a run that has ended");
    },

    rateMessage: (id, rating) =>
      tasks.track(loadExtras().then(({ rate }) => rate(runtime, id, rating))),

    clearError() {
      runtime.dispatch({ type: "error" });
      void change(runtime, { op: "clearError" });
    },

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
      const sibling = siblingOf(visibleThread(runtime.state).tree, id, index);
      check(sibling, "switchBranch", "given a message and a sibling of it");
      if (shown.some((message) => message.id === sibling)) return;
      void carryOut(runtime, { type: "switchBranch", id: sibling });
    },

    removeQueued(id) {
      const isQueued = runtime.read().queue.some((message) => message.id === id);
      if (isQueued) runtime.reading.get(id)?.cancel?.();
      if (isQueued && isQueuedHere(id)) void change(runtime, { op: "unqueue", messageId: id });
    },

    async sendQueued(id = runtime.read().queue[0]?.id) {
      if (isQueuedHere(id)) return carryOut(runtime, { type: "sendQueued", id });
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
