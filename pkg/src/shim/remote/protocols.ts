// The drivers of every protocol but the AI SDK's, which its clients do not download.

import type { Message } from "../message.js";
import type { ActiveRun } from "../run/active-run.js";
import type { DriverHost } from "../run/host.js";
import { agUi, writeAgUiMessages } from "./ag-ui.js";
import type { HistoryWriter } from "./body.js";
import { loadCore, postWith, warmWith } from "./drive.js";
import type { MastraConversation } from "./mastra/conversation.js";
import { SessionStyle } from "./mastra/session-style.js";
import { TurnStyle } from "./mastra/turn-style.js";
import { millrace, writeMessages } from "./millrace.js";
import type { ConnectOptions } from "./options.js";
import { selectools } from "./selectools.js";
import type { Planner } from "./turns.js";

export { loadCore };

const planners: Record<string, Planner> = { millrace, selectools, "ag-ui": agUi };

/** Of the protocols that post their whole history. */
const historyWriters: Record<string, HistoryWriter> = {
  millrace: writeMessages,
  "ag-ui": writeAgUiMessages,
};

export function warm(options: ConnectOptions, history?: readonly Message[]): Promise<void> {
  return warmWith(historyWriters[options.protocol], options, history);
}

export function post(activeRun: ActiveRun, options: ConnectOptions): Promise<void> {
  return postWith(planners[options.protocol] as Planner, activeRun, options);
}

export async function converse(
  options: ConnectOptions,
  host?: DriverHost,
): Promise<MastraConversation> {
  const Style = options.protocol === "mastra" ? SessionStyle : TurnStyle;
  return new Style(options, await loadCore(options), host);
}
