import { check, messageOf } from "../../shim/error.js";
import { allToolParts, textOf, toolNameOf } from "../../shim/message.js";
import type { ChatState } from "../../shim/run/state.js";
import { AWAIT_TOOL, hasEnded, type TaskReport } from "../../shim/tasks/results.js";
import { Play } from "./play.js";
import type { CrashProblem, CrashReport, CrashScenario } from "./types.js";

export type { CrashReport, CrashScenario };

/**
 * Plays a scenario once, and then once for each of its saves: it kills the chat there, opens a new
 * one on what was stored, and goes on. It reports each tool that ran more often than in the first
 * play, unless that is `idempotent`, and each message, answer, result, reply, mode or goal that was lost.
 *
 * @example
 * const { problems } = await crashTest({ agent, messages: ["Refund order 7"], answer: () => ({ approved: true }) });
 */
export async function crashTest(scenario: CrashScenario): Promise<CrashReport> {
  const { messages } = scenario ?? {};
  const isValid =
    Array.isArray(messages) &&
    messages.length > 0 &&
    messages.every((text) => typeof text === "string");
  check(isValid, "messages", "an array of what the user says");
  const first = new Play(scenario, 0);
  const problems: CrashProblem[] = [];
  let firstState: ChatState | undefined;

  for (let checkpoint = 0; checkpoint <= first.saves; checkpoint++) {
    const play = checkpoint === 0 ? first : new Play(scenario, checkpoint);
    const state = await play.run();
    const add = (kind: CrashProblem["kind"], message: string): unknown =>
      problems.push({ checkpoint, kind, message });
    for (const [call, count] of play.executions) {
      const expected = Math.max(first.executions.get(call) ?? 0, 1);
      if (count > expected)
        add("ran-twice", `${call} ran ${count} times, and ${expected} without a crash.`);
    }
    if (!state) {
      add("lost", "The conversation did not come to an end in time.");
      // Every later play would only wait as long.
      if (checkpoint === 0) return { checkpoints: 0, problems };
      continue;
    }
    firstState ??= state;
    for (const loss of [...play.losses, ...lossesIn(state, firstState)]) add("lost", loss);
    try {
      await scenario.check?.(state);
    } catch (error) {
      add("check", messageOf(error));
    }
  }
  return { checkpoints: first.saves, problems };
}

function lossesIn(state: ChatState, first: ChatState): string[] {
  const losses = state.error ? [`The run failed: ${state.error.message}`] : [];
  if (!state.error && isAnswered(first) && !isAnswered(state))
    losses.push("The last reply was never finished.");
  if (state.mode !== first.mode)
    losses.push(`The mode is "${state.mode}", and "${first.mode}" without a crash.`);
  if (state.goal?.status !== first.goal?.status)
    losses.push(`The goal is ${state.goal?.status}, and ${first.goal?.status} without a crash.`);
  const results = allToolParts(state.messages).flatMap((part) => {
    const output = toolNameOf(part) === AWAIT_TOOL && (part.output as TaskReport["output"]);
    return output && hasEnded(output) ? output.taskId : [];
  });
  for (const { id, toolName, status } of state.tasks) {
    if (status !== "cancelled" && !results.includes(id))
      losses.push(`The model was never given the result of ${toolName} (${id}).`);
  }
  return losses;
}

function isAnswered({ messages }: ChatState): boolean {
  const last = messages.at(-1);
  return last?.role === "assistant" && last.status === "complete" && textOf(last) !== "";
}
