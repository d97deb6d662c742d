// The route for the AI SDK's `useChat`.

import { check } from "../../shim/error.js";
import {
  fieldsOf,
  isToolPart,
  mapToolParts,
  type Message,
  type MessagePart,
  notesOf,
  type ToolPart,
  withNotes,
} from "../../shim/message.js";
import { isOpen } from "../../shim/run/call-state.js";
import { checkHistory } from "../../shim/run/input.js";
import { checkChoice } from "../../shim/run/validate.js";
import type { Admitted } from "../admission.js";
import { type Body, checkCount, checked } from "../body.js";
import { checkSameUser } from "../caller.js";
import { Refusal } from "../refusal.js";
import type { ThreadService } from "../threads/service.js";
import { actionOf, storedRoute } from "./paths.js";
import { restoredCall, serveStateless } from "./stateless.js";
import type { PostedAnswer, Describe, PostedTurn } from "./turn.js";

/** A history names its user in this header, and `durableChat` then does so in each query. */
const USER_FIELD = "millrace-user";

/** What the encoder adds to a reply's `metadata.millrace`, for the client to hand back. */
interface HandedNotes {
  calls?: Record<string, string>;
  blockedId?: string;
}

export async function serveAiSdk(
  admitted: Admitted,
  service: ThreadService | undefined,
): Promise<Response> {
  const { caller, settings } = admitted;
  checkSameUser(caller, new URL(caller.request.url).searchParams.get(USER_FIELD));
  const version = settings.aiSdkVersion;
  const { action, threadId = "" } = actionOf(caller.request) ?? {};
  if (action === "stop") {
    await storedRoute(service, admitted, threadId, "A stop").stop();
    return new Response(null, { status: 204 });
  }
  if (action === "tasks") return storedRoute(service, admitted, threadId, "A task").tasks();
  if (caller.request.method === "GET") {
    const headers = { "cache-control": "no-store" };
    if (action === "messages") {
      const thread = await storedRoute(service, admitted, threadId, "A thread's history").read();
      const user = { [USER_FIELD]: caller.userKey, "access-control-expose-headers": USER_FIELD };
      return Response.json(thread.messages, { headers: { ...headers, ...user } });
    }
    if (action !== "stream") {
      throw new Refusal(
        404,
        "not_found",
        "A GET must end in /{id}/stream, /{id}/messages or /{id}/tasks.",
      );
    }
    const route = service && storedRoute(service, admitted, threadId, "Resuming");
    const thread = await route?.read();
    // A reply may end between a page's request for the messages and this one.
    const replays = caller.request.headers.get("prefer") === "replay" && thread?.lastReply;
    if (!route || !thread || !(thread.isRunning || replays))
      return new Response(null, { status: 204, headers });
    return route.join(thread, () => ({ protocol: "ai-sdk", aiSdk: { version } }));
  }

  const turn = checked(() => readTurn(admitted.body, admitted));
  const last = turn.messages.at(-1);
  const nestedCalls = last?.parts.filter(isNestedCall).map(({ toolCallId }) => toolCallId);
  const messages = turn.messages.map(withoutNestedCalls);
  const continued = last?.role === "assistant" && !turn.intent ? messages.at(-1) : undefined;
  const describe: Describe = ({ resumed }) => ({
    protocol: "ai-sdk",
    // The client goes on with its own last reply, which the encoder corrects by what is stored.
    shown: service ? continued : resumed,
    aiSdk: { version, nestedCalls },
  });
  if (service)
    return storedRoute(service, admitted, turn.threadId, "").take({ ...turn, messages }, describe);
  return serveStateless({ ...turn, messages: restored(messages) }, admitted, describe);
}

function readTurn(posted: Body, { settings }: Admitted): PostedTurn {
  // A page that follows the AI SDK's guide to persistence posts only `message`.
  const { id = "", message, messages = [message], trigger, messageId, ...body } = posted;
  check(typeof id === "string", "id", "a string");
  check(typeof (messageId ?? "") === "string", "messageId", "a string");
  checkChoice(trigger, "trigger", ["submit-message", "regenerate-message"]);
  checkCount((messages as Message[])?.length, settings);
  const history = checkHistory(messages);
  const last = history.at(-1);
  check(last, "messages", "at least one message");
  const isEdit = last.role === "user" && last.id === messageId;
  const intent = trigger === "regenerate-message" ? "regenerate" : isEdit ? "edit" : undefined;
  const reply = history.findLast(({ role }) => role === "assistant");
  const calls = (settings.store ? [reply] : history).flatMap(
    (one) => one?.parts.filter(isToolPart) ?? [],
  );
  const answers = new Map(calls.map((part) => [part.toolCallId, answerIn(part)]));
  const replacedId = messageId as string | undefined;
  const canReset = settings.aiSdkVersion >= 7;
  return { threadId: id, messages: history, intent, replacedId, canReset, answers, body };
}

function answerIn(part: ToolPart): PostedAnswer {
  if (part.state === "approval-responded") {
    return { approved: part.approval?.approved, reason: part.approval?.reason };
  }
  if (isOpen(part)) return {};
  if (part.state === "output-error") return { errorText: `${part.errorText}` };
  return part.state === "output-available" ? { output: part.output ?? null } : {};
}

/** A sub-agent's call, which the client was given as a part so that a person could answer it. */
function isNestedCall(part: MessagePart | undefined): part is ToolPart {
  return !!part && isToolPart(part) && !!part.callProviderMetadata?.millrace?.parentCallId;
}

function withoutNestedCalls(message: Message): Message {
  const isAdded = (part: MessagePart, index: number): boolean =>
    isNestedCall(part.type === "step-start" ? message.parts[index + 1] : part);
  return { ...message, parts: message.parts.filter((part, index) => !isAdded(part, index)) };
}

/** The history as our own page would have posted it. */
function restored(messages: Message[]): Message[] {
  const handedIn = (message: Message): HandedNotes => notesOf(message) as HandedNotes;
  // The client keeps a blocked message, which would then be blocked in every later turn.
  const blocked = new Set(messages.map((message) => handedIn(message).blockedId));
  return messages
    .filter(({ id }) => !blocked.has(id))
    .map((message) => {
      const calls = fieldsOf(handedIn(message).calls);
      const whole = mapToolParts(message, (part) => restoredCall(part, calls[part.toolCallId]));
      return whole === message ? message : withNotes(whole, { calls: undefined } as object);
    });
}
