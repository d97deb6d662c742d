import { checkChoice, checkModel } from "../agent/validate.js";
import { check, fatal } from "../error.js";
import { allToolParts, type Message, notesOf } from "../message.js";
import { checkMessages, type Draft, type DraftInput, draftMessage } from "../run/input.js";
import { abandon, withoutPending } from "../run/pending.js";
import type { Keeper, ThreadActions } from "./keeper.js";
import type { Queued } from "./queue.js";
import type { Runner } from "./runner.js";
import type { ChatActions, RequestOptions } from "./types.js";

export function createActions(runner: Runner, loadKeeper: () => Promise<Keeper>): ChatActions {
  const { queue, store, options, port } = runner;
  const messages = (): Message[] => store.getState().messages;

  function indexOf(id: string): number {
    const index = messages().findIndex((message) => message.id === id);
    check(index >= 0, "messageId", `the id of a visible message, not "${id}"`);
    return index;
  }

  async function sendWhileBusy(draft: Draft, request?: RequestOptions): Promise<void> {
    const { turn, waiting } = runner;
    if (!turn && !runner.keeper?.elsewhere) return runner.send(draft, request);
    switch (options.whenBusy) {
      case "drop":
        return;
      case "interrupt":
        waiting.add(draft);
        return runner.afterStopping(() => waiting.delete(draft) && runner.send(draft, request));
      case "steer": {
        if (!turn) break;
        const { threadId } = store.getState();
        waiting.add(draft);
        const taken = await runner.track(turn.steer(draft).catch(() => false));
        if (!waiting.delete(draft)) return;
        if (taken === true && !turn.result) runner.steers.push(draft.message);
        if (taken) {
          await runner.keeper?.save();
          await turn.done;
          return void (await runner.keeper?.save());
        }
        if (threadId !== store.getState().threadId) return;
        if (!runner.turn && turn.result?.status === "complete") return runner.send(draft, request);
      }
    }
    const sent = runner.link?.followUp?.(draft) ?? queue.add(draft, request);
    if (turn?.signal.aborted) queue.hold();
    return sent;
  }

  function refuseBranching(): void {
    if (port.keepsHistory) throw fatal("unsupported", "This backend's history cannot branch.");
  }

  async function goOn(request: Parameters<Runner["resume"]>[0]): Promise<void> {
    if (runner.turn) return void (await runner.turn.done);
    const elsewhere = runner.keeper?.elsewhere;
    if (elsewhere) return elsewhere.after(() => resumeIfCutOff(runner));
    // Only a backend knows whether it has a run to join.
    if ((!port.initial && request?.rejoin) || isUnfinished(runner)) return runner.resume(request);
  }

  function select(choice: Runner["selection"]): void {
    const before = store.getState();
    runner.selection = { ...runner.selection, ...choice };
    runner.showSelection();
    // The same id on another host changes nothing on show, but must not be restored.
    store.onChange?.(true);
    const { mode, model } = store.getState();
    if (mode && mode !== before.mode) runner.emit({ type: "mode.changed", mode });
    if (model && model !== before.model) runner.emit({ type: "model.changed", model });
  }

  function threadAction<Name extends keyof ThreadActions>(name: Name): ThreadActions[Name] {
    return (async (...values: unknown[]) => {
      type Owner = Record<string, (...values: unknown[]) => Promise<unknown>>;
      const link = runner.link as Owner | undefined;
      if (!link?.[name]) {
        if (link?.switchThread) throw fatal("unsupported", `This backend has no ${name}.`);
        const done = loadKeeper().then((keeper) => (keeper as object as Owner)[name]?.(...values));
        return /^(rename|export)/.test(name) ? runner.track(done) : runner.load(done);
      }
      const isShown = name === "deleteThread" && values[0] === store.getState().threadId;
      if (isShown || /^(new|switch)/.test(name)) queue.clear();
      return runner.track(link[name](...values));
    }) as ThreadActions[Name];
  }

  const actions: ChatActions = {
    async sendMessage(input, request) {
      if (input === undefined || input === null) return goOn(request);
      if (typeof input === "object" && input.messageId !== undefined) {
        return actions.editMessage(input.messageId, input, request);
      }
      const draft = draftMessage(input as DraftInput);
      const { id } = draft.message;
      const isQueued = store.getState().queue.some((message) => message.id === id);
      check(!isQueued && !store.tree.nodes.has(id), "input.id", "unique");
      draft.whole?.then(
        (message) => {
          draft.message = message;
          if (queue.entries.some((entry) => entry.draft === draft)) queue.set(queue.entries);
        },
        // The message's own run reports a file that could not be read.
        () => {},
      );
      return sendWhileBusy(draft, request);
    },

    async stop() {
      if (!runner.turn && runner.link?.stop) return runner.link.stop();
      await runner.afterStopping(() => runner.keeper?.save());
    },

    async regenerate({ messageId, ...request } = {}) {
      const find = (): number =>
        messageId === undefined ? messages().length - 1 : indexOf(messageId);
      const isAnswered = messages()
        .slice(find())
        .some(({ role }) => role === "assistant");
      if (isAnswered) refuseBranching();
      return runner.afterStopping(async () => {
        const index = find();
        const target = messages()[index];
        const isReply = target?.role === "assistant";
        if (!target || (isReply && index === 0)) return;
        store.show(withoutPending(messages()));
        const kept = messages().slice(0, isReply ? index : index + 1);
        return runner.begin(kept, { ...request, trigger: "regenerate", replacedId: messageId });
      });
    },

    async editMessage(id, input, request) {
      refuseBranching();
      const original = messages()[indexOf(id)] as Message;
      check(original.role === "user", "messageId", "the id of a user message");
      const fields = (typeof input === "string" ? { text: input } : input) as DraftInput;
      const files = fields.parts ? [] : original.parts.filter((part) => part.type === "file");
      const draft = draftMessage({ files, ...fields, id: undefined });
      return runner.afterStopping(() => {
        store.show(withoutPending(messages()));
        const kept = messages().slice(0, indexOf(id));
        return runner.begin([...kept, draft.message], {
          ...request,
          trigger: "send",
          draft,
          replacedId: id,
        });
      });
    },

    setMessages(update) {
      const before = messages();
      const next = [...checkMessages(typeof update === "function" ? update(before) : update)];
      // A run can go on as long as the message that it is writing, or answering, stays as it is.
      const [last, current] = [next.at(-1), before.at(-1)];
      if (last && last.id === current?.id && last.parts === current.parts) {
        return store.show(next, "prune");
      }
      void runner.afterStopping(() => store.show(next.map(closeIfRunning), "prune"));
    },

    resumeStream: (request) => goOn({ ...request, rejoin: true }),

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
      const shown = messages();
      const sibling = store.tree.siblingOf(id, index);
      check(sibling, "switchBranch", "given a message and a sibling of it");
      if (shown.some((message) => message.id === sibling)) return;
      void runner.afterStopping(() => {
        runner.replies = [];
        store.show(store.tree.pathThrough(sibling));
      });
    },

    removeQueued(id) {
      if (id !== undefined) queue.take(id)?.resolve?.();
    },

    async sendQueued(id) {
      id ??= queue.entries[0]?.draft.message.id;
      const find = (): Queued | undefined =>
        queue.entries.find(({ draft }) => draft.message.id === id);
      if (!find()) return;
      return runner.afterStopping(() => {
        const next = find();
        if (!next) return;
        // The rest follow, whoever queued them.
        for (const entry of queue.entries) entry.resolve ??= () => {};
        queue.isHeld = false;
        return runner.sendQueued(next);
      });
    },

    async setMode(mode) {
      const { link } = runner;
      if (link?.setMode) return link.setMode(mode);
      const ids = store.getState().modes.map(({ id }) => id);
      if (port.initial || ids.length > 0) checkChoice(mode ?? null, "mode", ids);
      select({ mode });
    },

    async setModel(choice) {
      checkModel(choice, "");
      const { link } = runner;
      if (link?.setModel) return link.setModel(choice);
      select({ model: choice });
    },

    newThread: threadAction("newThread"),
    switchThread: threadAction("switchThread"),
    renameThread: threadAction("renameThread"),
    deleteThread: threadAction("deleteThread"),
    exportThread: threadAction("exportThread"),
    importThread: threadAction("importThread"),
  };
  return actions;
}

/** Goes on with a reply that is unfinished, unless somebody chose to end it. */
export async function resumeIfCutOff(runner: Runner): Promise<void> {
  const { reason = "interrupted" } = notesOf(runner.store.getState().messages.at(-1));
  const isCutOff = reason === "interrupted" || reason === "error";
  if (!runner.turn && isCutOff && isUnfinished(runner)) return runner.resume({ rejoin: true });
}

function isUnfinished({ store }: Runner): boolean {
  const { messages, pending } = store.getState();
  const last = messages.at(-1);
  if (last?.role !== "assistant") return last?.role === "user";
  // A message from elsewhere has no status, but may end with results that the model has yet to read.
  const isDone = last.status ? last.status === "complete" : last.parts.at(-1)?.type === "text";
  return !isDone && pending.length === 0;
}

/** A message that says `running` while no run writes it would spin for ever. */
export function closeIfRunning(message: Message): Message {
  return message.status === "running" ? abandon(message, "interrupted") : message;
}
