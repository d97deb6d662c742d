import type { Config } from "../../../generated/types.js";
import type { AgentOptions } from "../agent/options.js";
import { randomId } from "../random.js";
import { idOfChoice } from "../run/options.js";
import { pendingOf } from "../run/pending.js";
import { bounded } from "./bounded.js";
import type { RunContext } from "./context.js";

export function thresholdOf({
  contextWindow,
  threshold,
}: NonNullable<AgentOptions["compaction"]>): number {
  return bounded(Math.floor(contextWindow * (threshold ?? 0.8)));
}

/** The agent's options, with their defaults, as the core takes them. It is told of `newCallIds`. */
export function configFor(
  { agent, activeRun, output, outputRules, lineage, meter, tasks }: RunContext,
  newCallIds: string[],
): Config {
  const { surface, canReset = false } = activeRun.request;
  const { guardrails, compaction } = agent;
  const retry = agent.retry === false ? { maxRetries: 0 } : (agent.retry ?? {});
  const limits = Object.entries(agent.limits ?? {}).filter((limit) => limit[1] !== undefined);
  const isTask = lineage.isTask && lineage.depth === 0;
  return {
    entropy: randomId(),
    messageId: activeRun.messageId,
    maxSteps: isTask ? 0 : bounded(agent.maxSteps ?? 24),
    earlierSteps: activeRun.request.earlierSteps ?? 0,
    maxCost: agent.maxCost,
    firstMaxCost: activeRun.request.firstMaxCost,
    earlierUsage: activeRun.request.earlierUsage,
    countsResumed: !!activeRun.request.countsResumed,
    isOverBudget: meter.isOverBudget,
    isMetered: meter.isOn,
    retry: {
      maxRetries: bounded(retry.maxRetries ?? 2),
      initialDelayMs: bounded(retry.initialDelayMs ?? 500),
      maxDelayMs: bounded(retry.maxDelayMs ?? 8_000),
      midStream: retry.midStream ?? canReset,
    },
    isRetryOff: agent.retry === false,
    fallbacks: agent.fallbackModels?.map((model) => idOfChoice(model)) ?? [],
    limits: Object.fromEntries(limits.map(([name, value]) => [name, bounded(value)])),
    callIds: [...lineage.callIds, ...newCallIds],
    listening: activeRun.listening,
    isWaiting: pendingOf(activeRun.resumed).length > 0,
    tasks: tasks?.firstFacts(),
    checksInput: !isTask && !!guardrails?.input?.length,
    checksOutput: outputRules && (surface === "send" ? "last" : "each"),
    holdsOutput: !!outputRules?.hold,
    hasGoals: !!agent.goals,
    reportsSteps: !!agent.hooks?.afterStep,
    output: output && {
      mode: output.mode ?? "final-turn",
      maxRetries: bounded(output.maxRetries ?? 2),
      reuse: output.reuse !== false,
    },
    compaction: compaction && {
      contextWindow: bounded(compaction.contextWindow),
      thresholdTokens: thresholdOf(compaction),
      keepRecent: bounded(compaction.keepRecent ?? 4),
    },
  };
}
