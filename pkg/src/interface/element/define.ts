import { MillraceChat } from "./chat.js";
import { MillraceInspector } from "./inspector/element.js";

export function defineElements(): void {
  const elements = { "millrace-chat": MillraceChat, "millrace-inspector": MillraceInspector };
  for (const [name, element] of Object.entries(elements)) {
    // A page may load two copies of this module.
    if (!customElements.get(name)) customElements.define(name, element);
  }
}
