// Another project's client on a stored thread. It posts its whole history, of which only new
// messages of the user and answers to waiting calls are taken. Each becomes a command to the same
// service as our own page's.

import { check } from "../../shim/error.js";
import { isToolPart, type Message, notesOf } from "../../shim/message.js";
import { randomId } from "../../shim/random.js";
import { applyReplies } from "../../shim/run/pending.js";
import type { Admitted } from "../admission.js";
import { type Body, checked } from "../body.js";
import { Refusal } from "../refusal.js";
import { checkId } from "../threads/format.js";
import type { ThreadService } from "../threads/service.js";
import { encoded } from "./encoded.js";
import { ThreadView, versionId } from "./thread-view.js";
import { type Describe, type PostedTurn, repliesFor } from "./turn.js";

const QUEUED = "The message is kept in the thread's queue, and has no reply yet.";
const GOES_ON = "The reply goes on, and this process can no longer follow it. Connect again.";
const STOPPED = {
  code: "bad_request",
  reason: "stopped",
  message: "This reply was stopped. Send a message, or regenerate it.",
};

/** The reply to send: by its own id, by that of the message which it answers, or else the latest. */
interface Target {
  replyId?: string;
  parentId?: string;
}

export class StoredRoute {
  constructor(
    private readonly service: ThreadService,
    private readonly admitted: Admitted,
    private readonly threadId: string,
  ) {
    checked(() => checkId(threadId, "The thread's id"));
  }

  async read(): Promise<ThreadView> {
    return new ThreadView(await this.service.read(this.admitted.caller, this.threadId));
  }

  async stop(): Promise<void> {
    if ((await this.read()).isRunning) await this.#command({ op: "stop" });
  }

  /**
   * Gives the tasks, after the answer or the cancellation that a POST brings. They have a path of
   * their own, since both protocols hold up the conversation for any call that waits.
   */
  async tasks(): Promise<Response> {
    const { caller, body } = this.admitted;
    if (caller.request.method === "POST") await this.#command(checked(() => taskCommandIn(body)));
    return Response.json((await this.read()).tasks, { headers: { "cache-control": "no-store" } });
  }

  /** Follows the live reply or, if there is none, sends the last. */
  join(thread: ThreadView, describe: Describe): Promise<Response> {
    const last = thread.lastReply;
    // A run for a message that the page may not see comes after a reply that is complete.
    const isSentApart = last && !(thread.isRunning && last.status === "complete");
    const history = thread.messages.slice(0, isSentApart ? -1 : undefined);
    if (thread.isRunning) {
      return this.#reply(describe({ history, isReading: true }), {}, () => this.#watch(thread));
    }
    const setup = describe({ history, resumed: last, isReading: true });
    return encoded(
      setup,
      async () => undefined,
      async () => ({ message: last }),
    );
  }

  async take(turn: PostedTurn, describe: Describe): Promise<Response> {
    const thread = await this.read();
    const messages = [...turn.messages];
    // A reply that failed before its first word is in the client's list, and not in the thread.
    while (messages.at(-1)?.role === "assistant" && !thread.get(messages.at(-1)?.id))
      messages.pop();
    const last = messages.at(-1);
    if (!last) return this.join(thread, describe);
    if (last.role !== "assistant") return this.#send({ ...turn, messages }, thread, describe);
    const reply = thread.get(last.id) as Message;
    if (reply.role !== "assistant")
      throw new Refusal(400, "bad_request", "A reply has the id of a user's message.");
    if (turn.intent === "regenerate" && turn.replacedId) {
      return this.#branch({ parentId: reply.id, add: [] }, turn, thread, describe);
    }
    return this.#resume(reply, turn, thread, describe);
  }

  async #resume(
    reply: Message,
    turn: PostedTurn,
    thread: ThreadView,
    describe: Describe,
  ): Promise<Response> {
    const replies = repliesFor(reply, turn.answers);
    const history = thread.before(reply.id);
    const target = { replyId: reply.id };
    if (replies.length === 0) {
      if (turn.intent === "unstated") return this.join(thread, describe);
      // Another device's answer may have come first.
      const hasDecided = [...turn.answers.values()].some(({ approved }) => approved !== undefined);
      if (hasDecided || thread.isRunning || reply.status !== "incomplete") {
        return this.#reply(describe({ history, resumed: reply }), target, () =>
          this.#watch(thread),
        );
      }
      // A client that posts whenever a step's calls have results would undo the stop.
      const endsWithCall = reply.parts.slice(-1).some(isToolPart);
      if (notesOf(reply).reason === "aborted" && endsWithCall)
        return Response.json({ error: STOPPED }, { status: 409 });
    }
    await this.admitted.countTurn();
    const resume = { op: "resume", messageId: reply.id, replies };
    const [resumed] = checked(() => applyReplies([reply], replies));
    return this.#reply(describe({ history, resumed }), target, () =>
      this.#start(resume, turn, thread),
    );
  }

  async #send(turn: PostedTurn, thread: ThreadView, describe: Describe): Promise<Response> {
    const { messages } = turn;
    const allowsSystem = this.admitted.settings.allow.includes("system");
    const start = messages.findLastIndex(({ role }) => role === "assistant") + 1;
    const tail = messages.slice(start).filter(({ role }) => role === "user" || allowsSystem);
    const last = tail.at(-1);
    if (!last) throw new Refusal(400, "bad_request", "The last message must be the user's.");
    if (thread.get(last.id)) return this.#sendAgain(last, turn, thread, describe);

    const firstNew = tail.findLastIndex(({ id }) => thread.get(id)) + 1;
    const add = tail.slice(firstNew);
    const known = messages.findLast(({ id }) => thread.get(id));
    const parent = known && (thread.versionOf(known) ?? thread.get(known.id));
    await this.admitted.countTurn();
    const replies = parent?.role === "assistant" ? repliesFor(parent, turn.answers) : [];
    if (replies.length > 0) await this.#command({ op: "answer", messageId: parent?.id, replies });
    const branch = !!parent && isEditAfter(parent.id, turn, thread);
    const parentId = parent && thread.isPlaced(parent.id) ? parent.id : thread.head;
    const history = [...(branch ? thread.through(parentId) : thread.messages), ...add];
    const send = { op: "send", parentId, add, branch };
    return this.#reply(describe({ history }), { parentId: last.id }, () =>
      this.#start(send, turn, thread),
    );
  }

  /** The thread has a message with this id: the post is an edit, a regeneration or a repeat. */
  async #sendAgain(
    posted: Message,
    turn: PostedTurn,
    thread: ThreadView,
    describe: Describe,
  ): Promise<Response> {
    const { intent, replacedId } = turn;
    const version = thread.questionOf(replacedId, posted.id) ?? thread.versionOf(posted);
    // A guardrail may have rewritten the stored text, so only the client can say that it differs.
    const question = version ?? (intent ? undefined : thread.get(posted.id));
    if (intent === "edit" || !question) {
      const edit = { ...posted, id: versionId(posted.id) };
      return this.#branch(
        { parentId: thread.parentOf(posted.id), add: [edit] },
        turn,
        thread,
        describe,
      );
    }
    const hasReply = !intent && thread.replyTo(question.id);
    if (hasReply || (intent !== "regenerate" && thread.isAwaited(question.id))) {
      const setup = describe({ history: thread.through(question.id) });
      return this.#reply(setup, { parentId: question.id }, () => this.#watch(thread));
    }
    return this.#branch({ parentId: question.id, add: [] }, turn, thread, describe);
  }

  async #branch(
    { parentId, add }: { parentId: string; add: Message[] },
    turn: PostedTurn,
    thread: ThreadView,
    describe: Describe,
  ): Promise<Response> {
    await this.admitted.countTurn();
    // The client's own stop only disconnects, so the reply that it replaces may still be running.
    if (thread.isRunning) await this.#command({ op: "stop" });
    const setup = describe({ history: [...thread.through(parentId), ...add] });
    const requestId = add.length === 0 ? turn.requestId : undefined;
    const send = { op: "send", parentId, add, branch: true, ...(requestId && { requestId }) };
    return this.#reply(setup, { parentId: add.at(-1)?.id ?? parentId }, () =>
      this.#start(send, turn, thread),
    );
  }

  #reply(
    setup: ReturnType<Describe>,
    target: Target,
    start: () => Promise<Response | undefined>,
  ): Promise<Response> {
    return encoded({ ...setup, ...target }, start, async () => {
      const thread = await this.read();
      const { replyId, parentId } = target;
      const named = thread.get(replyId) ?? thread.replyTo(parentId);
      const message = (replyId ?? parentId) ? named : thread.lastReply;
      if (thread.isRunning && (!message || message === thread.lastReply)) throw new Error(GOES_ON);
      if (message) return { message };
      if (thread.isAwaited(target.parentId)) return { error: { code: "queued", message: QUEUED } };
      return { error: thread.failure ?? { code: "not_found", message: "The reply is gone." } };
    });
  }

  #start(
    command: object,
    { body, canReset }: PostedTurn,
    { revision }: ThreadView,
  ): Promise<Response> {
    const { model, mode } = body;
    const defaults = { requestId: randomId(), replyId: randomId(), model, mode };
    return this.#command({ ...defaults, canReset, since: revision, ...command }, body);
  }

  #watch({ revision }: ThreadView): Promise<Response> {
    return this.#command({ op: "watch", since: revision });
  }

  #command(command: object, body?: Body): Promise<Response> {
    const millrace = { ...command, threadId: this.threadId };
    return this.service.respond({ ...body, millrace }, this.admitted.caller);
  }
}

/**
 * A history that stops before one of the user's own messages was cut there to edit that one, or else
 * comes from a stale tab. It counts as an edit only in a protocol that has no other way to say so,
 * and only if the branch would hide no tool call: a model that cannot see one may make it again.
 */
function isEditAfter(parentId: string, { intent }: PostedTurn, thread: ThreadView): boolean {
  if (intent !== "unstated" || thread.isRunning || !thread.isForkedAt(parentId)) return false;
  return !thread.after(parentId).some(({ parts }) => parts.some(isToolPart));
}

function taskCommandIn({ cancel, ...reply }: Body): object {
  if (cancel !== undefined) return { op: "cancelTask", taskId: cancel };
  check(typeof reply.toolCallId === "string", "toolCallId", "the id of a call that waits");
  return { op: "answerTask", reply };
}
