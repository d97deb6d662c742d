// A thread as one JSON document.

import { check } from "../../shim/error.js";
import {
  isToolPart,
  mapToolParts,
  type Message,
  toolNotesOf,
  type ToolNotes,
  type ToolPart,
} from "../../shim/message.js";
import { randomId } from "../../shim/random.js";
import { callStateOf, closeCall, isOpen, waitsForUser } from "../../shim/run/call-state.js";
import { withdrawApproval } from "../../shim/run/stored-calls.js";
import { checkHistory, checkMessages, isObject } from "../../shim/run/input.js";
import type { Task } from "../../shim/run/task.js";
import type { ThreadSnapshot } from "../thread/backend.js";
import { inOrder, Nodes, type TreeNode } from "../thread/nodes.js";
import { nodesOf, pathTo, type Tree } from "../thread/tree.js";
import { checkFields } from "./fields.js";
import { refuseNewer, withoutUnchecked } from "./format.js";
import { readJson } from "./json.js";
import { reattach } from "./merge.js";
import { recover } from "./recover.js";

const VERSION = 1;
const FORMAT = "millrace.thread";

interface Exported {
  format: typeof FORMAT;
  version: number;
  title?: string;
  head?: string;
  /** Every branch. Siblings are oldest first. */
  messages: (Message & { parentId: string })[];
  queue?: Message[];
  /** Of every branch, oldest first. */
  tasks?: readonly Task[];
}

export interface Imported {
  title?: string;
  tree: Tree;
  queue: Message[];
}

export function exportJson(
  title: string | undefined,
  { tree, head, queue }: ThreadSnapshot,
  tasks: readonly Task[],
): string {
  const messages = inOrder(nodesOf(tree)).map(({ message, parentId }) => {
    return { ...withoutUnchecked(message), parentId };
  });
  const exported: Exported = { format: FORMAT, version: VERSION, title, head, messages };
  if (queue.length > 0) exported.queue = [...queue];
  if (tasks.length > 0) exported.tasks = tasks.filter(({ messageId }) => tree.nodes.has(messageId));
  return JSON.stringify(exported, null, 2);
}

export async function importJson(source: string | Blob): Promise<Imported> {
  const parsed = await readJson(source);
  const exported = Array.isArray(parsed) ? chain(parsed) : open(parsed);
  const { title, head, queue = [], tasks } = exported;
  let { messages } = exported;
  if (tasks) {
    checkMessages(messages, "messages");
    messages = (await import("./imported-tasks.js")).withTasks(messages, tasks);
  }
  for (const [name, list] of Object.entries({ messages, queue })) {
    checkMessages(list, name).forEach((message, index) => {
      checkFields(message, `${name}[${index}]`, true);
    });
  }

  const parents = new Set(messages.map(({ parentId }) => parentId));
  // A run would go on from the head, whatever follows it.
  parents.delete(head as string);
  const nodes = new Map<string, TreeNode>();
  for (const { parentId, ...message } of messages) {
    const safe = withoutPermissions(message, !parents.has(message.id));
    check(typeof parentId === "string", `messages[${nodes.size}].parentId`, "a string");
    nodes.set(message.id, { parentId, message: safe, order: nodes.size + 1 });
  }
  const [strayId] = reattach(new Map(nodes));
  const stray = messages.findIndex(({ id }) => id === strayId);
  check(stray < 0, `messages[${stray}].parentId`, 'the id of a message before it, or ""');
  check(!head || nodes.has(head), "head", "the id of a message");
  check(typeof (title ?? "") === "string", "title", "a string");
  queue.forEach(({ id, role, parts }, index) => {
    check(!nodes.has(id), `queue[${index}].id`, "unique");
    check(role !== "assistant" && !parts.some(isToolPart), `queue[${index}]`, "a user's message");
  });
  const tree: Tree = { nodes: new Nodes(nodes.values()), path: [], chosen: new Map() };
  return { title, tree: { ...tree, path: pathTo(tree, head || messages.at(-1)?.id || "") }, queue };
}

function open(parsed: unknown): Exported {
  const exported = parsed as Exported;
  const expected = `an export with "format": "${FORMAT}", or an array of messages`;
  check(isObject(exported) && exported.format === FORMAT, "json", expected);
  refuseNewer(exported, "The import", VERSION);
  check(exported.version === VERSION, "version", `the number ${VERSION}`);
  return exported;
}

function chain(list: unknown[]): Omit<Exported, "format" | "version"> {
  // The AI SDK leaves a reply's id empty unless its server was told how to make one.
  const messages = checkHistory(list).map((one) => ({ ...one, id: one.id || randomId() }));
  return {
    messages: messages.map((one, at) => ({ ...one, parentId: messages[at - 1]?.id ?? "" })),
  };
}

/** Takes out all that would let a tool run without the say of the user who imports it. */
function withoutPermissions(message: Message, isLast: boolean): Message {
  const isStreaming = message.parts.some((part) => "state" in part && part.state === "streaming");
  const closed = (message.status ? message.status === "running" : isStreaming)
    ? recover(message)
    : message;
  const checked = mapToolParts(closed, (part) => {
    const state = callStateOf(part, message);
    let safe = part;
    if (state === "approved" && isLast) safe = withdrawApproval(part);
    else if (!waitsForUser(state)) safe = closeCall(part, message);
    const notes = { ...toolNotesOf(safe) };
    delete notes.always;
    // Going on would take this call for approved, and run it again if its tool is idempotent.
    if (isLast) delete notes.interrupted;
    if (notes.messages)
      notes.messages = notes.messages.map((child) => withoutPermissions(child, true));
    return part.toolMetadata?.millrace || Object.keys(notes).length > 0
      ? withOnly(safe, notes)
      : safe;
  });
  const isAsking = checked.parts.some((part) => isToolPart(part) && isOpen(part));
  return isAsking && checked.status ? { ...checked, status: "waiting" } : checked;
}

function withOnly(part: ToolPart, millrace: ToolNotes): ToolPart {
  return { ...part, toolMetadata: { ...part.toolMetadata, millrace } } as object as ToolPart;
}
