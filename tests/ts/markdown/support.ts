// The built renderer, since the build trims its parser. The Svelte components import it from here.
import { Renderer } from "../../../pkg/dist/svelte/ui/markdown-core.js";

export { Renderer };

export const draw = (text, streaming = false) => new Renderer().render(text, { streaming }, true);

const escape = (text) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

export const textOf = (node) =>
  typeof node === "string" ? node : (node.children ?? node).map(textOf).join("");

/** The nodes as plain HTML, with `<tex>` for a formula and `<pre lang>` for a block of code. */
export function html(node): string {
  if (typeof node === "string") return escape(node);
  if (Array.isArray(node)) return node.map(html).join("");
  const { tag, attributes, code } = node;
  const inner = html(node.children);
  if (code) {
    const shown = html(textOf(node.children.at(-1)));
    return `<pre${code.language && ` ${code.language}`}>${shown}</pre>`;
  }
  if (attributes.role === "heading") {
    const level = attributes["aria-level"] - 1;
    return `<h${level}>${inner}</h${level}>`;
  }
  if (attributes.class === "md-footnote") return `<note>${inner}</note>`;
  if (attributes.class === "md-image")
    return `<img ${attributes.title}>${textOf(node.children.at(-1))}`;
  if (tag === "span" && attributes.dir) return `<tex>${inner}</tex>`;
  if (["div", "span", "button", "thead", "tbody"].includes(tag)) return inner;
  if (tag === "input") return attributes.checked ? "☑" : "☐";
  if (tag === "a") return `<a ${attributes.href}>${inner}</a>`;
  if (tag === "img") return `<img ${attributes.src}>${attributes.alt}`;
  if (tag === "ol" && attributes.start !== "1") return `<ol ${attributes.start}>${inner}</ol>`;
  return tag === "br" || tag === "hr" ? `<${tag}>` : `<${tag}>${inner}</${tag}>`;
}

/** Without the `<p>` of a lone paragraph, an item or a note. */
export const brief = (text, streaming = false) =>
  html(draw(text, streaming))
    .replace(/^<p>((?:(?!<p>).)*)<\/p>$/s, "$1")
    .replace(/(<li>|<note><sup>\w+<\/sup>)<p>(.*?)<\/p>/gs, "$1$2");
