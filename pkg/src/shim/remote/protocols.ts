// The drivers of every protocol but the AI SDK's, which its clients do not download.

import type { DriverHost } from "../run/host.js";
import { agUi, writeAgUiMessages } from "./ag-ui.js";
import type { HistoryWriter } from "./body.js";
import type { RemoteInstance } from "./core.js";
import type { MastraConversation } from "./mastra/conversation.js";
import { SessionStyle } from "./mastra/session-style.js";
import { TurnStyle } from "./mastra/turn-style.js";
import { millrace, writeMessages } from "./millrace.js";
import type { ConnectOptions } from "./options.js";
import { selectools } from "./selectools.js";
import type { Planner } from "./turns.js";

export const planners: Record<string, Planner> = { millrace, selectools, "ag-ui": agUi };

/** Of the protocols that post their whole history. */
export const historyWriters: Record<string, HistoryWriter> = {
  millrace: writeMessages,
  "ag-ui": writeAgUiMessages,
};

export function conversationFor(
  options: ConnectOptions,
  instance: RemoteInstance,
  host?: DriverHost,
): MastraConversation {
  const Style = options.protocol === "mastra" ? SessionStyle : TurnStyle;
  return new Style(options, instance, host);
}
