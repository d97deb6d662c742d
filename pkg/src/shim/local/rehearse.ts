// Has the core read a page's history while the person types, so that Send need not wait for that.

import type { AgentOptions } from "../agent/options.js";
import { holdsFiles } from "../files/holds.js";
import type { Message } from "../message.js";
import { startRun } from "../run/agent.js";
import type { ActiveRun } from "../run/active-run.js";

/** Bounds the one task that this takes, on a page whose reader may never send anything. */
const MAX_MESSAGES = 2_000;

/**
 * Builds a request, and stops where it would be sent. Of the agent it takes only plain settings, so
 * none of the app's code runs. It ends before the first file, whose code may never be needed.
 */
export function rehearse(
  history: readonly Message[],
  { model, baseURL, dialect, compaction, compat, limits }: AgentOptions,
  drive: (activeRun: ActiveRun, agent: AgentOptions) => Promise<void>,
): void {
  const firstFile = history.findIndex(holdsFiles);
  const messages = history.slice(0, firstFile < 0 ? undefined : firstFile).slice(0, MAX_MESSAGES);
  if (messages.length === 0) return;
  const agent: AgentOptions = {
    model,
    baseURL,
    dialect,
    compat,
    limits,
    compaction: compaction && {
      contextWindow: compaction.contextWindow,
      threshold: compaction.threshold,
    },
    async fetch() {
      activeRun.abort();
      return new Response();
    },
  };
  const port = { drive: (own: ActiveRun) => drive(own, agent), warm: async () => {} };
  const activeRun = startRun(port, messages, { trigger: "send", surface: "chat" });
}
