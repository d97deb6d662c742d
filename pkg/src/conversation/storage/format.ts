// The stored format, which docs/storage.md describes. What one release writes, every later one reads.

import { check, fatal } from "../../shim/error.js";
import type { Message } from "../../shim/message.js";
import { checkMessages, isObject } from "../../shim/run/input.js";
import { checkFields } from "./fields.js";
import type { ItemRecord, ThreadRecord } from "./types.js";

/**
 * What this release writes. It reads every version up to this. Raise it, on the thread's record too,
 * to add a type of item or to change what a field means. Readers ignore fields that they do not know.
 */
export const VERSION = 2;

const THREAD_FIELDS = {
  updatedAt: "number",
  title: "string",
  named: "boolean",
  head: "string",
  run: "string",
  mode: "string",
  model: "string",
  modelOrigin: "string",
  goal: "string",
  goalId: "string",
  deleted: "boolean",
};

/** Says so, if a record is of a later version. */
export function newerThanThis(record: unknown, what: string, newest = VERSION): string | undefined {
  const version = (record as { version?: unknown } | undefined)?.version;
  if (typeof version !== "number" || version <= newest) return undefined;
  return `${what} has format version ${version}, from a newer Millrace. This one reads version ${newest}.`;
}

export function refuseNewer(record: unknown, what: string, newest = VERSION): void {
  const refusal = newerThanThis(record, what, newest);
  if (refusal) throw fatal("storage", refusal);
}

/** A field of the wrong type is as good as absent. Without an id and a revision there is no thread. */
export function readThread(record: ThreadRecord): ThreadRecord | undefined {
  if (typeof record?.id !== "string" || !Number.isSafeInteger(record.revision)) return undefined;
  const thread: Record<string, unknown> = { ...record };
  for (const [name, type] of Object.entries(THREAD_FIELDS)) {
    if (typeof thread[name] !== type) delete thread[name];
  }
  if (typeof record.failure?.message !== "string") delete thread.failure;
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
  check(item.version >= 1, "version", "a format version");
  if (item.type === "removed") return;
  if (item.type === "file") return check(typeof item.url === "string", "url", "a string");
  check(Array.isArray(item.files ?? []), "files", "an array");
  if (item.type === "edit") return check(Array.isArray(item.patches), "patches", "an array");
  const isPlaced =
    item.type === "queued" || (item.type === "message" && typeof item.parentId === "string");
  check(isPlaced, "type", '"file", "removed", "edit", "queued", or "message" with a `parentId`');
  check(Number.isFinite(item.order), "order", "a number");
  checkStored(item.message, item.id);
}

export function checkStored(message: Message, id: string): void {
  checkMessages([message]);
  check(message.id === id, "message.id", "the record's id");
  checkFields(message, "message");
}

/** Text that a guardrail has yet to pass goes nowhere but the screen. */
export function withoutUnchecked(message: Message): Message {
  const parts = message.parts.filter((part) => !("unchecked" in part));
  return parts.length === message.parts.length ? message : { ...message, parts };
}

/** Copies a value as JSON, with the id of a file in place of each `data:` URL. */
export function pack<Value>(
  value: Value,
  idOfFile: (url: string) => string,
): [packed: Value, files: string[], length: number] {
  const files = new Set<string>();
  const json = JSON.stringify(value, (key, field: unknown) => {
    if (key !== "url" || typeof field !== "string" || !field.startsWith("data:")) return field;
    const id = idOfFile(field);
    files.add(id);
    return id;
  });
  return [JSON.parse(json) as Value, [...files], json.length];
}

/** Puts the files back. A part whose file is lost is left out, since no model would accept it. */
export function unpack<Value>(
  value: Value,
  files: string[],
  urlOfFile: (id: string) => string | undefined,
): Value {
  if (files.length === 0) return value;
  const isFile = (url: unknown): url is string => files.includes(url as string);
  return JSON.parse(JSON.stringify(value), (key, field: unknown) => {
    if (key === "url" && isFile(field)) return urlOfFile(field) ?? field;
    return Array.isArray(field) ? field.filter((part) => !isFile(part?.url)) : field;
  }) as Value;
}
