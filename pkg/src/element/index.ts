import { MillraceChat } from "./chat.js";
import { MillraceInspector } from "./inspector/element.js";

export { MillraceChat, MillraceInspector };
export type { Labels } from "./labels.js";
export type { ApprovalRenderer, DataRenderer, ToolRenderer } from "./view.js";

declare global {
  interface HTMLElementTagNameMap {
    "millrace-chat": MillraceChat;
    "millrace-inspector": MillraceInspector;
  }
}

const elements = { "millrace-chat": MillraceChat, "millrace-inspector": MillraceInspector };
for (const [name, element] of Object.entries(elements)) {
  // A page may load two copies of this module.
  if (!customElements.get(name)) customElements.define(name, element);
}
