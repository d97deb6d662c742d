// The route for AG-UI's `HttpAgent`.

import { check } from "../../shim/error.js";
import { mapToolParts, type Message, toolNotesOf, type ToolPart } from "../../shim/message.js";
import { randomId } from "../../shim/random.js";
import { checkHistory } from "../../shim/run/input.js";
import type { Admitted } from "../admission.js";
import { checkCount, checked } from "../body.js";
import type { ThreadService } from "../threads/service.js";
import {
  type AgUiMessage,
  answersIn,
  checkAgUiMessages,
  firstFreeIndex,
  fromAgUi,
} from "./ag-ui-input.js";
import { pageToolsIn } from "./page-tools.js";
import { actionOf, storedRoute } from "./paths.js";
import { needsStore, serveStateless } from "./stateless.js";
import type { Describe, PostedTurn } from "./turn.js";

export async function serveAgUi(
  admitted: Admitted,
  service: ThreadService | undefined,
): Promise<Response> {
  const path = actionOf(admitted.caller.request);
  if (path?.action === "stop") {
    await storedRoute(service, admitted, path.threadId, "A stop").stop();
    return new Response(null, { status: 204 });
  }
  if (path?.action === "tasks")
    return storedRoute(service, admitted, path.threadId, "A task").tasks();
  const { turn, posted } = checked(() => readTurn(admitted));
  const describe: Describe = ({ history, resumed, isReading }) => ({
    protocol: "ag-ui",
    shown: resumed && !isReading ? withPostedResults(resumed, posted) : resumed,
    agUi: {
      threadId: turn.threadId,
      runId: turn.requestId,
      ...(history
        ? { stored: history }
        : { posted, firstFreeIndex: firstFreeIndex(posted, resumed?.id) }),
      sendsHistory: !!isReading,
      reasoningIds: posted.filter(({ role }) => role === "reasoning").map(({ id }) => id),
    },
  });
  if (service) return storedRoute(service, admitted, turn.threadId, "").take(turn, describe);
  if (turn.messages.length === 0) throw needsStore("A thread's history");
  return serveStateless(turn, admitted, describe);
}

function readTurn({ body: fields, settings }: Admitted): {
  turn: PostedTurn;
  posted: AgUiMessage[];
} {
  const { threadId, runId = randomId(), messages = [], resume, ...body } = fields;
  check(typeof threadId === "string", "threadId", "a string");
  check(typeof runId === "string", "runId", "a string");
  const posted = checkAgUiMessages(messages);
  const history = checkHistory(fromAgUi(posted));
  checkCount(history.length, settings);
  pageToolsIn(body, settings);
  const turn: PostedTurn = {
    threadId,
    messages: history,
    intent: "unstated",
    canReset: true,
    requestId: runId,
    answers: answersIn(posted, resume ?? []),
    body,
  };
  return { turn, posted };
}

/** An answer that came in `resume` is no message of the client's, so it is still to be sent. */
function withPostedResults(reply: Message, posted: AgUiMessage[]): Message {
  const answered = new Set(posted.map(({ toolCallId }) => toolCallId));
  return mapToolParts(reply, (part) =>
    toolNotesOf(part).replied && !answered.has(part.toolCallId)
      ? ({ ...part, state: "input-available" } as ToolPart)
      : part,
  );
}
