import type { AgentOptions } from "../agent/options.js";
import { startRun } from "../run/agent.js";
import { draftMessage } from "../run/input.js";
import type { ModelChoice } from "../run/options.js";
import type { Port } from "../run/port.js";
import type { ActiveRun, RunRequest } from "../run/active-run.js";
import type { RunContext } from "./context.js";
import { homeOf, isSameOrigin, type Model, modelFor } from "./model.js";

export type LocalDrive = (
  activeRun: ActiveRun,
  options: AgentOptions,
  owner: AgentOptions,
) => Promise<void>;

/** What such a run takes from its model. It gets no tools, hooks or listeners. */
const MODEL_FIELDS = [
  "dialect",
  "token",
  "headers",
  "credentials",
  "fetch",
  "streaming",
  "compat",
  "providerOptions",
  "timeouts",
] as const;

/** Providers refuse these fields of an `extraBody` in a request that has no tools. */
const ABOUT_TOOLS = /^(tools|tool_choice|toolConfig|parallel_tool_calls)$/;

interface Question extends Partial<RunRequest> {
  system: string;
  text: string;
}

/** Asks one of an agent's models one thing, outside the conversation, in a run of its own. */
export function ask(
  agent: AgentOptions,
  model: Model,
  drive: LocalDrive,
  { system, text, body, ...request }: Question,
): ActiveRun {
  const settings = Object.fromEntries(MODEL_FIELDS.map((field) => [field, model[field]]));
  const fields = Object.entries({ ...model.extraBody, ...body });
  const extraBody = Object.fromEntries(fields.filter(([name]) => !ABOUT_TOOLS.test(name)));
  const output = agent.guardrails?.output;
  const guardrails = output && { output };
  const options = {
    ...settings,
    ...(model.object ? { model: model.object } : { model: model.model, baseURL: model.baseURL }),
    extraBody,
    guardrails,
    system,
    retry: agent.retry,
    price: agent.price,
    onUsage: agent.onUsage,
    maxSteps: 1,
  } as AgentOptions;
  const port: Port = { drive: (inner) => drive(inner, options, agent), warm: async () => {} };
  return startRun(port, [draftMessage(text).message], {
    trigger: "send",
    surface: "send",
    canReset: true,
    listening: () => "none",
    ...request,
  });
}

/** Asks on behalf of a run, which pays for it. Without a `chosen` model, the one in use answers. */
export function askForRun(
  run: RunContext,
  chosen: ModelChoice | undefined,
  modelInUse: Model | undefined,
  drive: LocalDrive,
  question: Question,
): ActiveRun {
  const { agent, activeRun } = run;
  const model = chosen || !modelInUse ? modelFor(agent, chosen) : modelInUse;
  return ask(agent, model, drive, {
    ...question,
    signal: activeRun.signal,
    parent: activeRun,
    outputRules: activeRun.request.outputRules,
    // Notices come at any level of listening.
    onEvent: (event) => event.type === "notice" && run.notify(event.text),
    headers: isSameOrigin(model.baseURL, homeOf(agent)) ? activeRun.request.headers : undefined,
    body:
      model.baseURL === (modelInUse ?? modelFor(agent)).baseURL
        ? activeRun.request.body
        : undefined,
  });
}
