// Works out the mode, the choice of model and the tools of a step.

import type { AgentOptions, Mode } from "../agent/options.js";
import { plannedModeIn } from "../agent/plans.js";
import type { Tool, ToolSet } from "../agent/tool.js";
import { check } from "../error.js";
import { resolve } from "../http/credentials.js";
import { type Message, notesOf } from "../message.js";
import { isObject } from "../run/input.js";
import type { ModelChoice } from "../run/options.js";
import type { ActiveRun } from "../run/active-run.js";
import { loadSchemas } from "./load-schemas.js";
import { checkChoice } from "../run/validate.js";

export interface StepSelection {
  modeId: string | undefined;
  mode: Mode;
  model: ModelChoice | undefined;
}

export function select(agent: AgentOptions, activeRun: ActiveRun): StepSelection {
  const chosen = activeRun.request.selection?.() ?? activeRun.request;
  const ids = Object.keys(agent.modes ?? {});
  // A paused call belongs to the mode that it was made in.
  const resumed = ids.find((id) => id === notesOf(activeRun.resumed).mode);
  const planned = (messages: readonly Message[]): string | undefined => {
    const id = ids.length > 0 ? plannedModeIn(messages) : undefined;
    return ids.find((known) => known === id);
  };
  const { messages } = activeRun.display.read();
  // A chat follows a plan's switch itself. Any other choice was made before this reply's plan.
  const modeId = activeRun.request.selection
    ? (chosen.mode ?? resumed ?? ids[0])
    : (planned(messages.slice(-1)) ?? chosen.mode ?? resumed ?? planned(messages) ?? ids[0]);
  checkChoice(modeId, "mode", ids);
  const mode = (modeId !== undefined && agent.modes?.[modeId]) || {};
  return { modeId, mode, model: chosen.model ?? mode.model };
}

/** A `Map`, so that a call to `constructor` finds nothing. */
export async function toolsFor(agent: AgentOptions, mode: Mode): Promise<Map<string, Tool>> {
  const names = Array.isArray(mode.tools) ? (mode.tools as string[]) : undefined;
  const source = (!names && (mode.tools as AgentOptions["tools"])) || agent.tools;
  const all: ToolSet = (await resolve("tools", source)) ?? {};
  check(isObject(all), "tools", "an object of tools by name");
  const tools = new Map<string, Tool>();
  for (const [name, tool] of Object.entries(all)) {
    if (names && !names.includes(name)) continue;
    check(
      /^[\w-]{1,64}$/.test(name),
      `tools.${name}`,
      "named with 1 to 64 letters, digits, _ or -",
    );
    check(isObject(tool), `tools.${name}`, "the result of tool()");
    const { toOwnTool } = await loadSchemas();
    tools.set(name, await toOwnTool(tool));
  }
  return tools;
}
