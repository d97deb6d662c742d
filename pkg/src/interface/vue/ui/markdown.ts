import {
  type Component,
  defineComponent,
  type DefineSetupFnComponent,
  type FunctionalComponent,
  h,
  onMounted,
  onUnmounted,
  shallowRef,
  toRaw,
  type VNodeArrayChildren,
} from "vue";
import {
  type ComponentName,
  componentName,
  componentProps,
  type MarkdownElement,
  type MarkdownNode,
} from "../../markdown/nodes.js";
import type { RenderOptions } from "../../markdown/options.js";
import { Renderer } from "../../markdown/renderer.js";
import { holdSelection } from "../../markdown/selection.js";
import { adoptStyles, ROOT } from "../../markdown/styles.js";

/** The default slot of `code` is the usual drawing, for the languages that it leaves alone. */
export type MarkdownComponents = { [Name in ComponentName]?: Component };

export interface MarkdownProps extends RenderOptions {
  text: string;
  /** The app's own links, blocks of code, images and tables. */
  components?: MarkdownComponents;
}

/**
 * Shows Markdown as models write it. A delta costs its own size.
 *
 * @example
 * ```vue
 * <template>
 *   <Markdown :text="part.text" :streaming="part.state === 'streaming'" />
 * </template>
 * ```
 */
export const Markdown: DefineSetupFnComponent<MarkdownProps> = /* @__PURE__ */ defineComponent(
  (props: MarkdownProps) => {
    const renderer = new Renderer();
    let root: Element | undefined;
    let unsubscribe: (() => void) | undefined;
    /** Absent on a server, and while hydrating. */
    const version = shallowRef<number>();
    const ref = (element: unknown): void => void (root = element as Element);
    onMounted(() => {
      adoptStyles(root!);
      unsubscribe = renderer.subscribe(() => (version.value = renderer.version));
      version.value = renderer.version;
    });
    onUnmounted(() => unsubscribe?.());

    let components: MarkdownComponents = {};
    return () => {
      // A template makes a literal anew on each render, which must not draw every block again.
      const given = { ...toRaw(props.components) };
      const names = Object.keys({ ...given, ...components }) as ComponentName[];
      if (names.some((name) => given[name] !== components[name])) components = given;
      holdSelection(root);
      const nodes = renderer.render(props.text, props, version.value === undefined);
      return h("div", { ...ROOT, ref }, drawAll(nodes, components));
    };
  },
  {
    name: "Markdown",
    props: {
      text: { type: String, required: true },
      streaming: Boolean,
      components: Object,
      imageOrigins: Array,
      labels: Object,
      citations: Array,
      onCitationClick: Function,
    },
  } as object,
);

/** Vue skips a component whose props are the same, as those of a node that has not changed are. */
const Branch: FunctionalComponent<{ node: MarkdownElement; components: MarkdownComponents }> = ({
  node,
  components,
}) => {
  const { tag, attributes, style, onClick } = node;
  const inner = (): VNodeArrayChildren => drawAll(node.children, components);
  const usual = () =>
    h(tag, { ...attributes, ...(style && { style }), ...(onClick && { onClick }) }, inner());
  const own = components[componentName(node)!];
  if (!own) return usual();
  return h(own, { ...componentProps(node) }, tag === "img" ? undefined : node.code ? usual : inner);
};
Branch.props = ["node", "components"];

function drawAll(nodes: MarkdownNode[], components: MarkdownComponents): VNodeArrayChildren {
  return nodes.map((node) => (typeof node === "string" ? node : h(Branch, { node, components })));
}
