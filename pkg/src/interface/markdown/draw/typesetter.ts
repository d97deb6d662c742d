// Loaded with the first formula. Temml is smaller than KaTeX, whose MathML loses `\mathbb`, `\boxed`
// and the alignment of equations in Chromium.

import temml from "temml";
import temmlFont from "temml/dist/Temml.woff2";
import temmlStyles from "temml/dist/Temml-Local.css";
import { append, h, type MarkdownElement } from "../nodes.js";

const LONGEST_FORMULA = 5000;
const DEEPEST = 100;
/** Temml also makes links, for `\ref`. */
const ELEMENT = /^m[a-z]+$|^none$/;
const ATTRIBUTE = /^(?!on|id$|.*href|src)/;
const ESCAPES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', "#x27": "'" };

/** Brackets stretch only in a font that is made for maths, and `math` does not always name one. */
const FONTS = `"Cambria Math", "STIX Two Math", STIXTwoMath-Regular, "Latin Modern Math", "Noto Sans Math",
  NotoSansMath-Regular, "Libertinus Math", "DejaVu Math TeX Gyre", math`;

export const styles: string = /* css */ `.md-math {
  position: relative;
  /* Unlike an inline block, this keeps its baseline when it scrolls. The padding has room for overhangs. */
  display: inline-flex;
  box-sizing: border-box;
  max-width: 100%;
  margin-block: -0.3em;
  padding: 0.3em 0.1em;
  overflow: auto hidden;
  scrollbar-width: thin;
  ${temmlStyles}
  &.md-display { display: block; margin-block: 0; padding: 0.6em 0; }
  > math { font-family: ${FONTS}; font-size: 1.1em; -webkit-user-select: none; user-select: none; }
  &[data-copying]:not(.md-display) { display: inline-block; overflow: clip; }
  &[data-copying] > math { display: none; }
  &:not([data-copying]) > .md-source { position: absolute; inset: 0; overflow: clip; color: transparent; white-space: pre; font: 40rem/0 monospace; -webkit-user-select: all; user-select: all; }
  .md-source::selection { background: #38f5; color: transparent; }
}`;

/**
 * For the moment of a copy, each formula is its source, in a box of the same size. Otherwise the
 * browser would add line breaks for the formula's rows, and keep the source's transparent colour.
 */
function showSources(event: Event): void {
  const scope = (event.composedPath()[0] as Node).getRootNode() as ParentNode;
  const formulas = Array.from(scope.querySelectorAll<HTMLElement>(".md-math"));
  const boxes = formulas.map((formula) => formula.getBoundingClientRect());
  formulas.forEach((formula, index) => {
    const { width, height } = boxes[index]!;
    formula.toggleAttribute("data-copying", true);
    formula.style.cssText = `box-sizing:border-box;width:${width}px;height:${height}px`;
  });
  requestAnimationFrame(() => {
    for (const formula of formulas)
      for (const name of ["data-copying", "style"]) formula.removeAttribute(name);
  });
}

let isPrepared = false;

function preparePage(): void {
  if (isPrepared) return;
  isPrepared = true;
  document.addEventListener("copy", showSources);
  // Primes and script capitals. Given as bytes, a font needs no URL, and no leave from a policy.
  const bytes = Uint8Array.from(atob(temmlFont), (character) => character.charCodeAt(0));
  document.fonts?.add(new FontFace("Temml", bytes));
}

/** `undefined` for a formula that is wrong. */
export function typeset(tex: string, displayMode: boolean): MarkdownElement | undefined {
  preparePage();
  // A macro can double its text at each step, and a reference would be drawn as nothing.
  const isRefused = /\\(?:[gex]?def|(?:future)?let|\w*command|(?:eq)?ref)(?![a-z])/.test(tex);
  if (isRefused || tex.length > LONGEST_FORMULA) return undefined;
  // TeX takes the rest of the line for a comment, but a model means per cent.
  const source = tex.replace(/(?<!\\)%/g, "\\%");
  // A phone shows no scroll bar, so a formula may break after an operator, as in TeX.
  try {
    return read(
      temml.renderToString(source, {
        displayMode,
        wrap: "tex",
        throwOnError: true,
        maxSize: [20, 200],
      }),
    );
  } catch {
    return undefined;
  }
}

/** Reads Temml's markup here, since the page's parser is closed under Trusted Types. */
function read(markup: string): MarkdownElement {
  const open = [h("")];
  for (const [whole, slash, tag, rest] of markup.matchAll(/<(\/?)([\w-]+)([^>]*)>|[^<]+/g)) {
    const { children } = open.at(-1)!;
    if (!tag) append(children, unescape(whole));
    else if (slash) open.pop();
    else {
      const element = h(ELEMENT.test(tag) ? tag : "mrow");
      for (const [, name, value] of rest!.matchAll(/([\w-]+)="([^"]*)"/g)) {
        if (name === "style") element.style = declarations(unescape(value!));
        else if (ATTRIBUTE.test(name!)) element.attributes[name!] = unescape(value!);
      }
      children.push(element);
      if (!rest!.endsWith("/") && open.push(element) > DEEPEST) throw new RangeError("Too deep");
    }
  }
  return open[0]!.children[0] as MarkdownElement;
}

function unescape(text: string): string {
  return text.replace(/&([#\w]+);/g, (whole, name: string) => ESCAPES[name] ?? whole);
}

function declarations(style: string): Record<string, string> {
  const pairs = style.matchAll(/([a-z-]+):\s*([^;]+)/g);
  return Object.fromEntries(Array.from(pairs, ([, name, value]) => [name!, value!]));
}
