import { agentOver } from "../run/agent.js";
import { idOfChoice } from "../run/options.js";
import type { Agent } from "../run/types.js";
import { sources } from "../wasm/configure.js";
import { importLazily } from "../wasm/lazy.js";
import type { AgentOptions } from "./options.js";
import { checkAgentOptions } from "./validate.js";

const loadLoop = importLazily(() => {
  const loop = import("../local/run.js");
  // Asked for now, the wasm downloads beside its driver. The driver reports a failure.
  if (!sources.agent) import("../../../generated/agent-primary.js").catch(() => {});
  return loop;
}, "drive");

/**
 * An agent whose loop runs here. Nothing is loaded or sent until it is used.
 *
 * @example
 * const agent = createAgent({ model: "claude-sonnet-5", baseURL: "/llm/v1", system: "Be brief." });
 * const { text } = await agent.send("What is a millrace?");
 */
export function createAgent<Output = unknown>(options: AgentOptions<Output>): Agent<Output> {
  checkAgentOptions(options);
  const modes = Object.entries(options.modes ?? {});
  const mode = modes[0]?.[0];
  const modelOf = (id = ""): string => idOfChoice(options.modes?.[id]?.model ?? options);
  const window = options.compaction?.contextWindow;
  return agentOver({
    drive: async (activeRun) => (await loadLoop()).drive(activeRun, options),
    warm: async (history) => (await loadLoop()).warm(options, history),
    continues: true,
    hasGoals: !!options.goals,
    maxCost: options.maxCost,
    checksInput: !!options.guardrails?.input?.length,
    async title(messages, given) {
      const { loadTitle, drive } = await loadLoop();
      return (await loadTitle()).writeTitle(messages, given, options, drive);
    },
    checkFile: async (type, selection) => (await loadLoop()).checkFile(options, type, selection),
    onEvent: options.onEvent,
    baseURL: options.baseURL ?? "",
    modelOf,
    initial: {
      ...(mode && { mode }),
      modes: modes.map(([id, { description }]) => (description ? { id, description } : { id })),
      model: modelOf(mode),
      context: window ? { window } : {},
    },
  });
}
