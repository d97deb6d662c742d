import { type CodeBlock, type MarkdownElement, type MarkdownNode, namespaceOf } from "./nodes.js";
import type { RenderOptions } from "./options.js";
import { Renderer } from "./renderer.js";

/** Draws a block of code in place of the usual one. A string is shown as text, and `undefined` keeps the usual one. */
export type CodeRenderer = (block: CodeBlock) => Node | string | undefined;

export interface DomOptions extends RenderOptions {
  /** By a fence's language. */
  codeRenderers?: Readonly<Record<string, CodeRenderer>>;
}

interface Mounted {
  node: MarkdownNode;
  dom: Element | Text;
  children: Mounted[];
  /** For a block of code: the app's renderer, and whether what it gave is shown. */
  renderer?: CodeRenderer;
  isCustom?: boolean;
}

/** Keeps an element's children the same as a text's nodes, and touches only what has changed. */
export class DomView {
  readonly #renderer = new Renderer();
  readonly #mounted: Mounted[] = [];
  #text = "";
  #options: DomOptions = {};
  /** The app's renderers are other ones, so unchanged nodes must be visited too. */
  #isThorough = false;

  constructor(readonly root: Element) {}

  update(text: string, options: DomOptions): void {
    this.#isThorough = options.codeRenderers !== this.#options.codeRenderers;
    this.#text = text;
    this.#options = options;
    this.#patch(this.root, this.#mounted, this.#renderer.render(text, options));
  }

  /** Draws colours, formulas and the results of clicks, until the result is called. */
  connect(): () => void {
    return this.#renderer.subscribe(() => this.update(this.#text, this.#options));
  }

  #patch(parent: Element, mounted: Mounted[], nodes: MarkdownNode[]): void {
    for (let index = 0; index < nodes.length; index++) {
      const before = mounted[index];
      const node = nodes[index]!;
      if (before?.node === node && !this.#isThorough) continue;
      const now = (mounted[index] = this.#draw(parent, before, node));
      if (!before) parent.append(now.dom);
      else if (before.dom !== now.dom) before.dom.replaceWith(now.dom);
    }
    for (const { dom } of mounted.splice(nodes.length)) dom.remove();
  }

  #draw(parent: Element, before: Mounted | undefined, node: MarkdownNode): Mounted {
    if (typeof node === "string") {
      if (typeof before?.node !== "string") return { node, dom: new Text(node), children: [] };
      growText(before.dom as Text, before.node, node);
      return { ...before, node };
    }
    const old = typeof before?.node === "object" ? before.node : undefined;
    const { code } = node;
    const renderers = this.#options.codeRenderers ?? {};
    const renderer =
      code && Object.hasOwn(renderers, code.language) ? renderers[code.language] : undefined;
    if (code && renderer) {
      const isAsked = before?.renderer === renderer && isSameCode(old!.code!, code);
      if (isAsked && before.isCustom) return { ...before, node };
      const dom = isAsked ? undefined : custom(renderer, code);
      if (dom) return { node, dom, children: [], renderer, isCustom: true };
    }

    const kept = old?.tag === node.tag && !before!.isCustom ? before : undefined;
    const inherited = parent === this.root ? undefined : parent.namespaceURI;
    const namespace = namespaceOf(node.tag) ?? inherited ?? "http://www.w3.org/1999/xhtml";
    const dom = (kept?.dom ?? document.createElementNS(namespace, node.tag)) as HTMLElement;
    const children = kept?.children ?? [];
    setProperties(dom, kept && old, node);
    this.#patch(dom, children, node.children);
    return { node, dom, children, renderer };
  }
}

function isSameCode(one: CodeBlock, other: CodeBlock): boolean {
  return one.code === other.code && one.streaming === other.streaming;
}

function custom(renderer: CodeRenderer, code: CodeBlock): Element | undefined {
  try {
    const content = renderer(code);
    if (content === undefined) return undefined;
    const holder = document.createElement("div");
    holder.append(content);
    return holder;
  } catch (error) {
    // The code is shown instead.
    console.error(error);
    return undefined;
  }
}

/** Changes a text only where it differs, so that a selection in it stays. */
function growText(dom: Text, before: string, text: string): void {
  let same = text.startsWith(before) ? before.length : 0;
  while (same < before.length && before[same] === text[same]) same++;
  if (text !== before) dom.replaceData(same, before.length - same, text.slice(same));
}

function setProperties(
  dom: HTMLElement,
  before: MarkdownElement | undefined,
  { attributes, style, onClick }: MarkdownElement,
): void {
  for (const name in before?.attributes) if (!(name in attributes)) dom.removeAttribute(name);
  for (const name in attributes) {
    const value = attributes[name]!;
    if (value !== before?.attributes[name]) dom.setAttribute(name, value === true ? "" : value);
  }
  if (style !== before?.style) {
    for (const name in before?.style) dom.style.removeProperty(name);
    for (const name in style) dom.style?.setProperty(name, style[name]!);
  }
  if (onClick !== before?.onClick) dom.onclick = onClick ?? null;
}
