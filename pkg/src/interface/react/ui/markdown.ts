import {
  type ComponentType,
  createElement,
  type ElementType,
  Fragment,
  memo,
  type NamedExoticComponent,
  type ReactElement,
  type ReactNode,
  useCallback,
  useMemo,
  useRef,
  useState,
  useSyncExternalStore,
} from "react";
import { isSame } from "../../markdown/blocks.js";
import {
  type ComponentName,
  componentName,
  type ComponentProps,
  componentProps,
  type MarkdownElement,
  type MarkdownNode,
} from "../../markdown/nodes.js";
import type { RenderOptions } from "../../markdown/options.js";
import { Renderer } from "../../markdown/renderer.js";
import { holdSelection } from "../../markdown/selection.js";
import { adoptStyles, ROOT } from "../../markdown/styles.js";

/** The `children` of `code` are the usual drawing, for the languages that it leaves alone. */
export type MarkdownComponents = {
  [Name in ComponentName]?: ComponentType<ComponentProps[Name] & { children?: ReactNode }>;
};

export interface MarkdownProps extends RenderOptions {
  text: string;
  /** The app's own links, blocks of code, images and tables. */
  components?: MarkdownComponents;
  className?: string;
}

/** React visits every child of an element that has changed, so many children are put in groups. */
const GROUP = 32;
const NAMES: Record<string, string> = {
  class: "className",
  tabindex: "tabIndex",
  referrerpolicy: "referrerPolicy",
};

/**
 * Shows Markdown as models write it. A delta costs its own size.
 *
 * @example
 * <Markdown text={part.text} streaming={part.state === "streaming"} />
 */
export const Markdown: NamedExoticComponent<MarkdownProps> = /* @__PURE__ */ memo(
  function Markdown({
    text,
    components: { a, code, img, table } = {},
    className,
    ...options
  }: MarkdownProps) {
    const [renderer] = useState(() => new Renderer());
    const version = useSyncExternalStore(
      renderer.subscribe,
      () => renderer.version,
      () => undefined,
    );
    const draw = useMemo(() => drawer({ a, code, img, table }), [a, code, img, table]);
    const root = useRef<Element | null>(null);
    const ref = useCallback((element: Element | null) => {
      if ((root.current = element)) adoptStyles(element);
    }, []);

    holdSelection(root.current);
    return createElement(
      "div",
      { ref, part: ROOT.part, className: className ? `${ROOT.class} ${className}` : ROOT.class },
      draw(renderer.render(text, options, version === undefined)),
    );
  },
);

/** React skips an element that it has seen, so a node that has not changed gives the same one. */
function drawer(components: MarkdownComponents): (nodes: MarkdownNode[]) => ReactNode[] {
  const elements = new WeakMap<MarkdownElement, ReactElement>();
  const groups = new WeakMap<MarkdownElement, { nodes: MarkdownNode[]; element: ReactElement }>();

  function drawAll(nodes: MarkdownNode[]): ReactNode[] {
    const drawn = nodes.slice(0, GROUP).map(drawOne);
    for (let at = GROUP; at < nodes.length; at += GROUP)
      drawn.push(drawGroup(nodes.slice(at, at + GROUP), `${at}`));
    return drawn;
  }

  function drawGroup(nodes: MarkdownNode[], key: string): ReactElement {
    const first = nodes.find((node) => typeof node !== "string");
    const known = first && groups.get(first);
    if (known?.element.key === key && isSame(known.nodes, nodes)) return known.element;
    const element = createElement(Fragment, { key }, nodes.map(drawOne));
    if (first) groups.set(first, { nodes, element });
    return element;
  }

  function drawOne(node: MarkdownNode, index: number): ReactNode {
    if (typeof node === "string") return node;
    const key = `${index}`;
    if (elements.get(node)?.key !== key) elements.set(node, create(node, key));
    return elements.get(node);
  }

  function create(node: MarkdownElement, key: string): ReactElement {
    const { tag, attributes, style, onClick } = node;
    const children = node.children.length > 0 ? drawAll(node.children) : undefined;
    const props: Record<string, unknown> = { key, children };
    for (const name in attributes) props[NAMES[name] ?? name] = attributes[name];
    if (onClick) props.onClick = onClick;
    if (style) props.style = Object.fromEntries(Object.entries(style).map(camelCase));
    const usual = createElement(tag, props);
    const own = components[componentName(node)!] as ElementType | undefined;
    if (!own) return usual;
    const inner = node.code ? usual : children;
    return createElement(own, { ...componentProps(node), key, ...(inner && { children: inner }) });
  }

  return drawAll;
}

function camelCase([name, value]: [string, string]): [string, string] {
  return [name.replace(/-([a-z])/g, (_, letter: string) => letter.toUpperCase()), value];
}
