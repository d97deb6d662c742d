import {
  allToolParts,
  mapToolParts,
  type Message,
  notesOf,
  withNotes,
} from "../../shim/message.js";
import { withoutUnchecked } from "../../conversation/storage/format.js";
import { type Masker, revealErrors } from "../mask.js";
import type { Change } from "./change.js";
import type { RunRecord } from "./format.js";
import type { Thread } from "./thread.js";

/** Keeps a thread level with the messages of its run, which hold errors unmasked. */
export class Checkpoints {
  /** What the run starts from. */
  readonly messages: Message[];
  /** The run's messages that no write has touched. Only those after them are compared. */
  #untouched: number;
  /** Each message after those that may be stored. */
  readonly #touched = new Set<string>();
  readonly #startedAt = Date.now();

  constructor(
    private readonly thread: Thread,
    private readonly masker: Masker,
  ) {
    const stored = thread.pathTo(thread.record.head);
    this.messages = stored.map((message) => {
      const errors = thread.node(message.id)?.errors;
      return errors ? mapToolParts(message, (part) => revealErrors(part, errors)) : message;
    });
    this.#untouched = stored.length;
    const errors = thread.node(stored.at(-1)?.id ?? "")?.errors ?? {};
    for (const { toolCallId, errorText } of allToolParts(stored.slice(-1))) {
      if (errorText === undefined) continue;
      masker.remember(
        Object.hasOwn(errors, toolCallId) ? errors[toolCallId] : undefined,
        errorText,
      );
    }
  }

  stage(change: Change, messages: readonly Message[]): void {
    const { messageId, requestId } = change.record.run as RunRecord;
    let same = 0;
    while (same < this.#untouched && messages[same] === this.messages[same]) same++;
    for (const { id } of this.messages.slice(same, this.#untouched)) this.#touched.add(id);
    this.#untouched = same;

    const gone = new Set(this.#touched);
    let parentId = messages[same - 1]?.id ?? "";
    for (const message of messages.slice(same)) {
      const { id } = message;
      gone.delete(id);
      this.#touched.add(id);
      if (id === messageId) {
        const { createdAt = this.#startedAt } = notesOf(message);
        const masked = withNotes(this.masker.message(withoutUnchecked(message)), { createdAt });
        const errors = this.masker.hidden(allToolParts([message]));
        change.putMessage(masked, { parentId, requestId, errors });
      } else {
        // Only a guardrail changes another message, and only a user's.
        change.putMessage(message.role === "user" ? message : this.thread.message(id), {
          parentId,
        });
      }
      parentId = id;
    }
    change.record.head = parentId || undefined;
    for (const id of gone) this.#remove(change, id, gone, messages);
  }

  /** For a message that a guardrail blocked, or a reply that ended empty. Its other branches move up. */
  #remove(change: Change, id: string, gone: Set<string>, shown: readonly Message[]): void {
    let parentId = this.thread.node(id)?.parentId;
    if (parentId === undefined) return;
    while (gone.has(parentId)) parentId = this.thread.node(parentId)?.parentId ?? "";
    change.removeMessage(id);
    for (const { message, parentId: above } of this.thread.nodes()) {
      const isStray =
        above === id && !gone.has(message.id) && !shown.some((one) => one.id === message.id);
      if (isStray) change.putMessage(this.thread.message(message.id), { parentId });
    }
  }
}
