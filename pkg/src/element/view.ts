import type { Chat } from "../chat/types.js";
import type { ToolPart } from "../message.js";
import type { Labels } from "./labels.js";

/**
 * Draws a tool call in place of its card: a DOM node, a Lit template, or a string, which is shown
 * as text. `undefined` keeps the card.
 */
export type ToolRenderer = (part: ToolPart, chat: Chat) => unknown;

/** What every template needs. It is replaced, and everything drawn again, when a setting changes. */
export interface View {
  chat: Chat;
  labels: Labels;
  imageOrigins: readonly string[];
  toolRenderers: Readonly<Record<string, ToolRenderer>>;
  /** Carries out one of the chat's actions. If it is refused, shows why and gives `false`. */
  act(action: () => unknown): Promise<boolean>;
  /** For when the control that had the focus is about to go. */
  focusComposer(): void;
}

/** A key that a model chose may be `constructor`. */
export function own<Value>(
  record: Readonly<Record<string, Value>>,
  key: string,
): Value | undefined {
  return Object.hasOwn(record, key) ? record[key] : undefined;
}
