// The stored format, which docs/storage.md describes. What one release writes, every later one reads.

import { check, fatal } from "../error.js";
import type { Message } from "../message.js";
import { checkMessages, isObject } from "../run/input.js";
import { checkFields } from "./fields.js";
import type { ItemRecord, StoredMessage, ThreadRecord } from "./types.js";

export const VERSION = 1;

const THREAD_FIELDS = {
  updatedAt: "number",
  title: "string",
  named: "boolean",
  head: "string",
  run: "string",
  mode: "string",
  model: "string",
  modelOrigin: "string",
  deleted: "boolean",
};

/** Says so, if a record is of a later version. */
export function newerThanThis(record: unknown, what: string): string | undefined {
  const version = (record as { version?: unknown } | undefined)?.version;
  if (typeof version !== "number" || version <= VERSION) return undefined;
  return `${what} has format version ${version}, from a newer Millrace. This one reads version ${VERSION}.`;
}

export function refuseNewer(record: unknown, what: string): void {
  const refusal = newerThanThis(record, what);
  if (refusal) throw fatal("storage", refusal);
}

/** A field of the wrong type is as good as absent. Without an id and a revision there is no thread. */
export function readThread(record: ThreadRecord): ThreadRecord | undefined {
  if (typeof record?.id !== "string" || !Number.isSafeInteger(record.revision)) return undefined;
  const thread: Record<string, unknown> = { ...record };
  for (const [name, type] of Object.entries(THREAD_FIELDS)) {
    if (typeof thread[name] !== type) delete thread[name];
  }
  // Only a blank thread may go unlisted.
  if (record.head || record.updatedAt) thread.updatedAt ??= 0;
  return thread as object as ThreadRecord;
}

/** A database may give `null` for a field that it was not given. */
export function damagedFields(record: ThreadRecord): string[] {
  return Object.entries(THREAD_FIELDS).flatMap(([name, type]) => {
    const value = record[name as keyof ThreadRecord] ?? null;
    return value === null || typeof value === type ? [] : name;
  });
}

export function checkItem(item: ItemRecord): void {
  check(isObject(item) && typeof item.id === "string", "id", "a string");
  check(item.version === VERSION, "version", "a format version");
  if (item.type === "removed") return;
  if (item.type === "file") return check(typeof item.url === "string", "url", "a string");
  const isPlaced =
    item.type === "queued" || (item.type === "message" && typeof item.parentId === "string");
  check(isPlaced, "type", '"file", "removed", "queued", or "message" with a `parentId`');
  check(Number.isFinite(item.order), "order", "a number");
  check(Array.isArray(item.files ?? []), "files", "an array");
  checkMessages([item.message]);
  check(item.message.id === item.id, "message.id", "the record's id");
  checkFields(item.message, "message");
}

/** Text that a guardrail has yet to pass goes nowhere but the screen. */
export function withoutUnchecked(message: Message): Message {
  const parts = message.parts.filter((part) => !("unchecked" in part));
  return parts.length === message.parts.length ? message : { ...message, parts };
}

/** Copies a message as JSON, with the id of a file in place of each `data:` URL. */
export function packMessage(
  message: Message,
  idOfFile: (url: string) => string,
): Omit<StoredMessage, "order"> {
  const files = new Set<string>();
  const json = JSON.stringify(withoutUnchecked(message), (key, value: unknown) => {
    if (key !== "url" || typeof value !== "string" || !value.startsWith("data:")) return value;
    const id = idOfFile(value);
    files.add(id);
    return id;
  });
  return { message: JSON.parse(json) as Message, ...(files.size > 0 && { files: [...files] }) };
}

/** Puts the files back. A part whose file is lost is left out, since no model would accept it. */
export function unpackMessage(
  { message, files }: StoredMessage,
  urlOfFile: (id: string) => string | undefined,
): Message {
  if (!files) return message;
  const isFile = (url: unknown): url is string => files.includes(url as string);
  return JSON.parse(JSON.stringify(message), (key, value: unknown) => {
    if (key === "url" && isFile(value)) return urlOfFile(value) ?? value;
    return Array.isArray(value) ? value.filter((part) => !isFile(part?.url)) : value;
  }) as Message;
}
