import type { Effect } from "../../../generated/types.js";
import { askForRun, type LocalDrive } from "./ask.js";
import type { RunContext } from "./context.js";
import type { Model } from "./model.js";

/** Has a model write the summary for a compaction, in a run of its own, and gives it to the core. */
export async function summarize(
  { system, text }: Extract<Effect, { effect: "summarize" }>,
  run: RunContext,
  modelInUse: Model | undefined,
  drive: LocalDrive,
): Promise<void> {
  const { agent, activeRun } = run;
  if (activeRun.result) return;
  const question = { system, text, purpose: "summary" as const };
  const inner = askForRun(run, agent.compaction?.model, modelInUse, drive, question);
  const reported = inner.done.then(({ status, finishReason, text, usage }) => {
    const isWhole = status === "complete" && finishReason === "stop";
    const problem = `The summary was ${status === "blocked" ? "blocked" : "cut short"}.`;
    const errorText = isWhole ? undefined : (inner.failure?.message ?? problem);
    run.input({ summarized: { text, usage, errorText } });
  });
  run.meter.addHelper(inner, reported);
  await reported;
}
