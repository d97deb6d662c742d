// What Markdown.svelte and MarkdownNodes.svelte import.

import type { Component, Snippet } from "svelte";
import type { ComponentName, ComponentProps } from "../../markdown/nodes.js";
import type { RenderOptions } from "../../markdown/options.js";

export { componentName, componentProps, namespaceOf } from "../../markdown/nodes.js";
export { Renderer } from "../../markdown/renderer.js";
export { holdSelection } from "../../markdown/selection.js";
export { adoptStyles, ROOT } from "../../markdown/styles.js";

/** The `children` of `code` are the usual drawing, for the languages that it leaves alone. */
export type MarkdownComponents = {
  [Name in ComponentName]?: Component<ComponentProps[Name] & { children: Snippet }>;
};

export interface MarkdownProps extends RenderOptions {
  text: string;
  /** The app's own links, blocks of code, images and tables. */
  components?: MarkdownComponents;
  class?: string;
}
