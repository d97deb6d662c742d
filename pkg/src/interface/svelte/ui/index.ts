// The components are shipped as source, and compiled with the app.

import type { Component, ComponentInternals } from "svelte";
import type { AnyMessage, Message } from "../../../shim/message.js";
import ChatSource from "./Chat.svelte";
import type { ChatProps } from "./chat-core.js";
import MarkdownSource from "./Markdown.svelte";
import type { MarkdownProps } from "./markdown-core.js";

export type {
  ActionsProps,
  ApprovalProps,
  CodeProps,
  DataProps,
  ToolProps,
} from "../../bindings/chat-element.js";
export type { ChatProps } from "./chat-core.js";
export { type UseComposer, useComposer, type UseFollow, useFollow } from "./composer.js";
export type { MarkdownComponents, MarkdownProps } from "./markdown-core.js";

/**
 * Shows Markdown as models write it. A delta costs its own size.
 *
 * @example
 * ```svelte
 * <Markdown text={part.text} streaming={part.state === "streaming"} />
 * ```
 */
export const Markdown = MarkdownSource as Component<MarkdownProps>;

/**
 * `<millrace-chat>` as a component, whose renderers are Svelte components.
 *
 * @example
 * ```svelte
 * <Chat {chat} toolRenderers={{ weather: WeatherCard }} />
 * ```
 */
export const Chat = ChatSource as <M extends AnyMessage = Message>(
  internals: ComponentInternals,
  props: ChatProps<M>,
) => ReturnType<Component>;
