import type { Message } from "../message.js";
import type { Tool } from "./tool.js";

/** Under this key a built-in tool has a function that changes what the model reads of its calls. */
export const AMEND: unique symbol = Symbol.for("millrace.amend");

type Amend = (messages: Message[], tools: Map<string, Tool>) => Message[];

/** Tools of one kind share their function, which is applied once. */
export function amended(messages: Message[], tools: Map<string, Tool>): Message[] {
  const amends = new Set([...tools.values()].map((tool) => (tool as { [AMEND]?: Amend })[AMEND]));
  return [...amends].reduce((current, amend) => amend?.(current, tools) ?? current, messages);
}
