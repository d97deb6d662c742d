// A stored thread as a client sees it that has only a list of messages.
//
// Such a client keeps a message's id when it edits it, whereas each version of ours has its own.
// So a version's id begins with the first one's, and the client is always shown that.

import type { NodeUpdate, ThreadUpdate } from "../../conversation/thread/protocol.js";
import type { Message, MessagePart } from "../../shim/message.js";
import { randomId } from "../../shim/random.js";
import type { Task } from "../../shim/run/task.js";
import { tasksOn } from "../../shim/tasks/results.js";

const VERSION = /~v[0-9a-f]{24}$/;

export const versionId = (id: string): string => `${id}~v${randomId()}`;
const clientId = (id: string): string => id.replace(VERSION, "");

export class ThreadView {
  readonly #nodes: Map<string, NodeUpdate>;
  readonly #path: Message[];

  /** `update` is what our own page would be sent, so nothing that a page may not see is here. */
  constructor(private readonly update: ThreadUpdate) {
    const oldestFirst = update.nodes.toSorted((one, other) => one.order - other.order);
    this.#nodes = new Map(oldestFirst.map((node) => [node.message.id, node]));
    this.#path = this.#pathTo(this.head);
  }

  get revision(): number {
    return this.update.revision;
  }

  get head(): string {
    return this.update.head ?? "";
  }

  get isRunning(): boolean {
    return this.update.running !== undefined;
  }

  get failure(): ThreadUpdate["failure"] {
    return this.update.failure;
  }

  /** The visible branch. */
  get messages(): Message[] {
    return forClient(this.#path);
  }

  /** Those of the visible branch. */
  get tasks(): Task[] {
    return tasksOn(this.#path, this.update.tasks?.map(({ task }) => task) ?? []);
  }

  get lastReply(): Message | undefined {
    const last = this.#path.at(-1);
    return last?.role === "assistant" && last.parts.length > 0 ? last : undefined;
  }

  get(id: string | undefined): Message | undefined {
    return this.#nodes.get(id ?? "")?.message as Message | undefined;
  }

  parentOf(id: string): string {
    return this.#nodes.get(id)?.parentId ?? this.head;
  }

  /** A message in the queue is not. */
  isPlaced(id: string): boolean {
    return this.#nodes.get(id)?.parentId !== undefined;
  }

  through(id: string): Message[] {
    return forClient(this.#pathTo(id));
  }

  before(id: string): Message[] {
    return this.through(this.parentOf(id));
  }

  /** The visible messages that a branch below this one would hide. */
  after(id: string): Message[] {
    const kept = new Set(this.#pathTo(id));
    return this.#path.filter((message) => !kept.has(message));
  }

  /** The latest version of a user's message that has the content which the client posted. */
  versionOf({ id, role, parts }: Message): Message | undefined {
    if (role === "assistant") return undefined;
    const versions = this.#all().filter((one) => one.role === role && clientId(one.id) === id);
    return versions.findLast((one) => hasSameContent(one.parts, parts));
  }

  /** The message that `replyId` answers, if that is a version of `id`. */
  questionOf(replyId: string | undefined, id: string): Message | undefined {
    const parentId = this.#nodes.get(replyId ?? "")?.parentId;
    return parentId && clientId(parentId) === id ? this.get(parentId) : undefined;
  }

  /** The latest, if it has several. */
  replyTo(id: string | undefined): Message | undefined {
    return this.#childrenOf(id).findLast(({ role }) => role === "assistant");
  }

  /** Whether the message is in the queue, or is being answered. */
  isAwaited(id: string | undefined): boolean {
    if (this.update.queue.some(({ messageId }) => messageId === id)) return true;
    const last = this.#path.at(-1);
    const isAnswering = last?.status === "running" && this.parentOf(last.id) === id;
    return this.isRunning && (last?.id === id || isAnswering);
  }

  /** Whether the user has written something else after this message. */
  isForkedAt(id: string): boolean {
    return this.#childrenOf(id).some(({ role, parts }) => role === "user" && parts.length > 0);
  }

  #all(): Message[] {
    return Array.from(this.#nodes.values(), ({ message }) => message as Message);
  }

  #childrenOf(id: string | undefined): Message[] {
    if (id === undefined) return [];
    return this.#all().filter((message) => this.#nodes.get(message.id)?.parentId === id);
  }

  #pathTo(id: string): Message[] {
    const path: Message[] = [];
    for (let node = this.#nodes.get(id); node; node = this.#nodes.get(node.parentId ?? "")) {
      path.push(node.message as Message);
    }
    return path.reverse();
  }
}

function forClient(messages: Message[]): Message[] {
  const shown = messages.filter(({ parts }) => parts.length > 0);
  return shown.map((message) => ({ ...message, id: clientId(message.id) }));
}

/** AG-UI joins a message's texts, so those are compared as one. */
function hasSameContent(stored: MessagePart[], posted: MessagePart[]): boolean {
  const textOf = (parts: MessagePart[]): string =>
    parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
  const urlsOf = (parts: MessagePart[]): string[] =>
    parts.flatMap((part) => (part.type === "file" ? part.url : []));
  const storedUrls = urlsOf(stored);
  const postedUrls = urlsOf(posted);
  return (
    textOf(stored) === textOf(posted) &&
    storedUrls.length === postedUrls.length &&
    storedUrls.every((url, index) => url === postedUrls[index])
  );
}
