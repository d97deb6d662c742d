// Checks of messages that come from a store or a file, beyond those that every message gets.

import { check } from "../../shim/error.js";
import {
  isToolPart,
  type Message,
  type MessagePart,
  notesOf,
  toolNotesOf,
} from "../../shim/message.js";
import { isObject } from "../../shim/run/input.js";

const PART_FIELDS = {
  state: "string",
  url: "string",
  mediaType: "string",
  filename: "string",
  errorText: "string",
  providerExecuted: "boolean",
};
const PART_TYPE = /^(tool-|data-|[a-z][a-z\d_-]*$)/;
const CALL_STATE =
  /^(input-(streaming|available)|approval-re(quested|sponded)|output-(available|error|denied))$/;

/**
 * Refuses what would spoil the chat's state, or fail every later request of the thread.
 * `isImport` also refuses a misspelt keyword, which would hide its part. A new kind of part passes.
 */
export function checkFields(message: Message, field: string, isImport = false): void {
  check(typeof (message.status ?? "") === "string", `${field}.status`, "a string");
  const notes = notesOf(message);
  const usage = notes.usage ?? {};
  const todos = notes.todos ?? [];
  const isCounted =
    isObject(usage) &&
    Object.values({ ...usage, estimated: 0 }).every((n) => Number.isFinite(n ?? 0));
  check(isCounted, `${field}.metadata.millrace.usage`, "an object of numbers");
  check(isList(todos), `${field}.metadata.millrace.todos`, "an array of todos");

  message.parts.forEach((part, index) => {
    const place = `${field}.parts[${index}]`;
    check(
      !isImport || PART_TYPE.test(part.type),
      `${place}.type`,
      'a kind of part, such as "text"',
    );
    for (const [name, type] of Object.entries(PART_FIELDS)) {
      const value: unknown = part[name as keyof MessagePart] ?? null;
      check(value === null || typeof value === type, `${place}.${name}`, `a ${type}`);
    }
    if (part.type === "steering-message") checkFields({ ...part, role: "user" }, place, isImport);
    if (!isToolPart(part)) return;
    check(!isImport || CALL_STATE.test(part.state), `${place}.state`, "the state of a call");
    const { modelOutput, messages = [] } = toolNotesOf(part);
    const inNotes = `${place}.toolMetadata.millrace`;
    check(isList(modelOutput?.files ?? []), `${inNotes}.modelOutput.files`, "an array of files");
    messages.forEach((child, at) => checkFields(child, `${inNotes}.messages[${at}]`, isImport));
  });
}

function isList(value: unknown): boolean {
  return Array.isArray(value) && value.every(isObject);
}
