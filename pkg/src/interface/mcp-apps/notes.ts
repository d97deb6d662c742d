// What a view keeps with its message: its state, its model context and what it may always call.

import type { Chat } from "../../conversation/chat/types.js";
import { internalsOf } from "../../conversation/chat/internals.js";
import { notesOf, type ViewNotes } from "../../shim/message.js";
import { sequence } from "../../shim/sequence.js";
import { viewNotesOf } from "../../tools/mcp/views.js";

/** For the state, and for the model context, as UTF-8 JSON. */
export const MAX_NOTE_BYTES: number = 64 * 1024;

/** Saves one view's notes, one write at a time. Changes that come meanwhile share the next. */
export class NoteWriter {
  #next: { change: ViewNotes; done: Promise<void> } | undefined;
  readonly #inTurn = sequence();

  constructor(
    private readonly chat: Chat,
    private readonly messageId: string,
    private readonly toolCallId: string,
  ) {}

  /** Resolves once the change is stored. */
  save(change: ViewNotes): Promise<void> {
    const json = JSON.stringify(change.state ?? change.context ?? null);
    if (new TextEncoder().encode(json).length > MAX_NOTE_BYTES) {
      throw new Error(`A view may keep ${MAX_NOTE_BYTES} bytes.`);
    }
    this.#next ??= { change: {}, done: this.#inTurn(() => this.#write()) };
    Object.assign(this.#next.change, change);
    return this.#next.done;
  }

  async #write(): Promise<void> {
    const { chat, messageId, toolCallId } = this;
    const internals = internalsOf(chat);
    const backend = internals?.backend();
    // A change to the message that another tab or a server is writing would clash with that run.
    const isWrittenElsewhere = (): unknown =>
      backend?.submit
        ? internals?.message(messageId)?.status === "running"
        : internals?.isFollowing();
    while (isWrittenElsewhere()) await nextChange(chat);
    const change = this.#next?.change;
    this.#next = undefined;

    // A view that is being taken down may be in a branch that is no longer shown.
    const message = internals?.message(messageId);
    if (!internals || !message) throw new Error("The view's message is no longer in the chat.");
    const before = viewNotesOf(message, toolCallId);
    const json = JSON.stringify({ ...before, ...change });
    if (json !== JSON.stringify(before)) {
      const notes = JSON.parse(json) as ViewNotes;
      await backend?.submit?.({ op: "view", messageId, toolCallId, notes });
      internals.note(messageId, { views: { ...notesOf(message).views, [toolCallId]: notes } });
    }
    if ((await backend?.save?.()) === false)
      throw new Error("The chat's storage could not be written.");
  }
}

function nextChange(chat: Chat): Promise<void> {
  const state = chat.getState();
  return new Promise((resolve) => {
    const unsubscribe = chat.subscribe((now) => {
      if (now === state) return;
      resolve();
      queueMicrotask(() => unsubscribe());
    });
  });
}
