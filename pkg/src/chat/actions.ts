import { checkChoice, checkModel } from "../agent/validate.js";
import { check, fatal } from "../error.js";
import { allToolParts, type Message } from "../message.js";
import { checkMessages, type Draft, type DraftInput, draftMessage } from "../run/input.js";
import { abandon, withoutPending } from "../run/pending.js";
import type { Link } from "../run/port.js";
import type { Runner } from "./runner.js";
import type { Store } from "./store.js";
import type { ChatActions, ChatOptions, RequestOptions } from "./types.js";

export function createActions(
  store: Store,
  runner: Runner,
  options: ChatOptions,
  getLink: () => Link | undefined,
): ChatActions {
  const { queue } = runner;
  const messages = (): Message[] => store.getState().messages;

  function indexOf(id: string): number {
    const index = messages().findIndex((message) => message.id === id);
    check(index >= 0, "messageId", `the id of a visible message, not "${id}"`);
    return index;
  }

  async function sendWhileBusy(draft: Draft, request?: RequestOptions): Promise<void> {
    const { turn } = runner;
    if (!turn) return runner.send(draft, request);
    switch (options.whenBusy) {
      case "drop":
        return;
      case "interrupt":
        return runner.afterStopping(() => runner.send(draft, request));
      case "steer":
        if (await runner.track(turn.steer(draft).catch(() => false))) return void (await turn.done);
        if (!runner.turn && turn.result?.status === "complete") return runner.send(draft, request);
    }
    return getLink()?.followUp?.(draft) ?? queue.add(draft, request);
  }

  function threadCommand<Name extends keyof ChatActions & `${string}Thread`>(
    name: Name,
  ): ChatActions[Name] {
    return async (...values: string[]) => {
      const command: ((...values: string[]) => Promise<void>) | undefined = getLink()?.[name];
      if (!command) throw fatal("unsupported", `${name} needs a backend that keeps threads.`);
      await command(...values);
    };
  }

  const actions: ChatActions = {
    async sendMessage(input, request) {
      if (input === undefined || input === null) return actions.resumeStream(request);
      if (typeof input === "object" && input.messageId !== undefined) {
        return actions.editMessage(input.messageId, input, request);
      }
      const draft = draftMessage(input as DraftInput);
      check(!store.tree.nodes.has(draft.message.id), "input.id", "unique");
      return sendWhileBusy(draft, request);
    },

    async stop() {
      await runner.afterStopping(() => {});
    },

    async regenerate({ messageId, ...request } = {}) {
      if (messageId !== undefined) indexOf(messageId);
      return runner.afterStopping(async () => {
        const index = messageId === undefined ? messages().length - 1 : indexOf(messageId);
        const target = messages()[index];
        const replacedId = target?.role === "assistant" ? target.id : undefined;
        if (!target || (replacedId && index === 0)) return;
        store.show(withoutPending(messages()), true);
        const kept = messages().slice(0, replacedId ? index : index + 1);
        return runner.begin(kept, { ...request, trigger: "regenerate", replacedId });
      });
    },

    async editMessage(id, input, request) {
      const original = messages()[indexOf(id)] as Message;
      check(original.role === "user", "messageId", "the id of a user message");
      const fields = (typeof input === "string" ? { text: input } : input) as DraftInput;
      const files = fields.parts ? [] : original.parts.filter((part) => part.type === "file");
      const draft = draftMessage({ files, ...fields, id: undefined });
      return runner.afterStopping(() => {
        store.show(withoutPending(messages()), true);
        const kept = messages().slice(0, indexOf(id));
        return runner.begin([...kept, draft.message], { ...request, trigger: "send", draft });
      });
    },

    setMessages(update) {
      const before = messages();
      const next = [...checkMessages(typeof update === "function" ? update(before) : update)];
      // A run can go on as long as the message that it is writing, or answering, stays as it is.
      if (next.length > 0 && next.at(-1)?.parts === before.at(-1)?.parts) return store.show(next);
      void runner.afterStopping(() => store.show(next.map(closeIfRunning)));
    },

    async resumeStream(request) {
      if (runner.turn) return void (await runner.turn.done);
      if (messages().length > 0) return runner.resume(request);
    },

    clearError() {
      if (store.getState().status !== "error") return;
      store.display.update({ status: "ready", error: undefined });
    },

    async addToolApprovalResponse({ id, options: request, ...answer }) {
      const call = allToolParts(messages()).find((part) => part.approval?.id === id);
      return runner.reply({ ...answer, toolCallId: call?.toolCallId ?? id }, request);
    },

    async addToolOutput({ toolCallId, options: request, ...result }) {
      const { output, errorText } = result as { output?: unknown; errorText?: string };
      const reply = errorText === undefined ? { toolCallId, output } : { toolCallId, errorText };
      return runner.reply(reply, request);
    },

    switchBranch(id, index) {
      check(
        store.tree.pathThrough(id, index),
        "switchBranch",
        "given a message and a sibling of it",
      );
      void runner.afterStopping(() => {
        store.tree.record(messages());
        store.show(store.tree.pathThrough(id, index) ?? messages(), true);
      });
    },

    removeQueued(id) {
      if (id !== undefined) queue.take(id)?.resolve();
    },

    async sendQueued(id) {
      const entry = queue.take(id);
      if (!entry) return;
      const run = runner.afterStopping(() => {
        queue.isHeld = false;
        return runner.send(entry.draft, entry.options);
      });
      entry.resolve(run);
      return run;
    },

    async setMode(mode) {
      const link = getLink();
      if (link?.setMode) return link.setMode(mode);
      const { modes, mode: current } = store.getState();
      if (modes.length > 0 || !link)
        checkChoice(
          mode ?? null,
          "mode",
          modes.map(({ id }) => id),
        );
      runner.selection = { ...runner.selection, mode };
      if (mode === current) return;
      store.display.update({ mode });
      runner.emit({ type: "mode.changed", mode });
    },

    async setModel(choice) {
      checkModel(choice, "");
      const link = getLink();
      if (link?.setModel) return link.setModel(choice);
      const model = typeof choice === "string" ? choice : choice.model;
      runner.selection = { ...runner.selection, model: choice };
      store.display.update({ model });
      runner.emit({ type: "model.changed", model });
    },

    newThread: threadCommand("newThread"),
    switchThread: threadCommand("switchThread"),
    renameThread: threadCommand("renameThread"),
    deleteThread: threadCommand("deleteThread"),
  };
  return actions;
}

/** A message that says `running` while no run writes it would spin for ever. */
export function closeIfRunning(message: Message): Message {
  return message.status === "running" ? abandon(message, "interrupted") : message;
}
