import type { Queued } from "../chat/queue.js";
import type { Runner } from "../chat/runner.js";
import { Tree } from "../chat/tree.js";
import { type Message, textOf } from "../message.js";
import type { Replica } from "./replica.js";
import type { ThreadRecord } from "./types.js";

const TITLE_LENGTH = 60;

/** Carries changes between the chat and the replica of the thread that it shows. */
export class View {
  /** As last seen, so that only what changes here is written over another tab's choice. */
  #head: string | undefined;
  #first: Message | undefined;
  #selection: Runner["selection"] | undefined;
  #choices: string | undefined;

  constructor(
    private readonly runner: Runner,
    private readonly replica: Replica,
  ) {}

  /** Clears what belonged to the thread before. */
  enter(): void {
    const { runner, replica } = this;
    const { store, queue } = runner;
    if (store.tree !== replica.tree) {
      store.tree = new Tree();
      store.show([]);
      store.tree = replica.tree;
      const blank = { goal: undefined, appState: undefined, error: undefined, notices: [] };
      store.display.update({ ...blank, status: "ready", shell: {}, subagents: {} });
      runner.replies = [];
      queue.clear();
    }
    store.display.update({ threadId: replica.record.id });
  }

  /** Copies the chat's changes into the replica. */
  capture(): void {
    const { runner, replica } = this;
    const { messages, queue } = runner.store.getState();
    replica.tree.record(messages, "keep");
    const last = messages.at(-1);
    // If the page dies before the next step, a steer comes back as a queued message.
    replica.setQueue([...runner.steers.filter((steer) => !holdsSteer(last, steer)), ...queue]);

    if (last?.id !== this.#head || (last && replica.changedIds().includes(last.id))) {
      replica.edit({ head: (this.#head = last?.id) });
    }
    const first = messages.find((message) => message.role === "user");
    if (first !== this.#first && !replica.record.named) replica.edit({ title: titleOf(first) });
    this.#first = first;
    if (runner.selection !== this.#selection) replica.edit(this.#choicesToStore());
    this.#selection = runner.selection;
  }

  shelve(): void {
    const { waiting, queue, store } = this.runner;
    const last = store.getState().messages.at(-1);
    const drafts = [...waiting].filter((draft) => !holdsSteer(last, draft.message));
    waiting.clear();
    if (drafts.length > 0) queue.set([...queue.entries, ...drafts.map((draft) => ({ draft }))]);
    queue.abandon();
  }

  /** Shows what the replica holds. A run of this tab keeps its branch on show. */
  present(keepsHead = false): void {
    const { runner, replica } = this;
    const { store } = runner;
    const { tree, record } = replica;
    const head = runner.turn || keepsHead ? this.#head : record.head;
    const isLost = head === undefined ? !runner.turn : !tree.nodes.has(head);
    const messages = tree.pathTo((isLost ? [...tree.nodes.keys()].at(-1) : head) ?? "");
    const shown = store.getState().messages;
    const isSame = messages.length === shown.length && messages.every((m, at) => m === shown[at]);
    store.show(isSame ? shown : messages);
    this.#head = messages.at(-1)?.id;
    this.#first = messages.find((message) => message.role === "user");
    this.#restoreChoices(record);
    this.#presentQueue();
  }

  #presentQueue(): void {
    const { queue, steers } = this.runner;
    const before = queue.entries;
    const entries = this.replica.queue
      .filter((message) => !steers.includes(message))
      .map((message): Queued => {
        const known = before.find(({ draft }) => draft.message.id === message.id);
        return known?.draft.message === message ? known : { ...known, draft: { message } };
      });
    if (entries.length === before.length && entries.every((one, at) => one === before[at])) return;
    // Another tab has sent or removed these.
    for (const { draft, resolve } of before) {
      if (!entries.some((entry) => entry.draft.message.id === draft.message.id)) resolve?.();
    }
    queue.set(entries);
  }

  #choicesToStore(): Partial<ThreadRecord> {
    const { selection, port } = this.runner;
    const { mode, model: choice } = selection;
    const {
      model,
      baseURL = port.baseURL,
      dialect,
    } = typeof choice === "object" ? choice : { model: choice };
    // The id alone would reach the agent's own host, in the dialect that the id suggests.
    const isRestorable = model !== undefined && baseURL === port.baseURL && !dialect;
    const modelOrigin = isRestorable ? originOf(port.baseURL) : undefined;
    return { mode, model: isRestorable ? model : undefined, modelOrigin };
  }

  #restoreChoices({ mode, model, modelOrigin, revision }: ThreadRecord): void {
    const { runner } = this;
    const { store, port, selection } = runner;
    const choices = JSON.stringify([mode, model, modelOrigin]);
    if (choices === this.#choices) return;
    this.#choices = choices;
    // A new thread goes on with what was chosen before it.
    if (revision === 0 || JSON.stringify(Object.values(this.#choicesToStore())) === choices) {
      if (revision > 0) this.#selection = selection;
      return;
    }
    const isKnown = !port.initial || store.getState().modes.some(({ id }) => id === mode);
    const next = {
      mode: isKnown ? mode : undefined,
      // Settings are the app's, which may have chosen another host for good reason.
      model: typeof selection.model === "object" ? selection.model : undefined,
    } as Runner["selection"];
    if (modelOrigin === originOf(port.baseURL)) next.model ??= model;
    this.#selection = runner.selection = next;
    runner.showSelection();
  }
}

function holdsSteer(reply: Message | undefined, { id }: Message): boolean {
  return !!reply?.parts.some((part) => part.type === "steering-message" && part.id === id);
}

export function titleOf(message: Message | undefined): string | undefined {
  if (!message) return undefined;
  const file = message.parts.find((part) => part.type === "file");
  const text = textOf(message).trim() || file?.filename || "";
  // By code point, so that no emoji is halved.
  const letters = [...text.slice(0, 1000).replace(/\s+/g, " ")];
  if (letters.length <= TITLE_LENGTH) return letters.join("") || undefined;
  return `${letters
    .slice(0, TITLE_LENGTH - 1)
    .join("")
    .trimEnd()}…`;
}

/** Never the whole URL, whose other parts can hold a key. */
function originOf(url = ""): string {
  try {
    return new URL(url, globalThis.location?.href).origin;
  } catch {
    return "";
  }
}
