// The lazily loaded half of the widget: the chat inside it.

import { defineElements } from "../element/define.js";
import type { MillraceChat } from "../element/index.js";

defineElements();

/** What a customer expects, and that asks nothing more of the app. */
const DEFAULT_FEATURES = "suggestions times";

/** Those of a chat's attributes that are not the widget's own: its style, its id and the like. */
function sharedAttributes(chat: MillraceChat): string[] {
  const { observedAttributes } = chat.constructor as typeof MillraceChat;
  return [...observedAttributes, "token", "theme"].filter((name) => name !== "lang");
}

/**
 * Makes a chat that takes the widget's attributes and slots, and shows its parts as the widget's.
 * @param resumes whether it goes on with a reply that leaving the last page cut off
 */
export function embedChat(widget: HTMLElement, resumes: boolean): MillraceChat {
  const chat = document.createElement("millrace-chat");
  chat.toggleAttribute("resume", resumes || widget.hasAttribute("resume"));
  const copyAttributes = (): void => {
    for (const name of sharedAttributes(chat)) {
      const value = widget.getAttribute(name) ?? (name === "features" ? DEFAULT_FEATURES : null);
      if (value === null) chat.removeAttribute(name);
      else if (value !== chat.getAttribute(name)) chat.setAttribute(name, value);
    }
  };
  const forwardSlots = (): void => {
    const names = new Set(Array.from(widget.children, ({ slot }) => slot).filter(Boolean));
    for (const slot of Array.from(chat.children)) if (!names.delete(slot.slot)) slot.remove();
    for (const name of names)
      chat.append(Object.assign(document.createElement("slot"), { name, slot: name }));
  };
  new MutationObserver(copyAttributes).observe(widget, { attributes: true });
  new MutationObserver(forwardSlots).observe(widget, { childList: true });
  copyAttributes();
  forwardSlots();
  void chat.updateComplete.then(() => exportParts(chat));
  return chat;
}

/** `exportparts` has no wildcard, and an app's renderers name parts of their own. */
function exportParts(chat: MillraceChat): void {
  const names = new Set<string>();
  const collect = (nodes: Node[]): void => {
    const known = names.size;
    for (const node of nodes) {
      if (!(node instanceof Element)) continue;
      for (const { part } of [node, ...Array.from(node.querySelectorAll("[part]"))])
        part.forEach((name) => names.add(name));
    }
    if (names.size > known) chat.setAttribute("exportparts", [...names].join());
  };
  const observer = new MutationObserver((records) =>
    collect(
      records.flatMap(({ target, addedNodes, type }) =>
        type === "attributes" ? target : Array.from(addedNodes),
      ),
    ),
  );
  observer.observe(chat.renderRoot, { childList: true, subtree: true, attributeFilter: ["part"] });
  collect(Array.from(chat.renderRoot.children));
}
