import { MillraceChat } from "./chat.js";
import { defineElements } from "./define.js";
import { MillraceInspector } from "./inspector/element.js";

export { MillraceChat, MillraceInspector };
export type { Labels } from "./labels.js";
export type { ApprovalRenderer, ChatCodeRenderer, DataRenderer, ToolRenderer } from "./view.js";

declare global {
  interface HTMLElementTagNameMap {
    "millrace-chat": MillraceChat;
    "millrace-inspector": MillraceInspector;
  }
}

defineElements();
