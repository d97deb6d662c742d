import type { Limits, RetryConfig, Usage } from "../../../generated/types.js";
import type { Dynamic, ModelChoice, ModelSettings, OutputOptions } from "../run/options.js";
import type { Listener } from "../run/types.js";
import type { UsageRecord } from "../run/usage.js";
import type { Guardrails, Hooks } from "./checks.js";
import type { ToolSet } from "./tool.js";

export interface Mode {
  description?: string;
  system?: Dynamic<string | undefined>;
  /** Names from the agent's tools, or tools of the mode's own. */
  tools?: readonly string[] | Dynamic<ToolSet>;
  model?: ModelChoice;
}

export interface CompactionOptions {
  /** The model's, in tokens. */
  contextWindow: number;
  /** The share of the window at which to compact. Default 0.8. */
  threshold?: number;
  /** How many of the latest user messages and steps stay as they are. Default 4. */
  keepRecent?: number;
  /** Writes the summaries. By default, the model in use. */
  model?: ModelChoice;
}

export interface GoalOptions {
  /** The judge. By default, the model in use. */
  model?: ModelChoice;
  /** How many verdicts a goal gets before it is paused. Default 10. */
  maxRuns?: number;
}

export interface AgentOptions<Output = unknown> extends ModelSettings {
  /** For a model that is given by its id. The dialect's path is appended. There is no default host. */
  baseURL?: string;
  system?: Dynamic<string | undefined>;
  tools?: Dynamic<ToolSet>;
  /** A choice that forces a call holds until the model has made one. */
  toolChoice?: "auto" | "none" | "required" | { type?: "tool"; toolName: string };
  /** For each run. Default 24. */
  maxSteps?: number;
  /** How many background tasks of a thread run at once. The rest wait. Default 4. */
  maxRunningTasks?: number;
  /** How many turns in a row the results of tasks may begin. Later ones wait for a message. Default 10. */
  maxTaskTurns?: number;
  /** Once a run has cost this much, with its sub-agents and tasks, it ends before its next request. */
  maxCost?: number;
  /** The cost of one request, also for sub-agents that have no `price`. By default, what a gateway reports. */
  price?(model: string, usage: Usage): number | null | undefined;
  /** Awaited for each request that a provider may charge for, those of sub-agents too. */
  onUsage?(record: UsageRecord): unknown;
  retry?: false | Partial<RetryConfig>;
  /** Tried in order, once retries are spent. */
  fallbackModels?: readonly ModelChoice[];
  limits?: Partial<Limits>;
  output?: OutputOptions<Output>;
  guardrails?: Guardrails;
  hooks?: Hooks;
  /** The first is the default. */
  modes?: Record<string, Mode>;
  compaction?: CompactionOptions;
  /** Lets a chat's `setGoal` keep the agent working until a judging model finds the goal met. */
  goals?: boolean | GoalOptions;
  onEvent?: Listener;
}
