// Requests to our own handler, from a page that holds the history.

import { withoutLeftOutData } from "../files/places.js";
import { type Message, notesOf, withNotes } from "../message.js";
import { type HistoryWriter, historyWriter, toJson } from "./body.js";
import { choicesOf, takeOffer } from "./choices.js";
import { bytesOf, fitHistory, type HistoryLimits } from "./fit.js";
import { handlerFetch } from "./handler-fetch.js";
import { VISITOR_BYTES } from "./handshake.js";
import { replaceMessage, withoutShell } from "./messages.js";
import { offers } from "./offers.js";
import type { ConnectOptions } from "./options.js";
import { hasNothingToJoin, type Planner } from "./turns.js";

const TOO_LARGE = 413;
const MAX_REPOSTS = 3;
const LEFT_OUT =
  "This conversation is too large to send whole. The model no longer sees all of its oldest results, files or messages.";

/** What each agent's handler, or a proxy before it, has refused to go beyond. */
const knownLimits = /* @__PURE__ */ new WeakMap<ConnectOptions, HistoryLimits>();

export const writeMessages: HistoryWriter = historyWriter((message) => [message]);

export const millrace: Planner = (activeRun, options, appBody) => {
  if (hasNothingToJoin(activeRun)) return undefined;
  // A file that was too large may have been so for the handler itself, and would fail the turn again.
  activeRun.files?.tryAgain("too-long");
  const { messages: shown, threadId, notices } = activeRun.display.read();
  const last = shown.at(-1);
  // A refused message goes again only when the user retries that very message.
  const whole = shown
    .filter((message) => message === last || !isRefused(message))
    .map(withoutShell)
    .map(withoutLeftOutData);
  const { trigger } = activeRun.request;
  const fields = {
    threadId,
    ...appBody,
    messageId: activeRun.messageId,
    trigger,
    ...choicesOf(activeRun),
  };
  // The app's own fields are beside it, and `goal` may well be one of those.
  Object.assign(fields, { millraceGoal: activeRun.request.goal?.() });
  let messages = whole;

  function fit(): boolean {
    const limits = knownLimits.get(options);
    const before = messages;
    if (limits) {
      const bytes = limits.bytes - bytesOf({ ...fields, messages: [] }) - VISITOR_BYTES;
      messages = fitHistory(whole, { ...limits, bytes });
    }
    return messages !== whole && (before === whole || bytesOf(messages) < bytesOf(before));
  }
  fit();

  return {
    body: { ...fields, messages: writeMessages(messages) },
    // Nothing has run after a 413, so a shorter history can be posted at once.
    async fetch(url, init) {
      const send = handlerFetch(options);
      let response = await send(url, init);
      for (let reposts = 0; response.status === TOO_LARGE && reposts < MAX_REPOSTS; reposts++) {
        const refusal = await response.text();
        response = new Response(refusal, response);
        const limits = limitsAfter(refusal, bytesOf({ ...fields, messages }), options);
        const before = knownLimits.get(options);
        knownLimits.set(options, limits);
        if (!fit()) {
          // The last message is what is too large, which says nothing about the history.
          if (before) knownLimits.set(options, before);
          else knownLimits.delete(options);
          break;
        }
        response = await send(url, {
          ...init,
          body: toJson({ ...fields, messages: writeMessages(messages) }),
        });
      }
      return response;
    },
    onOffer: (offer) => takeOffer(offer, options, activeRun.display),
    onStatus(status, warn) {
      const current = activeRun.display.read().messages.find(({ id }) => id === last?.id);
      // If its files are what is too large, they are left out when the run fails, and its words stay.
      if (activeRun.files) activeRun.files.judgesFailures = status === TOO_LARGE;
      const isTooLarge = status === TOO_LARGE && !activeRun.files?.areHeavy();
      if (current && (isTooLarge || (status < 300 && isRefused(current)))) {
        replaceMessage(activeRun, withNotes(current, { refused: isTooLarge }));
      }
      const isNews = messages !== whole && !notices.some(({ text }) => text === LEFT_OUT);
      if (status < 300 && isNews) warn(LEFT_OUT);
    },
  };
};

/** A handler names its limit. A proxy seldom does, and then half of what it refused is tried. */
function limitsAfter(
  refusal: string,
  refusedBytes: number,
  options: ConnectOptions,
): HistoryLimits {
  const offer = offers.get(options);
  const { bytes = offer?.maxBodyBytes ?? Infinity, messages = offer?.maxMessages ?? Infinity } =
    knownLimits.get(options) ?? {};
  return { bytes, messages, ...(limitIn(refusal) ?? { bytes: refusedBytes / 2 }) };
}

function limitIn(refusal: string): Partial<HistoryLimits> | undefined {
  try {
    return JSON.parse(refusal).error.limit;
  } catch {
    return undefined;
  }
}

function isRefused(message: Message): boolean {
  return notesOf(message).refused === true;
}
