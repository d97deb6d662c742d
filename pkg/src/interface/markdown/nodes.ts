/** What is drawn, in a form that any framework can take. What has not changed keeps its identity. */
export type MarkdownNode = string | MarkdownElement;

export interface MarkdownElement {
  tag: string;
  /** By their names in HTML. */
  attributes: Record<string, string | true>;
  children: MarkdownNode[];
  /** To be set through the CSS object model, which a content security policy allows. */
  style?: Record<string, string>;
  onClick?: (event: Event) => void;
  /** Set on the element that holds a block of code. */
  code?: CodeBlock;
}

export interface CodeBlock {
  code: string;
  /** The first word after the fence, or `""`. */
  language: string;
  /** The fence is still open, and more code may come. */
  streaming: boolean;
}

export function h(
  tag: string,
  attributes: MarkdownElement["attributes"] = {},
  children: MarkdownNode[] = [],
): MarkdownElement {
  return { tag, attributes, children };
}

/** Adjacent texts are joined, as they are in HTML from a server. */
export function append(nodes: MarkdownNode[], ...added: MarkdownNode[]): void {
  for (const node of added) {
    const last = nodes.at(-1);
    if (typeof node === "string" && typeof last === "string") nodes[nodes.length - 1] = last + node;
    else if (node) nodes.push(node);
  }
}

export function textOf(node: MarkdownNode): string {
  if (typeof node === "string") return node;
  return node.tag === "br" ? " " : node.children.map(textOf).join("");
}

/** A stroke on a grid of 16. */
export function icon(d: string): MarkdownElement {
  const attributes = { class: "icon md-icon", viewBox: "0 0 16 16", "aria-hidden": "true" };
  return h("svg", attributes, [h("path", { d })]);
}

/** The namespace that an element opens, if it does. */
export function namespaceOf(tag: string): string | undefined {
  if (tag === "svg") return "http://www.w3.org/2000/svg";
  return tag === "math" ? "http://www.w3.org/1998/Math/MathML" : undefined;
}

/** Which of an app's components stands for an element. */
export function componentName({ tag, code }: MarkdownElement): ComponentName | undefined {
  if (code) return "code";
  return tag === "a" || tag === "img" || tag === "table" ? tag : undefined;
}

/** What each of an app's components is given, besides its children. */
export interface ComponentProps {
  a: { href: string; title: string; target: string; rel: string };
  img: { src: string; alt: string };
  code: CodeBlock;
  table: object;
}

export type ComponentName = keyof ComponentProps;

export function componentProps({ tag, attributes, code }: MarkdownElement): object {
  return code ?? (tag === "img" ? { src: attributes.src, alt: attributes.alt } : attributes);
}
