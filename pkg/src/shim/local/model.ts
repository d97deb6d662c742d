// The settings of one of an agent's models: its own, a mode's, a fallback or a summary's.

import type { AgentOptions } from "../agent/options.js";
import { check } from "../error.js";
import { type ModelObject, serialOf } from "../run/models.js";
import { type ModelChoice, idOfChoice, type ModelSettings, settingsOf } from "../run/options.js";

export interface Model extends ModelSettings {
  model: string;
  baseURL: string;
  /** What answers in place of a server, if anything. */
  object?: ModelObject;
}

/** Fills in from the agent what `choice` leaves out. */
export function modelFor(agent: AgentOptions, choice: ModelChoice = agent.model): Model {
  const given = Object.entries(settingsOf(ownModelNamed(choice, agent) ?? choice));
  const own = Object.fromEntries(given.filter((field) => field[1] !== undefined)) as ModelSettings;
  const object = typeof own.model === "object" ? own.model : undefined;
  const baseURL = object ? addressOf(object) : (own.baseURL ?? agent.baseURL);
  check(baseURL, "baseURL", `given for the model "${idOfChoice(own)}"`);
  const model: ModelSettings = { ...agent };
  if (!isSameOrigin(baseURL, homeOf(agent))) {
    model.token = model.headers = model.credentials = undefined;
  }
  // These describe one server's wire, and would be wrong on another.
  if (baseURL !== agent.baseURL) model.dialect = undefined;
  const agentsURL = typeof agent.model === "object" ? addressOf(agent.model) : agent.baseURL;
  if (baseURL !== agentsURL || (own.dialect && own.dialect !== agent.dialect)) {
    model.compat = model.extraBody = model.streaming = undefined;
    if (!object) model.providerOptions = undefined;
  }
  const merged = { ...model, ...own, model: idOfChoice(own), baseURL, object };
  if (!object || "specificationVersion" in object) return merged;
  return { ...merged, dialect: "openai-chat", compat: { legacyMaxTokens: true, ...merged.compat } };
}

/** Where the agent's own credentials may go. */
export function homeOf({ baseURL, model }: AgentOptions): string {
  return baseURL ?? addressOf(model as ModelObject);
}

/** With no server to send it to, an id names one of the agent's models. A page posts only ids. */
function ownModelNamed(choice: ModelChoice, agent: AgentOptions): ModelChoice | undefined {
  if (typeof choice !== "string" || agent.baseURL) return undefined;
  const modes = Object.values(agent.modes ?? {}).map(({ model }) => model);
  const all = [agent.model, ...modes, ...(agent.fallbackModels ?? [])];
  return all.find((model) => idOfChoice(model) === choice);
}

/** An object has an origin of its own, so that the rules for credentials and repairs cover it. */
function addressOf(object: ModelObject): string {
  return `model://${encodeURIComponent(object.provider)}-${serialOf(object)}`;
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
