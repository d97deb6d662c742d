// Markdown's tokens become Lit templates. No HTML is ever built from the text.

import { characterEntitiesHtml4 } from "character-entities-html4";
import { html, nothing, type TemplateResult } from "lit";
import { Directive, directive } from "lit/directive.js";
import { guard } from "lit/directives/guard.js";
import type { MarkedToken, Token, Tokens } from "marked";
import { image, link } from "../media.js";
import { growing } from "../text.js";
import { own, type View } from "../view.js";
import { Blocks } from "./blocks.js";
import { codeBlock } from "./code.js";

/** Anything nested more deeply is shown as it was written. */
const DEEPEST = 24;

interface Place {
  view: View;
  depth: number;
  /** More of this block may come. */
  isOpen: boolean;
}

class Markdown extends Directive {
  readonly #blocks = new Blocks();

  render(text: string, isStreaming: boolean, view: View): TemplateResult {
    const blocks = this.#blocks.read(text, isStreaming).map((token, index, { length }) => {
      const isOpen = isStreaming && index === length - 1;
      return guard([token, isOpen, view], () => draw(token, { view, depth: 0, isOpen }));
    });
    return html`<div class="markdown" part="markdown">${blocks}</div>`;
  }
}

export const markdown: (text: string, isStreaming: boolean, view: View) => unknown =
  directive(Markdown);

function drawAll(tokens: Token[], place: Place): unknown[] {
  const inner = { ...place, depth: place.depth + 1 };
  return tokens.map((token) => draw(token, inner));
}

function draw(anyToken: Token, place: Place): unknown {
  const token = anyToken as MarkedToken;
  if (place.depth > DEEPEST) return growing(token.raw);
  const content = "tokens" in token && token.tokens ? drawAll(token.tokens, place) : undefined;
  switch (token.type) {
    case "space":
    case "def":
      return nothing;
    case "paragraph":
      return html`<p dir="auto">${content}</p>`;
    case "heading":
      // The page's own headings rank above a reply's.
      return html`<p role="heading" aria-level=${Math.min(token.depth + 1, 6)} dir="auto">
        ${content}
      </p>`;
    case "blockquote":
      return html`<blockquote>${content}</blockquote>`;
    case "list":
      return list(token, place);
    case "checkbox":
      return html`<input
        type="checkbox"
        disabled
        .checked=${token.checked}
        aria-label=${place.view.labels[token.checked ? "completed" : "pending"]}
      />`;
    case "table":
      // Short rows are filled up, so a little text could ask for a great many cells.
      return token.header.length * token.rows.length > token.raw.length
        ? html`<p class="verbatim">${growing(token.raw)}</p>`
        : table(token, place);
    case "code":
      return codeBlock(token.text, token.lang?.split(/\s/)[0] ?? "", place.isOpen, place.view);
    case "hr":
      return html`<hr />`;
    case "br":
      return html`<br />`;
    case "strong":
      return html`<strong>${content}</strong>`;
    case "em":
      return html`<em>${content}</em>`;
    case "del":
      return html`<del>${content}</del>`;
    case "codespan":
      return html`<code dir="ltr">${growing(token.text)}</code>`;
    case "link":
      return link(decode(token.href), content);
    case "image":
      return image(decode(token.href), decode(token.text), place.view);
    case "escape":
      return token.text;
    case "text":
      return content ?? growing(decode(token.text));
    case "html":
      if (token.block) return html`<p class="verbatim">${growing(token.raw.trimEnd())}</p>`;
      // Models have no other way of breaking a line in a table.
      return /^<br ?\/?>$/i.test(token.raw) ? html`<br />` : growing(token.raw);
    default:
      return html`<span class="verbatim">${growing(token.raw)}</span>`;
  }
}

function list({ items, ordered, start }: Tokens.List, place: Place): TemplateResult {
  const rows = items.map(({ tokens, task }) => {
    // An item becomes a paragraph once its list has a blank line. Drawn alike, it keeps its nodes.
    const blocks = tokens.map((token) =>
      token.type === "text" || token.type === "paragraph"
        ? html`<p>${drawAll(token.tokens ?? [], place)}</p>`
        : drawAll([token], place),
    );
    return html`<li class=${task ? "task" : nothing}>${blocks}</li>`;
  });
  return ordered
    ? html`<ol start=${start} dir="auto">
        ${rows}
      </ol>`
    : html`<ul dir="auto">
        ${rows}
      </ul>`;
}

function table({ header, rows }: Tokens.Table, place: Place): TemplateResult {
  const cell = ({ tokens, align, header }: Tokens.TableCell): TemplateResult =>
    header
      ? html`<th scope="col" class=${align ?? nothing}>${drawAll(tokens, place)}</th>`
      : html`<td class=${align ?? nothing}>${drawAll(tokens, place)}</td>`;
  return html`<div class="table" tabindex="0" dir="auto">
    <table>
      <thead>
        <tr>
          ${header.map(cell)}
        </tr>
      </thead>
      <tbody>
        ${rows.map(
          (row) =>
            html`<tr>
              ${row.map(cell)}
            </tr>`,
        )}
      </tbody>
    </table>
  </div>`;
}

/** The lexer leaves character references to an HTML parser, and here there is none. */
function decode(text: string): string {
  return text.replace(/&(#\d{1,7}|#x[\da-f]{1,6}|\w+);/gi, (whole, name: string) => {
    if (name[0] !== "#")
      return name === "apos" ? "'" : (own(characterEntitiesHtml4, name) ?? whole);
    const code = Number(`0${name.slice(1)}`);
    return code > 0 && code <= 0x10ffff ? String.fromCodePoint(code) : "\ufffd";
  });
}
