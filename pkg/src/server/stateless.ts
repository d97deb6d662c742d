// A turn whose history the client posts. The run lasts as long as the response is read.

import { callSafely } from "../shim/error.js";
import { startRun } from "../shim/run/agent.js";
import { pacer } from "../shim/run/pace.js";
import { withoutPending } from "../shim/run/pending.js";
import type { AgentEvent } from "../shim/run/types.js";
import {
  type Body,
  checked,
  checkGoal,
  checkPost,
  checkResumed,
  permittedChoices,
} from "./body.js";
import type { Caller } from "./caller.js";
import { finishRun } from "./finish.js";
import { distrust } from "./history.js";
import { ledgerFor } from "./ledger.js";
import { Masker } from "./mask.js";
import { offerOf } from "./offer.js";
import { type ErrorContext, errorListener, type Settings } from "./options.js";
import { approvalClaimer } from "./replays.js";
import { EventSealer } from "./seal.js";
import type { Signer } from "./signer.js";
import { EventStream } from "./stream.js";

export async function runStateless(
  body: Body,
  caller: Caller,
  signer: Signer,
  settings: Settings,
): Promise<Response> {
  const { userId, request } = caller;
  const post = checked(() => checkPost(body, settings));
  const choices = checked(() => permittedChoices(post, settings));
  const goal = checked(() => checkGoal(body.millraceGoal));
  const threadId = typeof body.threadId === "string" ? body.threadId : undefined;
  const port = await caller.portFor(body, threadId);
  const history = await distrust(post.messages, signer, settings.allow, (record) =>
    callSafely(settings.onUnverified, { userId, ...record }),
  );
  if (post.trigger === "resume") checkResumed(history.at(-1));
  const messages = post.trigger === "resume" ? history : withoutPending(history);

  const where: ErrorContext = { userId, threadId };
  const onError = errorListener(settings, where);
  const masker = new Masker(onError, settings.allow);
  const sealer = new EventSealer(messages, signer, masker);
  const stream = new EventStream(() => activeRun.abort());
  let model: string | undefined;
  let onEnd!: (finishing: Promise<void>) => void;
  const ended = new Promise<void>((resolve) => (onEnd = resolve));

  function forward(event: AgentEvent): void {
    if (event.type === "step.done") model = event.model ?? model;
    const offer = event.type === "run.start" && offerOf(settings, port, caller);
    const sealed = sealer.seal(offer ? Object.assign({ offer }, event) : event);
    if (event.type !== "run.done") return stream.write(sealed, false);
    // A host may freeze the process once the response is over, so the end waits for the app.
    const run = { runId: activeRun.runId, userId, threadId, model, result: event.result };
    onEnd(finishRun(settings, run).then(() => stream.write(sealed, true)));
  }

  const activeRun = startRun(
    port,
    messages,
    {
      ...choices,
      trigger: post.trigger,
      goal: () => goal,
      surface: "handler",
      threadId,
      signal: request.signal,
      ledger: ledgerFor(settings, userId),
      pace: pacer(),
      backPressure: stream.backPressure,
      lineage: {
        ...masker.lineage(),
        author: caller.author,
        claimApproval: approvalClaimer(messages.at(-1), settings.store, onError),
      },
    },
    forward,
  );
  where.runId = activeRun.runId;
  if (!activeRun.resumed && post.messageId) activeRun.messageId = post.messageId;
  callSafely(settings.waitUntil, ended);
  return stream.response;
}
