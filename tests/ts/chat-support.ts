import { createAgent, createChat, tool } from "millrace";
import { mockModel } from "millrace/testing";
import { onTestFinished, vi } from "vitest";

/** A chat on a scripted model, which is disposed of when the test ends. */
export function chatWith(turns, { agent = {}, mock = {}, ...options } = {}) {
  const model = mockModel(turns, { strict: true, ...mock });
  const settings = { model: "test", baseURL: "https://gateway.test/v1", retry: false };
  const chat = createChat({
    agent: createAgent({ ...settings, fetch: model, ...agent }),
    ...options,
  });
  onTestFinished(chat.dispose);
  return { chat, requests: model.requests, state: chat.getState };
}

/** Resolves once the state passes the test. */
export function until(chat, isReached): Promise<void> {
  return new Promise((resolve) => chat.subscribe((state) => isReached(state) && resolve()));
}

export function textOf(message): string {
  return message.parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("");
}

export const texts = (chat): string[] => chat.getState().messages.map(textOf);
export const queued = (chat): string[] => chat.getState().queue.map(textOf);
export const shown = (chat, text) => until(chat, () => texts(chat).includes(text));

/** The calls of the last message. */
export function calls(chat) {
  return chat
    .getState()
    .messages.at(-1)
    .parts.filter((part) => part.toolCallId);
}

export const said = (request) => request.body.messages.map((message) => message.content);

export function message(id, role = "user") {
  return { id, role, parts: [{ type: "text", text: id }] };
}

export function spyTool(fields = {}) {
  return tool({ inputSchema: { type: "object" }, execute: vi.fn(() => "done"), ...fields });
}

/** A tool that runs until `finish` is called. */
export function slowTool(fields = {}) {
  let finish, start;
  const finished = new Promise((resolve) => (finish = resolve));
  const started = new Promise((resolve) => (start = resolve));
  const execute = vi.fn(() => (start(), finished));
  return { ...spyTool({ execute, ...fields }), started, finish };
}

/** What makes an OpenAI Chat request invalid: a call with no result, or a result with no call. */
export function faultsIn({ body }): string[] {
  const faults = [];
  let open = [];
  for (const { role, content, tool_calls = [], tool_call_id } of body.messages) {
    if (role === "tool") {
      if (open.shift() !== tool_call_id) faults.push(`${tool_call_id} answers no call`);
      continue;
    }
    faults.push(...open.map((id) => `${id} has no result`));
    if (!content && tool_calls.length === 0) faults.push(`an empty ${role} message`);
    open = tool_calls.map(({ id }) => id);
  }
  if (body.messages.at(-1).role === "assistant") faults.push("it ends with the assistant");
  return faults;
}
