// AG-UI's messages as ours. Several of them make one reply, whose id each of theirs begins with.

import { check } from "../../shim/error.js";
import { isToolPart, type Message, type MessagePart, type ToolPart } from "../../shim/message.js";
import { isObject } from "../../shim/run/input.js";
import { parsedObject, restoredCall } from "./stateless.js";
import type { PostedAnswer } from "./turn.js";

/** As `src/encode/ag_ui/messages.rs` writes them: the reply's id, and the part's place. */
const PART_ID = /^(.*)~(\d{1,9})(?:-[a-z]+)?$/s;

export interface AgUiMessage {
  id: string;
  role: string;
  content?: unknown;
  toolCalls?: {
    id: string;
    function: { name: string; arguments?: string };
    encryptedValue?: string;
  }[];
  toolCallId?: string;
  error?: string;
  encryptedValue?: string;
  subagentRunId?: string;
}

interface InputContent {
  type: string;
  text?: string;
  source?: { type: string; value: string; mimeType?: string };
  /** Before version 1, a file had these and no `source`. */
  mimeType?: string;
  url?: string;
  data?: string;
  filename?: string;
}

export function checkAgUiMessages(posted: unknown): AgUiMessage[] {
  check(Array.isArray(posted), "messages", "an array");
  (posted as AgUiMessage[]).forEach((message, index) => {
    const isMessage = typeof message?.id === "string" && typeof message.role === "string";
    check(isMessage, `messages[${index}]`, "an object with an `id` and a `role`");
    const calls = message.toolCalls ?? [];
    const areCalls =
      Array.isArray(calls) &&
      calls.every(
        (call) => typeof call?.id === "string" && typeof call.function?.name === "string",
      );
    check(areCalls, `messages[${index}].toolCalls`, "calls with an `id` and a `function`");
  });
  return posted as AgUiMessage[];
}

/** What the `tool` messages and the entries of `resume` say of each call. */
export function answersIn(posted: AgUiMessage[], resume: unknown): Map<string, PostedAnswer> {
  const answers = new Map<string, PostedAnswer>();
  for (const { role, toolCallId, content, error } of posted) {
    if (role !== "tool" || !toolCallId) continue;
    answers.set(toolCallId, error ? { errorText: `${error}` } : { output: parsed(content) });
  }
  check(Array.isArray(resume) && resume.every(isObject), "resume", "an array of answers");
  for (const entry of resume as { interruptId: string; status: string; payload?: unknown }[]) {
    const { interruptId, status, payload = null } = entry;
    const decision =
      typeof payload === "boolean" ? { approved: payload } : (payload as PostedAnswer | null);
    const resolved = { approved: decision?.approved, reason: decision?.reason, output: payload };
    const cancelled = { approved: false, errorText: "The user did not answer." };
    answers.set(interruptId, status === "resolved" ? resolved : cancelled);
  }
  return answers;
}

export function fromAgUi(posted: AgUiMessage[]): Message[] {
  const results = new Map(
    posted.filter(({ role }) => role === "tool").map((one) => [one.toolCallId, one]),
  );
  const messages: Message[] = [];
  let isStepOver = true;
  for (const message of posted.filter(({ subagentRunId }) => !subagentRunId)) {
    const { id, role, content } = message;
    if (role === "user" || role === "system" || role === "developer") {
      messages.push({ id, role: role === "user" ? role : "system", parts: promptParts(content) });
    } else if (role === "assistant" || role === "reasoning") {
      const replyId = PART_ID.exec(id)?.[1];
      let reply = messages.at(-1);
      if (reply?.role !== "assistant" || (replyId ?? reply.id) !== reply.id) {
        reply = { id: replyId ?? id, role: "assistant", parts: [] };
        messages.push(reply);
      }
      const parts = replyParts(message, results);
      if (parts.length > 0 && (isStepOver || reply.parts.length === 0))
        parts.unshift({ type: "step-start" });
      for (const part of parts) reply.parts.push(part);
      if (parts.length > 0) isStepOver = parts.some(isToolPart);
    }
  }
  return messages;
}

/** Above the place in every id that the client has of this reply. */
export function firstFreeIndex(posted: AgUiMessage[], replyId: string | undefined): number {
  return posted.reduce((free, { id, toolCalls }) => {
    const [, stem, index] = PART_ID.exec(id) ?? [];
    return stem && stem === replyId
      ? Math.max(free, Number(index) + 1 + (toolCalls?.length ?? 0))
      : free;
  }, 0);
}

function replyParts(
  { role, content, toolCalls, encryptedValue }: AgUiMessage,
  results: Map<string | undefined, AgUiMessage>,
): MessagePart[] {
  const providerMetadata = parsedObject(encryptedValue);
  const text = typeof content === "string" ? content : "";
  const type = role === "reasoning" ? role : "text";
  const texts = text || providerMetadata ? [{ type, text, providerMetadata } as MessagePart] : [];
  const calls = (toolCalls ?? []).map(({ id, function: called, encryptedValue: handed }) => {
    const result = results.get(id);
    const input = parsed(called.arguments || "{}");
    const open = { type: `tool-${called.name}`, toolCallId: id, state: "input-available", input };
    const output = parsed(result?.content);
    const shown = result ? { ...open, state: "output-available", output } : open;
    // The event of a result has no `error`, so a failed call's text is its content.
    const withText = handed ? { ...shown, errorText: result?.content } : shown;
    return restoredCall(withText as ToolPart, handed);
  });
  return [...texts, ...calls];
}

function promptParts(content: unknown): MessagePart[] {
  if (typeof content === "string") return [{ type: "text", text: content }];
  check(
    Array.isArray(content) && content.every(isObject),
    "content",
    "a string, or a list of texts and files",
  );
  return (content as InputContent[]).map((item) => {
    if (item.type === "text") return { type: "text", text: item.text as string };
    const { source, filename } = item;
    const mediaType = source?.mimeType ?? item.mimeType ?? `${item.type}/*`;
    const data = source?.type === "data" ? source.value : item.data;
    const url =
      data === undefined ? (source?.value ?? item.url) : `data:${mediaType};base64,${data}`;
    return { type: "file", mediaType, url: url as string, filename };
  });
}

/** Arguments and results are text on the wire, and most hold JSON. */
function parsed(content: unknown): unknown {
  try {
    return typeof content === "string" ? JSON.parse(content) : (content ?? null);
  } catch {
    return content;
  }
}
