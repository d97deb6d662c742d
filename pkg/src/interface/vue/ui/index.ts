export { Markdown, type MarkdownComponents, type MarkdownProps } from "./markdown.js";
export type {
  ActionsProps,
  ApprovalProps,
  CodeProps,
  DataProps,
  ToolProps,
} from "../../bindings/chat-element.js";
export { type UseComposer, useComposer, type UseFollow, useFollow } from "./composer.js";
export { Chat, type ChatProps } from "./chat.js";
