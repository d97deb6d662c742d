import type { ToolSet } from "../../shim/agent/tool.js";
import type { Chat } from "../../conversation/chat/types.js";
import type { AnyMessage } from "../../shim/message.js";
import type { Dynamic } from "../../shim/run/options.js";

export interface McpAppsOptions {
  /** What the agent is given as `tools`, with those of `mcpTools` among them. */
  tools: Dynamic<ToolSet>;
  /** Where `millrace/mcp-apps/proxy.html` is served, on another origin. Without it, no view is drawn. */
  proxy: string | URL | undefined;
  /** How long a view may take to load and finish its handshake. Default 15,000. */
  timeoutMs?: number;
  /** Told why a view gave way to the usual card. By default, that goes to the console. */
  onError?(error: Error, toolCallId: string): unknown;
}

/** The words around a view. They are among the element's labels. */
export type ViewLabels = Record<
  | "approval"
  | "approve"
  | "always"
  | "deny"
  | "send"
  | "cancel"
  | "viewMessage"
  | "viewLink"
  | "open"
  | "exitFullScreen",
  string
>;

export interface MountOptions {
  chat: Chat<AnyMessage>;
  toolCallId: string;
  labels?: Partial<ViewLabels>;
}

export interface McpApps {
  /**
   * Draws a call's view in `container`, and keeps it up to date. That stays empty if the tool has
   * no view, or the view fails. Returns the function that takes it down.
   */
  mount(container: Element, options: MountOptions): () => void;
}
