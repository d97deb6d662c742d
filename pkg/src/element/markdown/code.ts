import { html, type TemplateResult } from "lit";
import { AsyncDirective, directive } from "lit/async-directive.js";
import { copyButton } from "../controls.js";
import { growing } from "../text.js";
import type { View } from "../view.js";

/** How many characters are coloured. An open block is coloured again in every frame. */
const COLOURED = { open: 4000, finished: 20_000 };
/** Colouring a line can take the square of its length. */
const LONGEST_LINE = 1000;

let highlighter: typeof import("./highlighter.js") | undefined;

class Highlighted extends AsyncDirective {
  #latest: [code: string, language: string, limit: number] | undefined;

  render(code: string, language: string, limit: number): unknown {
    if (language && !highlighter && !this.#latest) void this.#load();
    this.#latest = [code, language, limit];
    const start = code.slice(0, limit);
    const isQuick = start.split("\n").every((line) => line.length <= LONGEST_LINE);
    const coloured = isQuick && highlighter?.highlight(start, language);
    return coloured ? [coloured, growing(code.slice(limit))] : growing(code);
  }

  async #load(): Promise<void> {
    // Without it, code is only less colourful.
    highlighter ??= await import("./highlighter.js").catch(() => undefined);
    if (this.#latest) this.setValue(this.render(...this.#latest));
  }
}

const highlighted = directive(Highlighted);

export function codeBlock(
  code: string,
  language: string,
  isOpen: boolean,
  { labels }: View,
): TemplateResult {
  const content = highlighted(code, language, isOpen ? COLOURED.open : COLOURED.finished);
  return html`<div class="code" part="code" dir="ltr">
    <div class="row">
      <span class="fill">${language}</span>${copyButton(code, labels.copyCode, labels)}
    </div>
    <pre tabindex="0"><code>${content}</code></pre>
  </div>`;
}
