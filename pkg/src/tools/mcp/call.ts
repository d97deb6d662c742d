// A model's call of an MCP tool, from its first request through any questions to its result.

import { internalsOf, type ToolContext, type ToolInternals } from "../../shim/agent/tool.js";
import { CLOSE_TEXTS } from "../../shim/run/call-state.js";
import { toModelOutput } from "./content.js";
import { ask, questionsIn, type Round, takeAnswers } from "./questions.js";
import { CallRequest } from "./request.js";
import { askApp, ELICIT, isUnanswered, requiredVisitsIn, serverNameOf, SILENCE_MS } from "./sdk.js";
import type { ElicitationAnswer, CallParams, McpClient, McpResult } from "./types.js";

/** How often a server may have a call made again without asking the person anything. */
const MAX_ROUNDS = 10;
/** The wait before such a call, if the server asked for nothing at all. */
const ROUND_DELAY_MS = 250;

const MAX_RESULT_SIZE = 32 * 2 ** 20;

/** Yields the server's progress, then returns its result, or nothing if the call has paused. */
export async function* call(
  client: McpClient,
  params: CallParams,
  context: ToolContext,
): AsyncGenerator<unknown, McpResult | undefined> {
  const { signal, idempotencyKey } = context;
  // An app that calls `execute` itself gives a context with none.
  const internals = internalsOf(context) as ToolInternals | undefined;
  const unknownOutcome = (): Error => {
    internals?.interrupt(CLOSE_TEXTS.interrupted);
    return new Error(CLOSE_TEXTS.interrupted);
  };
  const retry = async (
    round: Round,
    answers: Record<string, ElicitationAnswer>,
  ): Promise<CallRequest> => {
    if (round.isPrecondition) {
      if (Object.values(answers).some(({ action }) => action !== "accept")) {
        throw new Error("The call was not run: the user declined to visit the server's page.");
      }
      return new CallRequest(client, params);
    }
    const responses: [string, unknown][] = Object.entries(answers);
    for (const [key, other] of Object.entries(round.requests)) {
      if (other.method !== ELICIT) responses.push([key, await askApp(client, key, other, signal)]);
    }
    if (responses.length === 0) await new Promise((done) => setTimeout(done, ROUND_DELAY_MS));
    signal.throwIfAborted();
    return new CallRequest(client, {
      ...params,
      ...(responses.length > 0 && { inputResponses: Object.fromEntries(responses) }),
      ...(round.requestState !== undefined && { requestState: round.requestState }),
    });
  };

  const taken = internals && (await takeAnswers(context));
  if (taken?.problem) return void ask(context, taken.round, taken.problem);
  signal?.throwIfAborted();
  let request: CallRequest | undefined;
  if (!taken) request = new CallRequest(client, params);
  else if (!taken.round.isHeld) request = await retry(taken.round, taken.answers);
  else request = CallRequest.takeUp(idempotencyKey, taken.answers.question as ElicitationAnswer);
  if (!request) throw unknownOutcome();

  const server = serverNameOf(client);
  const cancel = (): void => request?.cancel();
  signal?.addEventListener("abort", cancel);
  try {
    for (let rounds = 0; ;) {
      const update = await request.next(internals?.timeoutMs ? undefined : SILENCE_MS);
      if (!update) throw unknownOutcome();
      if ("error" in update) {
        if (request.isCancelled || isUnanswered(update.error)) throw unknownOutcome();
        const visits = requiredVisitsIn(update.error);
        if (!internals || visits.length === 0) throw update.error;
        const requests = Object.fromEntries(visits.entries());
        return void ask(context, { requests, isPrecondition: true, server });
      } else if ("notice" in update) {
        internals?.activeRun.emit({ type: "notice", text: update.notice });
      } else if ("progress" in update) {
        if (!isOverSize(update.progress, MAX_RESULT_SIZE)) yield update.progress;
      } else if ("question" in update) {
        if (!internals) throw new Error("The server asked a question, which only a run can put.");
        const { method, params: asked } = update.question;
        request.hold(idempotencyKey, update.answer, internals.activeRun.signal);
        const requests = { question: { method, params: asked } };
        return void ask(context, { requests, isHeld: true, server });
      } else if (!(
        "resultType" in update.result && update.result.resultType === "input_required"
      )) {
        const result = update.result as McpResult;
        if (isOverSize(result, MAX_RESULT_SIZE)) {
          throw new Error(
            "The tool ran, but its result is over the limit of 32 MiB. Ask for less.",
          );
        }
        if (result.isError) throw new Error(toModelOutput(result).text || "The tool failed.");
        return result;
      } else {
        const { inputRequests: requests = {}, requestState } = update.result;
        const round = { requests, requestState, server };
        if (internals && questionsIn(round).length > 0) return void ask(context, round);
        if (++rounds > MAX_ROUNDS) throw new Error("The server kept asking for the call again.");
        request = await retry(round, {});
      }
    }
  } finally {
    signal?.removeEventListener("abort", cancel);
    if (!request.isHeld) request.cancel();
  }
}

/** Measures about what the value's JSON would take, without making it. */
function isOverSize(value: unknown, limit: number): boolean {
  const waiting = [value];
  let size = 0;
  while (waiting.length > 0 && size <= limit) {
    const next = waiting.pop();
    size += typeof next === "string" ? next.length : 4;
    if (typeof next !== "object" || next === null) continue;
    if (Array.isArray(next) && next.length > limit / 4) return true;
    if (!Array.isArray(next)) for (const name in next) size += name.length;
    for (const member of Array.isArray(next) ? next : Object.values(next)) waiting.push(member);
  }
  return size > limit;
}
