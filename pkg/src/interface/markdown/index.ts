import { type DomOptions, DomView } from "./dom.js";
import { adoptStyles, ROOT } from "./styles.js";

export type { CodeRenderer } from "./dom.js";
export type { CodeBlock } from "./nodes.js";
export type { Citation, MarkdownLabels } from "./options.js";
export { markdownStyles } from "./styles.js";
export { withCitations } from "./with-citations.js";

export type MarkdownOptions = DomOptions;

export interface MarkdownView {
  /** Shows the whole text so far. `options` are added to those that the view was made with. */
  update(text: string, options?: MarkdownOptions): void;
  /** Takes the text off the page. */
  dispose(): void;
}

/**
 * Shows Markdown at the end of `parent`, with no framework. An update costs what it adds to the text.
 *
 * @example
 * const view = createMarkdown(document.querySelector("main")!);
 * view.update("It is **bo", { streaming: true });
 * view.update("It is **bold**.");
 */
export function createMarkdown(parent: ParentNode, defaults: MarkdownOptions = {}): MarkdownView {
  const root = parent.appendChild(document.createElement("div"));
  for (const [name, value] of Object.entries(ROOT)) root.setAttribute(name, value);
  const view = new DomView(root);
  const disconnect = view.connect();
  return {
    update(text, options) {
      adoptStyles(root);
      view.update(text, { ...defaults, ...options });
    },
    dispose() {
      disconnect();
      root.remove();
    },
  };
}
