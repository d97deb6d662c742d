// Remembers how each host's refusals were repaired, so that an agent meets each of them once.

import type { Repairs } from "../../../generated/types.js";
import type { AgentOptions } from "../agent/options.js";
import type { Model } from "./model.js";

const byAgent = new WeakMap<AgentOptions, Map<string, Repairs>>();

export function repairsFor(agent: AgentOptions, model: Model): Repairs {
  return byAgent.get(agent)?.get(keyOf(model)) ?? 0;
}

/** Adds to what is known, since another run may have learnt something meanwhile. */
export function addRepairs(agent: AgentOptions, model: Model, repairs: Repairs): void {
  memoryOf(agent).set(keyOf(model), repairsFor(agent, model) | repairs);
}

/** Lets options that were made for a side task, such as a summary, use their agent's memory. */
export function shareRepairs(agent: AgentOptions, derived: AgentOptions): void {
  byAgent.set(derived, memoryOf(agent));
}

function memoryOf(agent: AgentOptions): Map<string, Repairs> {
  const memory = byAgent.get(agent) ?? new Map<string, Repairs>();
  byAgent.set(agent, memory);
  return memory;
}

function keyOf({ baseURL, dialect, model }: Model): string {
  return JSON.stringify([baseURL, dialect, model]);
}
