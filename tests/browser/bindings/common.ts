// What the three apps share. Each draws the same HTML from `useChat(source)`.

import { createAgent } from "millrace";
import { memoryStorage } from "millrace/storage";
import { todos } from "millrace/tools";

export const agent = createAgent({
  model: "m",
  baseURL: "/v1",
  retry: false,
  tools: { todos: todos() },
});

/** By message id, or `todos`: how often its component has been drawn. */
export const renders = {};

export function draw(name, text) {
  renders[name] = (renders[name] ?? 0) + 1;
  return text;
}

export const textOf = (message) => message?.parts.map((part) => part.text ?? "").join("");

export const describe = ({ id, status, loading, error }) =>
  [id, status, loading && "loading", error instanceof Error && error.code]
    .filter(Boolean)
    .join(" ");

export const question = { id: "q", role: "user", parts: [{ type: "text", text: "Well?" }] };

/** Options whose state changes at the first subscriber, which a server does not have. */
export const eager = {
  resuming: () => ({ agent, messages: [question], resume: true }),
  stored: () => ({ agent, messages: [question], storage: memoryStorage() }),
};
