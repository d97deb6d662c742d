// Loaded with the first code block that names a language.

import { common, createLowlight } from "lowlight";
import { append, h, type MarkdownNode } from "../nodes.js";

type Nodes = ReturnType<typeof lowlight.highlight>["children"];

/** Colouring a line can take the square of its length. */
const LONGEST_LINE = 1000;
const LONGEST_LEAD = 2000;

const lowlight = createLowlight(common);
lowlight.registerAlias({ xml: ["vue", "svelte"] });

/** The element sets these colours. Elsewhere they are mixed with the text's, to suit any page. */
const colour = (name: string, hue: string): string =>
  `color: var(--_${name}, color-mix(in srgb, ${hue} 65%, currentColor));`;

export const styles: string = /* css */ `:where(.md-lines) {
  .hljs-comment, .hljs-quote, .hljs-meta { color: var(--_muted); }
  .hljs-keyword, .hljs-name, .hljs-selector-tag { ${colour("keyword", "#a4e")} }
  .hljs-string, .hljs-regexp, .hljs-addition { ${colour("success", "#1a4")} }
  .hljs-number, .hljs-literal, .hljs-type, .hljs-built_in { ${colour("warning", "#c70")} }
  .hljs-title, .hljs-attr, .hljs-attribute, .hljs-section { ${colour("title", "#27f")} }
  .hljs-deletion { ${colour("danger", "#e33")} }
}`;

export interface Coloured {
  nodes: MarkdownNode[];
  /** The `lead` of the lines that follow. */
  lead: string;
}

export function knows(language: string): boolean {
  return lowlight.registered(language);
}

/**
 * Colours some whole lines of a block. highlight.js cannot go on from where it stopped, so it is
 * first given a `lead`: the earlier lines that opened a comment, string or script that is still open.
 */
export function highlight(code: string, language: string, lead: string): Coloured {
  const plain = { nodes: code ? [code] : [], lead: "" };
  if (code.split("\n").some((line) => line.length > LONGEST_LINE)) return plain;
  const text = `${lead}${code}\n`;
  const openers = new Set<string>();
  let offset = 0;

  const draw = (nodes: Nodes, drawn: MarkdownNode[] = []): MarkdownNode[] => {
    for (const node of nodes) {
      const start = offset;
      if (node.type === "text") {
        offset += node.value.length;
        append(drawn, text.slice(Math.max(start, lead.length), Math.min(offset, text.length - 1)));
      } else if (node.type === "element") {
        const children = draw(node.children);
        const names = (node.properties.className as string[]).join(" ");
        if (children.length > 0) drawn.push(h("span", { class: names }, children));
        if (offset < text.length || start === offset) continue;
        const from = start && text.lastIndexOf("\n", start - 1) + 1;
        openers.add(text.slice(from, text.indexOf("\n", start) + 1));
      }
    }
    return drawn;
  };

  try {
    const nodes = draw(lowlight.highlight(language, text).children);
    const next = [...openers].reverse().join("");
    return { nodes, lead: next.length > LONGEST_LEAD ? "" : next };
  } catch {
    // Nested more deeply than the stack allows.
    return plain;
  }
}
