import type { Pending } from "../../../generated/types.js";
import type { Chat } from "../../conversation/chat/types.js";
import type { FollowController } from "../controllers/follow.js";
import { report } from "../../shim/error.js";
import type { CodeBlock } from "../markdown/nodes.js";
import type { McpApps } from "../mcp-apps/types.js";
import type { DataPart, Message, ToolPart } from "../../shim/message.js";
import type { Abilities } from "../../shim/run/state.js";
import type { Edits } from "./edits.js";
import type { Pin } from "./pin.js";
import type { Labels } from "./labels.js";

/**
 * Draws a tool call in place of its card: a DOM node, a Lit template, or a string, which is shown
 * as text. `undefined` keeps the card.
 */
export type ToolRenderer = (part: ToolPart, chat: Chat) => unknown;

/** Draws a block of code in place of the usual one, as a `ToolRenderer` does a call. */
export type ChatCodeRenderer = (block: CodeBlock, chat: Chat) => unknown;

/** Draws a data part in place of its card, as a `ToolRenderer` does a call. */
export type DataRenderer = (part: DataPart, chat: Chat) => unknown;

/** Draws an approval in place of its prompt, and answers with `chat.addToolApprovalResponse`. */
export type ApprovalRenderer = (call: Pending, chat: Chat) => unknown;

/** Draws the app's own actions after the element's, under a finished message. */
export type ActionsRenderer = (message: Message, chat: Chat) => unknown;

/** What `<millrace-chat>` shows only if it is asked to. */
export type Feature =
  "suggestions" | "ratings" | "times" | "search" | "export" | "import" | "drafts";

/** What every template needs. It is replaced, and everything drawn again, when a setting changes. */
export interface View {
  chat: Chat;
  labels: Labels;
  /** For numbers and dates. Without it, they follow the browser. */
  locale: string | undefined;
  features: readonly Feature[];
  imageOrigins: readonly string[];
  toolRenderers: Readonly<Record<string, ToolRenderer>>;
  codeRenderers: Readonly<Record<string, ChatCodeRenderer>>;
  dataRenderers: Readonly<Record<string, DataRenderer>>;
  approvalRenderers: Readonly<Record<string, ApprovalRenderer>>;
  toolTitles: Readonly<Record<string, string>>;
  messageActions: ActionsRenderer | undefined;
  hideData: boolean;
  /** Nothing that would change a thread is offered. */
  isReadOnly: boolean;
  apps: McpApps | undefined;
  follower: FollowController;
  edits: Edits;
  pin: Pin;
  /**
   * Carries out one of the chat's actions. If it is refused, shows why and gives `false`.
   * @param failure what to say then, in place of the words for the error's code
   */
  act(action: () => unknown, failure?: string): Promise<boolean>;
  /** For when the control that had the focus is about to go. */
  focusComposer(): void;
}

/** Whether a control would work. An app's own stand-in for a chat may not say. */
export function can({ chat, isReadOnly }: View, ability: keyof Abilities): boolean {
  if (isReadOnly && ability !== "export") return false;
  return chat.getState().abilities?.[ability] !== false;
}

/** A key that a model chose may be `constructor`. */
export function own<Value>(
  record: Readonly<Record<string, Value>>,
  key: string,
): Value | undefined {
  return Object.hasOwn(record, key) ? record[key] : undefined;
}

/** What one of the app's renderers draws, or `undefined` if it is absent, declines or throws. */
export function askRenderer<Subject>(
  renderer: ((subject: Subject, chat: Chat) => unknown) | undefined,
  subject: Subject,
  { chat }: View,
): unknown {
  try {
    return renderer?.(subject, chat) ?? undefined;
  } catch (error) {
    return report(error);
  }
}
