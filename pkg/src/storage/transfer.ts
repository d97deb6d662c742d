// A thread as one JSON document.

import type { TreeNode } from "../chat/tree.js";
import { check, fatal, messageOf } from "../error.js";
import {
  isToolPart,
  mapToolParts,
  type Message,
  toolNotesOf,
  type ToolNotes,
  type ToolPart,
} from "../message.js";
import { checkMessages, isObject } from "../run/input.js";
import { abandon, isOpen } from "../run/pending.js";
import { checkNotes, refuseNewer, VERSION, withoutUnchecked } from "./format.js";
import { reattach } from "./lineage.js";
import { recover } from "./recover.js";
import type { Replica } from "./replica.js";

const FORMAT = "millrace.thread";

interface Exported {
  format: typeof FORMAT;
  version: number;
  title?: string;
  head?: string;
  /** Every branch. Siblings are oldest first. */
  messages: (Message & { parentId: string })[];
  queue?: Message[];
}

export interface Imported extends Pick<Exported, "title" | "head"> {
  nodes: Map<string, TreeNode>;
  queue: Message[];
}

export function exportJson({ record, tree, queue }: Replica): string {
  const messages = Array.from(tree.nodes.values(), ({ message, parentId }) => {
    return { ...withoutUnchecked(message), parentId };
  });
  const { title } = record;
  const head = tree.nodes.has(record.head ?? "") ? record.head : undefined;
  const exported: Exported = { format: FORMAT, version: VERSION, title, head, messages };
  return JSON.stringify(queue.length > 0 ? { ...exported, queue } : exported, null, 2);
}

export async function importJson(source: string | Blob): Promise<Imported> {
  check(typeof source === "string" || source?.text, "json", "a string or a file");
  const text = typeof source === "string" ? source : await source.text();
  let parsed: unknown;
  try {
    parsed = JSON.parse(text.replace(/^\uFEFF/, ""));
  } catch (error) {
    throw fatal("invalid_options", `The import is not JSON: ${messageOf(error)}`);
  }
  const {
    title,
    head,
    messages,
    queue = [],
  } = Array.isArray(parsed) ? chain(parsed) : open(parsed);
  checkMessages(messages).forEach((message, index) => checkNotes(message, `messages[${index}]`));
  checkMessages(queue, "queue");

  const parents = new Set(messages.map(({ parentId }) => parentId));
  const nodes = new Map<string, TreeNode>();
  for (const { parentId, ...message } of messages) {
    nodes.set(message.id, { parentId, message: disarm(message, !parents.has(message.id)) });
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
  return { title, head: head || messages.at(-1)?.id, nodes, queue };
}

function open(parsed: unknown): Exported {
  const exported = parsed as Exported;
  const expected = `an export with "format": "${FORMAT}", or an array of messages`;
  check(isObject(exported) && exported.format === FORMAT, "json", expected);
  refuseNewer(exported, "The import");
  check(exported.version === VERSION, "version", `the number ${VERSION}`);
  return exported;
}

function chain(list: unknown[]): Omit<Exported, "format" | "version"> {
  const messages = checkMessages(list);
  return {
    messages: messages.map((one, at) => ({ ...one, parentId: messages[at - 1]?.id ?? "" })),
  };
}

/** Takes out all that would let a tool run without the say of the user who imports it. */
function disarm(message: Message, isLast: boolean): Message {
  const closed = message.status === "running" ? recover(message) : message;
  const disarmed = mapToolParts(closed, (part) => {
    const notes = { ...toolNotesOf(part) };
    let safe = part;
    if (
      part.state === "approval-responded" &&
      part.approval?.approved &&
      isLast &&
      !notes.started
    ) {
      safe = { ...part, state: "approval-requested", approval: { id: part.approval.id } };
    } else if (isOpen(part) && !waitsForUser(part, message)) {
      safe = abandon({ ...message, parts: [part] }, "interrupted").parts[0] as ToolPart;
      Object.assign(notes, toolNotesOf(safe));
    }
    delete notes.always;
    // Going on would take this call for approved, and run it again if its tool is idempotent.
    if (isLast) delete notes.interrupted;
    if (notes.messages) notes.messages = notes.messages.map((child) => disarm(child, true));
    return part.toolMetadata?.millrace || Object.keys(notes).length > 0
      ? withOnly(safe, notes)
      : safe;
  });
  const isAsking = disarmed.parts.some((part) => isToolPart(part) && isOpen(part));
  return isAsking && disarmed.status ? { ...disarmed, status: "waiting" } : disarmed;
}

function waitsForUser(part: ToolPart, message: Message): boolean {
  const isForeign = !message.status && !part.toolMetadata?.millrace;
  const isQuestion = part.state === "input-available" && (toolNotesOf(part).asked || isForeign);
  return part.state === "approval-requested" || !!isQuestion;
}

function withOnly(part: ToolPart, millrace: ToolNotes): ToolPart {
  return { ...part, toolMetadata: { ...part.toolMetadata, millrace } } as object as ToolPart;
}
