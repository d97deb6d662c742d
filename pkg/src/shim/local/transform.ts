import { callNamed } from "../http/credentials.js";
import type { Message } from "../message.js";
import { checkHistory } from "../run/input.js";
import type { RunContext } from "./context.js";
import { hookContextOf } from "./reply-writer.js";

/** The messages as `hooks.transformMessages` leaves them. */
export async function transformMessages(messages: Message[], run: RunContext): Promise<Message[]> {
  const { hooks = {} } = run.agent;
  const copy = JSON.parse(JSON.stringify(messages)) as Message[];
  const transformed = await callNamed("hooks.transformMessages", () =>
    hooks.transformMessages?.(copy, hookContextOf(run)),
  );
  // By its empty id the core knows a message that the hook adds, and never compacts it away.
  const stored = new Set(messages.map(({ id }) => id));
  const named = (message: Message): Message =>
    stored.has(message?.id) ? message : { ...message, id: "" };
  const result = transformed ?? copy;
  return checkHistory(Array.isArray(result) ? result.map(named) : result, "transformMessages()");
}
