import { agentOver } from "../../../shim/run/agent.js";
import type { Chat, ChatOptions } from "../types.js";

let hasRehearsed = false;

/**
 * Sends a message in a chat that nobody sees, to an agent that does nothing. An engine compiles a
 * function when it is first called, which is most of what a page's first Send would cost.
 */
export function rehearse(createChat: (options: ChatOptions) => Chat): void {
  if (hasRehearsed) return;
  hasRehearsed = true;
  const agent = agentOver({ drive: async (activeRun) => activeRun.skip(), warm: async () => {} });
  void createChat({ agent }).sendMessage("?");
}
