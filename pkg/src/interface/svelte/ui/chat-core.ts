// What Chat.svelte imports.

import type { Component } from "svelte";
import type { HTMLAttributes } from "svelte/elements";
import type {
  ActionsProps,
  ApprovalProps,
  ChatSettings,
  CodeProps,
  DataName,
  DataProps,
  ToolName,
  ToolProps,
} from "../../bindings/chat-element.js";
import type { AnyMessage, Message } from "../../../shim/message.js";

export { attributesIn, ElementBinding } from "../../bindings/chat-element.js";
export { rendererFor } from "../../bindings/outlets.js";
export { tracked } from "../reactive.js";

export type ChatProps<M extends AnyMessage = Message> = ChatSettings<M> &
  HTMLAttributes<HTMLElement> & {
    /** By the tool's name: draws a call in place of its card. */
    toolRenderers?: NoInfer<{ [Name in ToolName<M>]?: Component<ToolProps<M, Name>> }>;
    /** By the part's type, less `data-`. */
    dataRenderers?: NoInfer<{ [Name in DataName<M>]?: Component<DataProps<M, Name>> }>;
    /** By the tool's name: draws an approval in place of its prompt. */
    approvalRenderers?: NoInfer<{ [Name in ToolName<M>]?: Component<ApprovalProps<M, Name>> }>;
    /** By a fence's language. */
    codeRenderers?: NoInfer<Record<string, Component<CodeProps<M>>>>;
    /** Draws the app's own actions under a finished message. */
    messageActions?: NoInfer<Component<ActionsProps<M>>>;
  };
