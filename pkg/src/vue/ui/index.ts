export { Markdown, type MarkdownComponents, type MarkdownProps } from "./markdown.js";
