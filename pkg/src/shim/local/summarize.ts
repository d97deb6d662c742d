import type { Effect } from "../../../generated/types.js";
import { ask, type LocalDrive } from "./ask.js";
import type { RunContext } from "./context.js";
import { homeOf, isSameOrigin, type Model, modelFor } from "./model.js";

/** Has a model write the summary for a compaction, in a run of its own, and gives it to the core. */
export async function summarize(
  { system, text }: Extract<Effect, { effect: "summarize" }>,
  run: RunContext,
  modelInUse: Model | undefined,
  drive: LocalDrive,
): Promise<void> {
  const { agent, turn } = run;
  if (turn.result) return;
  const chosen = agent.compaction?.model;
  const model = chosen || !modelInUse ? modelFor(agent, chosen) : modelInUse;
  const inner = ask(agent, model, drive, {
    system,
    text,
    signal: turn.signal,
    parent: turn,
    purpose: "summary",
    outputRules: turn.request.outputRules,
    // Notices come at any level of listening.
    onEvent: (event) => event.type === "notice" && run.notify(event.text),
    headers: isSameOrigin(model.baseURL, homeOf(agent)) ? turn.request.headers : undefined,
    body: model.baseURL === (modelInUse ?? modelFor(agent)).baseURL ? turn.request.body : undefined,
  });
  const reported = inner.done.then(({ status, finishReason, text, usage }) => {
    const isWhole = status === "complete" && finishReason === "stop";
    const problem = `The summary was ${status === "blocked" ? "blocked" : "cut short"}.`;
    const errorText = isWhole ? undefined : (inner.failure?.message ?? problem);
    run.input({ summarized: { text, usage, errorText } });
  });
  run.meter.addHelper(inner, reported);
  await reported;
}
