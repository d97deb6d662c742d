// What a page asks of our own handler besides a stateless turn. It is loaded on first use.

import { MillraceError } from "../../../shim/error.js";
import type { FileType, FileVerdict } from "../../../shim/files/options.js";
import { type Message, textOf } from "../../../shim/message.js";
import { withoutShell } from "../../../shim/remote/messages.js";
import type { ConnectOptions } from "../../../shim/remote/options.js";
import { modelIdOf } from "../../../shim/remote/turns.js";
import type { Port, Selection } from "../../../shim/run/port.js";
import { Client, UNREADABLE } from "./client.js";

export { driveAlone } from "./alone.js";
export { ServerThreads } from "./threads.js";

/** A title is made from the start of the first messages, so no more is posted. */
const TITLE_MESSAGES = 4;
const TITLE_TEXT = 1_000;

export async function askUser(options: ConnectOptions): Promise<string> {
  const { user } = await new Client(options).ask({ op: "user" });
  if (typeof user !== "string") throw new MillraceError(UNREADABLE);
  return user;
}

export async function askTitle(
  history: readonly Message[],
  threadId: string | undefined,
  options: ConnectOptions,
): Promise<string | undefined> {
  const messages = history.slice(0, TITLE_MESSAGES).map((message): Message => {
    const text = textOf(message).slice(0, TITLE_TEXT);
    return { id: message.id, role: message.role, parts: [{ type: "text", text }] };
  });
  const { title } = await new Client(options).ask({ op: "title", threadId, messages });
  return typeof title === "string" ? title : undefined;
}

export async function checkFile(
  { mediaType, isLink, isText }: FileType,
  { model, mode }: Selection,
  options: ConnectOptions,
): Promise<FileVerdict> {
  if (isText) return undefined;
  const command = { op: "checkFile", mediaType, isLink, model: modelIdOf(model), mode } as const;
  const { leftOut } = await new Client(options).ask(command);
  return leftOut === "unsupported" ? leftOut : undefined;
}

export async function rate(
  { threadId, message, rating }: Parameters<Required<Port>["rate"]>[0],
  options: ConnectOptions,
): Promise<void> {
  const rated = { threadId, messageId: message.id, rating, message: withoutShell(message) };
  await new Client(options).ask({ op: "rate", ...rated });
}
