// Where a tool came from, which is all that `mcpApps` needs of it.

import type { Tool } from "../../shim/agent/tool.js";
import type { McpClient, McpToolInfo } from "./types.js";

export const ORIGIN: unique symbol = Symbol.for("millrace.mcp");

export interface Origin {
  client: McpClient;
  info: McpToolInfo;
  /** The server's tools that the model is not offered, by the server's names for them. */
  hidden: Map<string, Tool>;
}

export function originOf(tool: object | undefined): Origin | undefined {
  return (tool as { [ORIGIN]?: Origin } | undefined)?.[ORIGIN];
}

export function isVisibleTo(audience: "model" | "app", info: McpToolInfo): boolean {
  const visibility = uiOf(info).visibility ?? [audience];
  return Array.isArray(visibility) && visibility.includes(audience);
}

/** The address of the tool's view, if it has one. */
export function viewUriOf(info: McpToolInfo): string | undefined {
  const uri = uiOf(info).resourceUri ?? info._meta?.["ui/resourceUri"];
  return typeof uri === "string" && uri.startsWith("ui://") ? uri : undefined;
}

function uiOf({ _meta }: McpToolInfo): { visibility?: unknown; resourceUri?: unknown } {
  return Object(_meta?.ui);
}
