// The drivers of every protocol but the AI SDK's, which its clients do not download.

import type { DriverHost } from "../run/host.js";
import { agUi } from "./ag-ui.js";
import type { RemoteInstance } from "./core.js";
import type { MastraConversation } from "./mastra/conversation.js";
import { SessionStyle } from "./mastra/session-style.js";
import { TurnStyle } from "./mastra/turn-style.js";
import { millrace } from "./millrace.js";
import type { ConnectOptions } from "./options.js";
import { selectools } from "./selectools.js";
import type { Planner } from "./turns.js";

export const planners: Record<string, Planner> = { millrace, selectools, "ag-ui": agUi };

export function conversationFor(
  options: ConnectOptions,
  instance: RemoteInstance,
  host?: DriverHost,
): MastraConversation {
  const Style = options.protocol === "mastra" ? SessionStyle : TurnStyle;
  return new Style(options, instance, host);
}
