// The entry for a script tag. It is built apart from the others, with Lit inside.

import { loadChat } from "./load.js";
import { MillraceWidget } from "./widget.js";

export type { MillraceWidget };

declare global {
  interface HTMLElementTagNameMap {
    "millrace-widget": MillraceWidget;
  }
}

/**
 * Downloads and defines `<millrace-chat>` and `<millrace-inspector>` now, and gives what is needed to
 * make a chat for them. Otherwise they are defined when one is first put in the document.
 *
 * @example
 * const { createAgent, createChat } = await load();
 * const agent = createAgent({ model, baseURL, tools });
 * document.querySelector("millrace-widget")!.chat = createChat({ agent });
 */
export async function load(): Promise<typeof import("./api.js")> {
  const [api] = await Promise.all([import("./api.js"), loadChat()]);
  return api;
}

/** A page that has only the widget must not pay for the chat until it is wanted. */
function defineOnFirstUse(): void {
  const lists = ["millrace-chat", "millrace-inspector"].map((name) =>
    document.getElementsByTagName(name),
  );
  const check = (): void => {
    if (lists.some((list) => list.length > 0)) void loadChat().then(() => observer.disconnect());
  };
  const observer = new MutationObserver(check);
  observer.observe(document, { childList: true, subtree: true });
  check();
}

// A server has no document, and a page may load two copies of this module.
if (globalThis.document && !customElements.get("millrace-widget")) {
  customElements.define("millrace-widget", MillraceWidget);
  defineOnFirstUse();
}
