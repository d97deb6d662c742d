// The three public methods, for any kind of agent.

import { check, MillraceError } from "../error.js";
import type { Message } from "../message.js";
import type { Result } from "../result.js";
import { Display } from "./display.js";
import { EventQueue } from "./event-queue.js";
import { checkHistory, draftMessage } from "./input.js";
import { applyReplies, withoutPending } from "./pending.js";
import { type Port, PORT } from "./port.js";
import { emptyState } from "./state.js";
import { ActiveRun, type RunRequest } from "./active-run.js";
import type { Agent, Listener, Run, RunOptions, UserInput } from "./types.js";
import { checkRunOptions } from "./validate.js";

type Start = [messages: Message[], request: RunRequest];

export function agentOver<Output>(port: Port): Agent<Output> {
  const agent: Agent & { [PORT]: Port } = {
    [PORT]: port,
    stream: (input, options) => iterable(port, sending(input, options, "stream")) as Run<never>,
    send: async (input, options) => {
      return outcomeOf(startRun(port, ...sending(input, options, "send"))) as Promise<never>;
    },
    resume(history, options = {}) {
      checkRunOptions(options);
      const { replies = [] } = options;
      check(Array.isArray(replies), "replies", "an array");
      check(checkHistory(history).length > 0, "messages", "a conversation to go on with");
      const messages = applyReplies([...history] as Message[], replies);
      const request: RunRequest = { ...options, trigger: "resume", surface: "stream" };
      return iterable(port, [messages, request]) as Run<never>;
    },
  };
  return agent as Agent<Output>;
}

/** Starts a run that has a display of its own. */
export function startRun(
  port: Port,
  messages: Message[],
  request: RunRequest,
  sink?: Listener,
): ActiveRun {
  return new ActiveRun(port, new Display({ ...emptyState(""), messages }), request, sink);
}

function sending(input: UserInput, options: RunOptions = {}, surface: "stream" | "send"): Start {
  checkRunOptions(options);
  const history = withoutPending(checkHistory(options.messages ?? []));
  const draft = draftMessage(input, options);
  return [[...history, draft.message], { ...options, trigger: "send", surface, draft }];
}

function iterable(port: Port, start: Start): Run {
  const queue = new EventQueue(
    () => result,
    () => activeRun.abort(),
  );
  const activeRun = startRun(port, ...start, queue.push);
  const result = outcomeOf(activeRun);
  // Whoever only iterates learns of a failure there.
  result.catch(() => {});
  return {
    result,
    abort: activeRun.abort,
    steer: async (input) =>
      (await activeRun.steer(draftMessage(input, activeRun.request))) === true,
    [Symbol.asyncIterator]: () => queue,
  };
}

async function outcomeOf(activeRun: ActiveRun): Promise<Result> {
  const result = await activeRun.done;
  if (result.status === "error" && activeRun.failure)
    throw new MillraceError(activeRun.failure, result);
  return result;
}
