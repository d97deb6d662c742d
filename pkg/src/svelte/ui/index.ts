// The components are shipped as source, and compiled with the app.

import type { Component } from "svelte";
import MarkdownSource from "./Markdown.svelte";
import type { MarkdownProps } from "./markdown-core.js";

export type { MarkdownComponents, MarkdownProps } from "./markdown-core.js";

/**
 * Shows Markdown as models write it. A delta costs its own size.
 *
 * @example
 * <Markdown text={part.text} streaming={part.state === "streaming"} />
 */
export const Markdown = MarkdownSource as Component<MarkdownProps>;
