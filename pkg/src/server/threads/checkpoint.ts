import { withoutUnchecked } from "../../conversation/storage/format.js";
import { isAppended } from "../../conversation/thread/actors.js";
import { nodeOf } from "../../conversation/thread/tree.js";
import {
  allToolParts,
  mapToolParts,
  type Message,
  notesOf,
  withNotes,
} from "../../shim/message.js";
import { sharedLength } from "../../shim/run/fold.js";
import { type Masker, revealErrors } from "../mask.js";
import type { ThreadChange } from "./change.js";
import type { MessageItem } from "./format.js";
import { revealCosts, withHiddenCosts } from "./subagent-costs.js";
import type { LoadedThread } from "./thread.js";

/** Reports a run's messages to its thread. The run's hold errors unmasked, and the thread's do not. */
export class Checkpoints {
  /** What the run starts from. */
  readonly messages: Message[];
  /** The same, as the thread had them. */
  readonly #stored: Message[];
  readonly #startedAt = Date.now();

  constructor(
    private readonly thread: LoadedThread,
    private readonly masker: Masker,
  ) {
    this.#stored = thread.state.tree.path;
    this.messages = revealedPath(thread);
    const last = this.#stored.at(-1);
    if (last) this.#rememberErrors(last);
  }

  stage(change: ThreadChange, messages: readonly Message[]): void {
    const { tree } = change.state;
    const hidden = new Map<string, MessageItem["errors"]>();
    const settled = Math.min(
      sharedLength(messages, this.messages),
      sharedLength(tree.path, this.#stored),
    );
    const untouched = new Set(this.messages.slice(settled));
    const rest = messages.slice(settled).map((message) => {
      const stored = nodeOf(tree, message.id)?.message;
      if (stored && untouched.has(message)) return stored;
      if (message.role !== "assistant") return message;
      if (stored && isAppended(stored)) return { ...message, parts: stored.parts };
      const isReply = message.id === change.data.run?.messageId;
      if (stored && !isReply) this.#rememberErrors(stored);
      // The user may have rated the message, or used its views, since the run read it.
      const { rating, views } = notesOf(stored);
      const { createdAt = isReply ? this.#startedAt : undefined } = notesOf(message);
      const masked = withNotes(this.mask(message), { createdAt, rating, views });
      hidden.set(message.id, withHiddenCosts(this.masker.hidden(allToolParts([message])), message));
      return masked;
    });
    change.apply(
      { op: "progress", messages: tree.path.slice(0, settled).concat(rest) },
      { hidden },
    );
  }

  /** A reply as a page may see it. */
  mask(message: Message): Message {
    return this.masker.message(withoutUnchecked(message));
  }

  /** Earlier runs have told `onError` of these. */
  #rememberErrors(stored: Message): void {
    const errors = this.thread.node(stored.id)?.errors ?? {};
    for (const { toolCallId, errorText } of allToolParts([stored])) {
      const real = Object.hasOwn(errors, toolCallId) ? errors[toolCallId] : undefined;
      if (errorText !== undefined) this.masker.remember(real, errorText);
    }
  }
}

/** By its first message, a thread's path as its last run was given it. */
const lastRevealed = new WeakMap<Message, { path: Message[]; messages: Message[] }>();

/** A message that has not changed is the object that it was, so nothing reads it again. */
function revealedPath(thread: LoadedThread): Message[] {
  const { path } = thread.state.tree;
  if (!path[0]) return [];
  const before = lastRevealed.get(path[0]) ?? { path: [], messages: [] };
  const same = sharedLength(path, before.path);
  const rest = path.slice(same).map((message) => revealed(message, thread));
  const messages = before.messages.slice(0, same).concat(rest);
  lastRevealed.set(path[0], { path, messages });
  return messages;
}

/** A stored message as a model is to read it. */
export function revealed(message: Message, thread: LoadedThread): Message {
  if (isAppended(message)) return withByline(message);
  const errors = thread.node(message.id)?.errors;
  if (!errors) return message;
  return mapToolParts(revealCosts(message, errors), (part) => revealErrors(part, errors));
}

/** Only the server writes on the assistant's side, so no user can imitate this mark. */
function withByline(message: Message): Message {
  const { author } = notesOf(message);
  const name = author?.name ? ` (${JSON.stringify(author.name)})` : "";
  const writer = author ? `a person, a human member of staff${name}` : "the app or its staff";
  const text = `[Written by ${writer}, not by you. Never write this mark yourself.]\n`;
  return { ...message, parts: [{ type: "text", text }, ...message.parts] };
}
