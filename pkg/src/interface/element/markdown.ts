import { render } from "lit";
import { AsyncDirective, type ChildPart, directive } from "lit/async-directive.js";
import { type CodeRenderer, DomView } from "../markdown/dom.js";
import type { Citation } from "../markdown/options.js";
import { adoptStyles } from "../markdown/styles.js";
import { showSource } from "./sources.js";
import { askRenderer, type View } from "./view.js";

type Inputs = [text: string, isStreaming: boolean, view: View, citations?: readonly Citation[]];

const adapted = new WeakMap<View, Record<string, CodeRenderer>>();

class Markdown extends AsyncDirective {
  readonly #view = new DomView(document.createElement("div"));
  #disconnect: (() => void) | undefined;

  override update(part: ChildPart, inputs: Inputs): Element {
    const { root } = this.#view;
    if (!root.className) {
      root.className = "markdown";
      root.setAttribute("part", "markdown");
      const host = part.options?.host as Element | undefined;
      if (host?.shadowRoot) adoptStyles(host.shadowRoot, true);
      if (this.isConnected) this.reconnected();
    }
    return this.render(...inputs);
  }

  render(...[text, streaming, view, citations]: Inputs): Element {
    const { labels, imageOrigins } = view;
    this.#view.update(text, {
      streaming,
      labels,
      imageOrigins,
      citations,
      onCitationClick: showSource,
      codeRenderers: renderersOf(view),
    });
    return this.#view.root;
  }

  protected override disconnected(): void {
    this.#disconnect?.();
  }

  protected override reconnected(): void {
    this.#disconnect = this.#view.connect();
  }
}

export const markdown: (...inputs: Inputs) => unknown = directive(Markdown);

/** The element's renderers may also give Lit templates. */
function renderersOf(view: View): Record<string, CodeRenderer> {
  if (adapted.has(view)) return adapted.get(view)!;
  const renderers: Record<string, CodeRenderer> = {};
  for (const [language, renderer] of Object.entries(view.codeRenderers)) {
    renderers[language] = (block) => {
      const content = askRenderer(renderer, block, view);
      if (content === undefined) return undefined;
      const holder = document.createElement("div");
      render(content, holder);
      return holder;
    };
  }
  adapted.set(view, renderers);
  return renderers;
}
