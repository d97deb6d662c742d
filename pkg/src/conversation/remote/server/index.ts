// What a page asks of our own handler besides a stateless turn. It is loaded on first use.

import type { MillraceError } from "../../../shim/error.js";
import type { FileType, FileVerdict } from "../../../shim/files/options.js";
import { type Message, textOf } from "../../../shim/message.js";
import type { Port } from "../../../shim/run/port.js";
import type { Selection } from "../../thread/backend.js";
import type { Turn } from "../../../shim/run/turn.js";
import { withoutShell } from "../../../shim/remote/messages.js";
import type { ConnectOptions } from "../../../shim/remote/options.js";
import { modelIdOf } from "../../../shim/remote/turns.js";
import { Client } from "./client.js";
import { ThreadCopy } from "./copy.js";
import { Session } from "./session.js";
import type { ServerThreads } from "./threads.js";

export { ServerThreads } from "./threads.js";

/** A title is made from the start of the first messages, so no more is posted. */
const TITLE_MESSAGES = 4;
const TITLE_TEXT = 1_000;

/** A call outside any chat. Its thread is named after its first message. */
export async function driveAlone(turn: Turn, options: ConnectOptions): Promise<void> {
  const client = new Client(options, () => turn.requestListener);
  const { messages } = turn.display.read();
  const copy = new ThreadCopy(messages[0]?.id ?? turn.runId);
  const { thread } = messages.length > 1 ? await client.ask({ op: "read", threadId: copy.id }) : {};
  if (thread) copy.apply(thread);
  if (!turn.result) new Session(client, copy).drive(turn);
}

export async function askTitle(
  history: readonly Message[],
  options: ConnectOptions,
): Promise<string | undefined> {
  const messages = history.slice(0, TITLE_MESSAGES).map((message): Message => {
    const text = textOf(message).slice(0, TITLE_TEXT);
    return { id: message.id, role: message.role, parts: [{ type: "text", text }] };
  });
  const { title } = await new Client(options).ask({ op: "title", messages });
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
  stores: ServerThreads[],
): Promise<void> {
  const rated = { op: "rate", messageId: message.id, rating } as const;
  if (options.threads) return stores.find((store) => store.threadId === threadId)?.rate(rated);
  try {
    await new Client(options).ask({ ...rated, threadId, message: withoutShell(message) });
  } catch (error) {
    // A handler from before ratings refuses the request, and the page keeps the rating by itself.
    if ((error as MillraceError).status !== 400) throw error;
  }
}
