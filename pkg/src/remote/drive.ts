// The lazily loaded half of `connect`.

import type { ThreadHost } from "../run/thread-store.js";
import { pendingOf } from "../run/pending.js";
import type { Turn } from "../run/turn.js";
import { agUi } from "./ag-ui.js";
import { aiSdk } from "./ai-sdk.js";
import { loadCore } from "./core.js";
import type { Conversation } from "./mastra/conversation.js";
import { SessionStyle } from "./mastra/session-style.js";
import { TurnStyle } from "./mastra/turn-style.js";
import { millrace } from "./millrace.js";
import type { ConnectOptions } from "./options.js";
import { PostedRun } from "./posted-run.js";
import { selectools } from "./selectools.js";
import { bodyOf } from "./turns.js";

export { loadCore };

const planners = { millrace, selectools, "ai-sdk": aiSdk, "ag-ui": agUi };

/** Carries out a turn of a protocol in which each is one request. */
export async function post(turn: Turn, options: ConnectOptions): Promise<void> {
  const instance = await loadCore();
  const body = await bodyOf(options, turn.request);
  const planner = planners[options.protocol as keyof typeof planners];
  if (turn.result) return;
  const plan = pendingOf(turn.resumed).length > 0 ? undefined : planner(turn, options, body);
  await new PostedRun(turn, options, instance, plan).start();
}

export async function converse(options: ConnectOptions, host?: ThreadHost): Promise<Conversation> {
  const Style = options.protocol === "mastra" ? SessionStyle : TurnStyle;
  return new Style(options, await loadCore(), host);
}
