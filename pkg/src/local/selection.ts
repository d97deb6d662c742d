// Works out the model, system prompt and tools of a step.

import { toOwnTool } from "../agent/foreign.js";
import type { AgentOptions, Mode } from "../agent/options.js";
import type { Tool, ToolSet } from "../agent/tool.js";
import { check } from "../error.js";
import { resolve } from "../http/credentials.js";
import { notesOf } from "../message.js";
import { isObject } from "../run/input.js";
import type { ModelSettings } from "../run/options.js";
import type { Turn } from "../run/turn.js";
import { checkChoice } from "../run/validate.js";

export type Model = ModelSettings & { baseURL: string };

export interface Selection {
  modeId: string | undefined;
  mode: Mode;
  model: string | ModelSettings | undefined;
}

export function select(agent: AgentOptions, turn: Turn): Selection {
  const chosen = turn.request.selection?.() ?? turn.request;
  const ids = Object.keys(agent.modes ?? {});
  // A paused call belongs to the mode that it was made in.
  const resumed = ids.find((id) => id === notesOf(turn.resumed).mode);
  const modeId = chosen.mode ?? resumed ?? ids[0];
  checkChoice(modeId, "mode", ids);
  const mode = (modeId !== undefined && agent.modes?.[modeId]) || {};
  return { modeId, mode, model: chosen.model ?? mode.model };
}

/** Fills in from the agent what `choice` leaves out. */
export function modelFor(agent: AgentOptions, choice: string | ModelSettings | undefined): Model {
  if (choice === undefined) return agent;
  const given = Object.entries(typeof choice === "string" ? { model: choice } : choice);
  const own = Object.fromEntries(given.filter((field) => field[1] !== undefined)) as ModelSettings;
  const baseURL = own.baseURL ?? agent.baseURL;
  const model: Model = { ...agent };
  if (!isSameOrigin(baseURL, agent.baseURL)) {
    model.token = model.headers = model.credentials = undefined;
  }
  // These describe one server's wire, and would be wrong on another.
  if (baseURL !== agent.baseURL) model.dialect = undefined;
  if (baseURL !== agent.baseURL || (own.dialect && own.dialect !== agent.dialect)) {
    model.compat = model.extraBody = model.streaming = undefined;
  }
  return { ...model, ...own, baseURL };
}

export function isSameOrigin(first: string, second: string): boolean {
  const page = globalThis.document?.baseURI ?? globalThis.location?.href ?? "http://page.invalid";
  try {
    const [one, other] = [new URL(first, page), new URL(second, page)];
    return one.protocol === other.protocol && one.host === other.host;
  } catch {
    return first === second;
  }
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
    tools.set(name, await toOwnTool(name, tool));
  }
  return tools;
}
