// A server's questions, as a pause. They are kept in the call's transcript, like a sub-agent's, so
// storage, `addToolOutput` and a handler's signatures need to know nothing of MCP.

import { internalsOf, type ToolContext } from "../../shim/agent/tool.js";
import { isToolPart, type Message, toolNotesOf, type ToolPart } from "../../shim/message.js";
import { randomId } from "../../shim/random.js";
import type { JsonSchema } from "../../shim/run/options.js";
import { pendingOf } from "../../shim/run/pending.js";
import { importLazily } from "../../shim/wasm/lazy.js";
import { ELICIT } from "./sdk.js";
import type { ElicitationAnswer, InputRequest } from "./types.js";

const loadValidator = /* @__PURE__ */ importLazily(
  () => import("../../shim/local/json-schema/index.js"),
  "validate",
);

/** All that a server asked for at once. */
export interface Round {
  requests: Record<string, InputRequest>;
  requestState?: string;
  /** The call's request is still open, in the process that made it. */
  isHeld?: boolean;
  /** The server refused the call until these pages are visited. It takes no answers. */
  isPrecondition?: boolean;
  server?: string;
}

export function questionsIn({ requests }: Round): [key: string, request: InputRequest][] {
  return Object.entries(requests).filter(([, { method }]) => method === ELICIT);
}

/** Pauses the call. `problem` says what was wrong with the last answers. */
export function ask(context: ToolContext, round: Round, problem?: string): void {
  const call = callOf(context) as ToolPart;
  const parts = questionsIn(round).map(([, { params = {} }]) => {
    const { message = "", mode, url, requestedSchema = { type: "object" } } = params;
    const details = mode === "url" ? { url } : { requestedSchema };
    return {
      type: call.type,
      toolCallId: randomId(),
      state: "input-available",
      input: { question: message, elicitation: { ...details, server: round.server, problem } },
      toolMetadata: { millrace: { asked: true } },
    } as ToolPart;
  });
  const message: Message = { id: randomId(), role: "assistant", status: "waiting", parts };
  message.metadata = { round };
  record(context, round, message);
  internalsOf(context).pause(pendingOf(message));
}

/** The round that the call was paused for, if it was, with the answers by their keys. */
export async function takeAnswers(
  context: ToolContext,
): Promise<
  { round: Round; answers: Record<string, ElicitationAnswer>; problem?: string } | undefined
> {
  const last = transcriptOf(context).at(-1);
  if (last?.status !== "waiting") return undefined;
  const { round } = last.metadata as { round: Round };
  const parts = last.parts.filter(isToolPart);
  const answers: [string, ElicitationAnswer][] = [];
  let problem: string | undefined;
  for (const [index, [key, request]] of questionsIn(round).entries()) {
    const answer = await answerIn(parts[index] as ToolPart, request);
    if (typeof answer === "string") problem = answer;
    else answers.push([key, answer]);
  }
  // The answers are the server's from here on, and may be private, so the thread keeps none.
  record(context, round);
  return { round, answers: Object.fromEntries(answers), problem };
}

/** The answer, or what is wrong with it. */
async function answerIn(
  part: ToolPart,
  { params }: InputRequest,
): Promise<ElicitationAnswer | string> {
  if (part.state !== "output-available") return { action: "cancel" };
  const { action, content = {} } = Object(part.output) as Partial<ElicitationAnswer>;
  if (action === "decline" || action === "cancel") return { action };
  if (action !== "accept")
    return 'The answer must have an `action`: "accept", "decline" or "cancel".';
  if (params?.mode === "url") return { action };
  const { validate } = await loadValidator();
  const schema = (params?.requestedSchema ?? {}) as JsonSchema;
  return (await validate(schema, content, "requestedSchema")).problem ?? { action, content };
}

function record(context: ToolContext, round: Round, waiting?: Message): void {
  const { report } = internalsOf(context);
  report({ childStart: String(questionsIn(round)[0]?.[1].params?.message ?? "") });
  const messages = waiting ? [waiting] : [];
  report({ childDone: { status: waiting ? "paused" : "complete", messages, pending: [] } });
}

function transcriptOf(context: ToolContext): Message[] {
  const call = callOf(context);
  return (call && toolNotesOf(call).messages) ?? [];
}

function callOf(context: ToolContext): ToolPart | undefined {
  const parts = internalsOf(context).activeRun.display.read().messages.at(-1)?.parts ?? [];
  return parts.filter(isToolPart).find(({ toolCallId }) => toolCallId === context.toolCallId);
}
