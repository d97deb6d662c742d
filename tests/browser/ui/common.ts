// What the three apps share. Each has a `Chat`, a chat of its own design, and the two other hooks.

import { createAgent, createChat, tool } from "millrace";

const inputSchema = { type: "object" };
const tools = {
  weather: tool({
    inputSchema,
    execute: (_, { emit }) => (emit("stock", { left: 3 }), { celsius: 4 }),
  }),
  pay: tool({ inputSchema, needsApproval: true, execute: () => "paid" }),
};

export const chat = createChat({
  agent: createAgent({ model: "m", baseURL: "/v1", retry: false, tools }),
});
export const objectOptions = { api: "/object", schema: inputSchema, initialValue: { city: "?" } };
export const textOf = ({ parts }) => parts.map((part) => part.text ?? "").join("");

/** By call: how often its card has been drawn. */
export const renders = {};

export function describe({ toolCallId, input, output }) {
  renders[toolCallId] = (renders[toolCallId] ?? 0) + 1;
  return [input?.city, output?.celsius].filter(Boolean).join(" ");
}

export const approve = (given, { id }) => given.addToolApprovalResponse({ id, approved: true });
