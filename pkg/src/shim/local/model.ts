// The settings of one of an agent's models: its own, a mode's, a fallback or a summary's.

import type { AgentOptions } from "../agent/options.js";
import type { ModelSettings } from "../run/options.js";

export type Model = ModelSettings & { baseURL: string };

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
    const one = new URL(first, page);
    const other = new URL(second, page);
    return one.protocol === other.protocol && one.host === other.host;
  } catch {
    return first === second;
  }
}
