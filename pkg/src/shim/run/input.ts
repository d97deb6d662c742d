// Checks what an app hands in, and turns it into messages.

import { check, fatal, messageOf } from "../error.js";
import { loadFileReader } from "../files/load.js";
import type { FileOptions } from "../files/options.js";
import { type FilePart, isToolPart, type Message, type MessagePart } from "../message.js";
import { randomId } from "../random.js";
import type { Attachments } from "./types.js";
import { forgetVersion } from "./versions.js";

export interface Draft {
  message: Message;
  /** The message with its attachments, while they are still being read. Never rejects. */
  whole?: Promise<Message>;
  /** Aborts the app's `prepareFile`. */
  cancel?(): void;
}

export interface DraftInput {
  id?: string;
  role?: Message["role"];
  text?: string;
  files?: Attachments;
  parts?: MessagePart[];
  metadata?: unknown;
}

export function draftMessage(input: string | DraftInput, options: FileOptions = {}): Draft {
  const fields: DraftInput = typeof input === "string" ? { text: input } : input;
  check(isObject(fields), "input", "a string or {text, files}");
  const { text = "", metadata } = fields;
  check(typeof text === "string", "input.text", "a string");
  const given = fields.files ?? [];
  const isList = typeof given === "object" && ("length" in given || Symbol.iterator in given);
  check(isList, "input.files", "a list of files, such as [file]");
  const files = Array.from(given);
  const parts = fields.parts ?? (text.trim() ? [{ type: "text", text }] : []);
  check(parts.length + files.length > 0, "input", "some text or a file");

  const message: Message = { id: fields.id || randomId(), role: fields.role ?? "user", parts };
  message.status = "complete";
  if (metadata !== undefined) message.metadata = metadata;
  checkMessage(message, "input");
  checkJson(message, "input");

  const controller = new AbortController();
  const attachments = files.map((file, index): FilePart | Promise<FilePart | FilePart[]> => {
    if (isObject(file) && "arrayBuffer" in file) {
      return loadFileReader().then(
        ({ readFile }) => readFile(file, index, options, controller.signal),
        (error: unknown) => unread(file, messageOf(error)),
      );
    }
    const part: FilePart = { ...file, type: "file" };
    checkPart(part, `input.files[${index}]`);
    return part;
  });
  const withFiles = (read: (FilePart | FilePart[])[]): Message => ({
    ...message,
    parts: [...read.flat(), ...parts],
  });
  if (!attachments.some((file) => file instanceof Promise)) {
    return { message: withFiles(attachments as FilePart[]) };
  }
  return {
    message,
    whole: Promise.all(attachments).then(withFiles),
    cancel: () => controller.abort(),
  };
}

/** For messages that are only read. The AI SDK leaves an id empty unless it is given one. */
export function checkHistory(messages: unknown, field = "messages"): Message[] {
  check(Array.isArray(messages), field, "an array of messages");
  (messages as Message[]).forEach((message, index) => checkMessage(message, `${field}[${index}]`));
  return messages as Message[];
}

/** For messages that are kept, and found again by id. */
export function checkMessages(messages: unknown, field = "messages"): Message[] {
  const ids = new Set([""]);
  checkHistory(messages, field).forEach(({ id }, index) => {
    check(!ids.has(id), `${field}[${index}].id`, "unique, and not empty");
    ids.add(id);
  });
  return messages as Message[];
}

/** One value that JSON cannot hold would fail every later request and save. */
export function checkJson({ metadata, parts }: Message, field: string): void {
  checkJsonValue(metadata, `${field}.metadata`);
  parts.forEach((part, index) => {
    const isPlain = part.type === "file" || (part.type === "text" && !part.providerMetadata);
    if (!isPlain) checkJsonValue(part, `${field}.parts[${index}]`);
  });
}

export function checkJsonValue(value: unknown, field: string): void {
  try {
    JSON.stringify(value);
  } catch (error) {
    throw fatal("invalid_options", `\`${field}\` must be JSON: ${messageOf(error)}`);
  }
}

export function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function checkMessage(message: Message, field: string): void {
  check(isObject(message), field, "a message: {id, role, parts}");
  forgetVersion(message);
  const isRole = ["user", "assistant", "system"].includes(message.role);
  check(isRole, `${field}.role`, '"user", "assistant" or "system"');
  check(Array.isArray(message.parts), `${field}.parts`, "an array of parts");
  check(typeof message.id === "string", `${field}.id`, "a string");
  message.parts.forEach((part, index) => checkPart(part, `${field}.parts[${index}]`));
}

function checkPart(part: MessagePart, field: string): void {
  check(isObject(part) && typeof part.type === "string", field, "an object with a `type`");
  forgetVersion(part);
  let required: string[] = [];
  if (part.type === "text" || part.type === "reasoning") required = ["text"];
  else if (part.type === "file") required = ["url", "mediaType"];
  else if (isToolPart(part)) required = ["toolCallId", "state"];
  if (part.type === "dynamic-tool") required.push("toolName");
  for (const name of required) {
    check(typeof part[name as keyof MessagePart] === "string", `${field}.${name}`, "a string");
  }
  if (part.type === "steering-message") {
    checkMessage({ ...part, role: "user" }, field);
  } else if (isToolPart(part)) {
    const child = (part.toolMetadata?.millrace as { messages?: unknown } | undefined)?.messages;
    if (child !== undefined) checkMessages(child, `${field}.toolMetadata.millrace.messages`);
  }
}

/** Holds a file's place when the code that reads it could not be downloaded. */
function unread({ name, type }: Blob & { name?: string }, text: string): FilePart {
  const providerMetadata = { millrace: { leftOut: { cause: "unreadable", text, details: text } } };
  return { type: "file", mediaType: type, url: "data:,", filename: name, providerMetadata };
}
