import { PLAN, type PlanSettings } from "../shim/agent/plans.js";
import type { Tool } from "../shim/agent/tool.js";
import { check } from "../shim/error.js";

export interface PlanOptions {
  /** The agent's mode in which an approved plan is carried out. Without it, the mode stays. */
  mode?: string;
  description?: string;
}

/**
 * Lets the model submit a plan, which waits for approval. A denial's `reason` is feedback on it.
 *
 * @example
 * const modes = { plan: { tools: { submit: plan({ mode: "build" }) } }, build: { tools } };
 * const agent = createAgent({ model, baseURL, modes });
 */
export function plan({ mode, description }: PlanOptions = {}): Tool<{ plan: string }, string> {
  check(mode === undefined || typeof mode === "string", "mode", "the name of a mode");
  const tool: Tool<{ plan: string }, string> & { [PLAN]: PlanSettings } = {
    [PLAN]: { nextMode: mode },
    description:
      description ??
      "Submit your plan for the user's approval before you carry it out. If they decline it " +
        "with a reason, revise it and submit it again. If they give none, ask what they want.",
    inputSchema: {
      type: "object",
      properties: { plan: { type: "string", description: "The whole plan, in Markdown." } },
      required: ["plan"],
    },
    needsApproval: true,
    idempotent: true,
    execute: () => "The user approved the plan. Carry it out.",
  };
  return tool;
}
