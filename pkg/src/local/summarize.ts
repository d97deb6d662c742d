import type { Effect, Input } from "../../generated/types.js";
import type { AgentOptions } from "../agent/options.js";
import { startTurn } from "../run/agent.js";
import { draftMessage } from "../run/input.js";
import type { Port } from "../run/port.js";
import type { Turn } from "../run/turn.js";
import type { RunContext } from "./context.js";
import { shareRepairs } from "./repairs.js";
import { isSameOrigin, type Model, modelFor } from "./selection.js";

/** What the summary's run takes from its model. It gets no tools, hooks or listeners. */
const MODEL_FIELDS = [
  "model",
  "baseURL",
  "dialect",
  "token",
  "headers",
  "credentials",
  "fetch",
  "streaming",
  "compat",
  "timeouts",
] as const;

/** Has a model write the summary for a compaction, in a run of its own. */
export async function summarize(
  { system, text }: Extract<Effect, { effect: "summarize" }>,
  run: RunContext,
  modelInUse: Model | undefined,
  drive: (turn: Turn, agent: AgentOptions) => Promise<void>,
): Promise<Input> {
  const { agent, turn } = run;
  const chosen = agent.compaction?.model;
  const model = chosen || !modelInUse ? modelFor(agent, chosen) : modelInUse;
  const settings = Object.fromEntries(MODEL_FIELDS.map((field) => [field, model[field]]));
  const options = { ...settings, system, retry: agent.retry, maxSteps: 1 } as AgentOptions;
  shareRepairs(agent, options);
  const port: Port = { drive: (inner) => drive(inner, options), warm: async () => {} };
  const inner = startTurn(port, [draftMessage(text).message], {
    trigger: "send",
    surface: "send",
    signal: turn.signal,
    canReset: true,
    // Notices come at any level of listening.
    listening: () => "none",
    onEvent: (event) => event.type === "notice" && run.notify(event.text),
    headers: isSameOrigin(model.baseURL, agent.baseURL) ? turn.request.headers : undefined,
  });
  const result = await inner.done;
  const isWhole = result.status === "complete" && result.finishReason === "stop";
  const errorText = isWhole ? undefined : (inner.failure?.message ?? "The summary was cut short.");
  return { summarized: { text: result.text, usage: result.usage, errorText } };
}
