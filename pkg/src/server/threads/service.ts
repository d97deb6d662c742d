// Carries out a page's commands on the threads of the user who sent them.

import { callSafely, MillraceError } from "../../shim/error.js";
import { isToolPart, type Message, notesOf, withNotes } from "../../shim/message.js";
import { pacer } from "../../shim/run/pace.js";
import { jsonPieces } from "../../shim/run/paced-json.js";
import type { Port } from "../../shim/run/port.js";
import type { Answer, Command, Cursor } from "../../shim/run/thread-protocol.js";
import { type Body, checked, permittedChoices } from "../body.js";
import type { Caller } from "../caller.js";
import { tellFeedback, titleFor } from "../extras.js";
import { offerOf } from "../offer.js";
import type { Settings } from "../options.js";
import { Refusal } from "../refusal.js";
import type { ThreadStore } from "../store/types.js";
import type { Change } from "./change.js";
import { Database, RECORD_ONLY, Unavailable } from "./database.js";
import { Follower } from "./follower.js";
import { checkId, type RequestItem } from "./format.js";
import type { LeaseServices } from "./lease.js";
import { listThreads } from "./listing.js";
import { OutputWriter } from "./output.js";
import { checkCommand } from "./posted.js";
import { Runs, stageCancel } from "./runs.js";
import type { Thread } from "./thread.js";
import { busy, notFound, stageAnswers, stageQueue, stageSend } from "./turns.js";
import { Watcher } from "./watcher.js";

/** A process that has not acted on a stop by then may be dead, and the stop is carried out here. */
const STOP_WAIT_MS = 600;

type Op<Name> = Extract<Command, { op: Name }>;
type Edit = Exclude<
  Command,
  { op: "open" | "list" | "read" | "watch" | "send" | "resume" | "queue" }
>;

export class ThreadService {
  readonly #services: LeaseServices;
  readonly #database: Database;
  readonly #runs: Runs;
  readonly #followers = new Set<Follower>();

  constructor(
    store: ThreadStore,
    private readonly settings: Settings,
  ) {
    const { leaseMs } = settings;
    const database = (this.#database = new Database(store, {
      onError: (error) => callSafely(settings.onError, error),
      onWrite: (thread) => (watcher.wake(thread), this.#runs.notice(thread)),
    }));
    const watcher: Watcher = new Watcher(database);
    this.#services = { database, watcher, leaseMs, output: new OutputWriter(database, leaseMs) };
    this.#runs = new Runs(settings, this.#services, (run, thread) => this.#name(run.port, thread));
  }

  async respond({ millrace, ...body }: Body, caller: Caller): Promise<Response> {
    checkId(caller.userId, "authorize()");
    const command = checked(() => checkCommand(millrace));
    if (this.#runs.isClosing) throw new Unavailable("The server is shutting down. Try again.");
    switch (command.op) {
      case "watch": {
        const thread = await this.#read(caller, command.threadId, command.since);
        return this.#follow(caller, thread, command);
      }
      case "send":
      case "resume":
        return this.#startRun(command, body, caller);
      default:
        return jsonResponse(await this.#answer(command, body, caller));
    }
  }

  /** Hands over the runs, then ends the streams, whose pages find the runs on another process. */
  async close(): Promise<void> {
    await this.#runs.close();
    for (const follower of this.#followers) follower.close();
  }

  async #answer(
    command: Exclude<Command, Op<"watch" | "send" | "resume">>,
    body: Body,
    caller: Caller,
  ): Promise<Answer> {
    switch (command.op) {
      case "open":
        return this.#open(command, body, caller);
      case "list":
        return this.#list(caller, command.before);
      case "read": {
        const thread = await this.#read(caller, command.threadId);
        if (!thread.exists) throw notFound();
        return { thread: thread.updateSince(0) };
      }
      case "queue": {
        const request = this.#requestOf(command, body);
        const thread = await this.#read(caller, command.threadId);
        await this.#runs.begin(caller, thread, async (change) => {
          const staged = stageQueue(change, command, request, this.settings);
          if (staged && !thread.lease) await this.#runs.admit(caller.userId);
          return staged;
        });
        const update = thread.updateSince(command.since ?? 0, [command.message.id]);
        if (thread.isQueueDue) await this.#runs.revive(caller, thread.id);
        return { thread: update };
      }
      default:
        return this.#edit(command, caller);
    }
  }

  async #open({ threadId, orLatest }: Op<"open">, body: Body, caller: Caller): Promise<Answer> {
    const page = await this.#list(caller);
    let thread = threadId ? await this.#read(caller, threadId) : undefined;
    const latest = page.threads?.[0]?.id;
    if (!thread?.exists && orLatest && latest) thread = await this.#read(caller, latest);
    // Only the agent knows its modes and its default model. A factory that fails here fails a run too.
    const needsAgent = this.settings.allow.some((name) => name === "mode" || name === "model");
    const port = needsAgent ? await caller.portFor(body, thread?.id).catch(() => {}) : undefined;
    const offer = offerOf(this.settings, port ?? undefined);
    return { ...page, offer, thread: thread?.exists ? thread.updateSince(0) : undefined };
  }

  async #list({ userId }: Caller, before?: string): Promise<Answer> {
    try {
      return await listThreads(this.#database, userId, before);
    } catch (error) {
      throw error instanceof MillraceError ? new Refusal(400, "bad_request", error.message) : error;
    }
  }

  async #startRun(command: Op<"send" | "resume">, body: Body, caller: Caller): Promise<Response> {
    const request = this.#requestOf(command, body);
    const thread = await this.#read(caller, command.threadId);
    let isWritten = false;
    await this.#runs.begin(caller, thread, async (change) => {
      const staged =
        command.op === "send"
          ? stageSend(change, command, request, this.settings)
          : stageAnswers(change, command, request, this.settings);
      if (typeof staged === "object") await this.#runs.admit(caller.userId);
      isWritten = !!staged;
      return staged;
    });
    // A repeat of a post whose run is over gets its output, for as long as the store keeps that.
    const { last } = thread.record;
    const cursor =
      last?.requestId === command.requestId ? { lease: last.lease, position: 0 } : undefined;
    const posted = isWritten && command.op === "send" ? command.add.map(({ id }) => id) : [];
    return this.#follow(caller, thread, { since: command.since, cursor }, posted);
  }

  async #edit(command: Edit, caller: Caller): Promise<Answer> {
    const { op, threadId, since = 0 } = command;
    const needsMessages = "messageId" in command;
    const thread = await this.#read(
      caller,
      threadId,
      needsMessages ? 0 : (command.since ?? RECORD_ONLY),
    );
    if (op === "delete" && thread.exists && thread.lease) await this.#stop(caller, thread);
    if (op === "stop" && thread.exists) {
      await this.#stop(caller, thread, command.requestId);
    } else {
      await this.#database.update(thread, (change) => {
        if (!thread.exists) throw notFound();
        return this.#stage(change, command);
      });
    }
    if (op === "rate") {
      const { messageId, rating } = command;
      const feedback = { userId: caller.userId, threadId, messageId, rating };
      await tellFeedback(this.settings, { ...feedback, message: thread.message(messageId) });
    } else if (op === "sendQueued") {
      if (thread.record.run?.sendsQueued) await this.#stop(caller, thread);
      if (thread.isQueueDue) await this.#runs.revive(caller, threadId);
      await this.#database.refresh(thread);
    }
    return command.since === undefined ? {} : { thread: thread.updateSince(since) };
  }

  /** Returns `undefined` if there is nothing to write. */
  #stage(change: Change, command: Edit): unknown {
    const { thread, record } = change;
    switch (command.op) {
      case "answer":
        return stageAnswers(change, command, { body: {}, choices: {} }, this.settings);
      case "delete":
        change.delete();
        return true;
      case "rename":
        return Object.assign(record, { title: command.title, namedBy: "user" });
      case "select": {
        const { mode, model } = checked(() => permittedChoices(command, this.settings));
        return Object.assign(record, { mode, model });
      }
      case "head":
        if (!thread.isPlaced(command.messageId)) throw notFound();
        if (record.run) throw busy();
        return (record.head = thread.leafOf(command.messageId));
      case "rate": {
        if (thread.node(command.messageId)?.message.role !== "assistant") throw notFound();
        if (record.run?.messageId === command.messageId) throw busy();
        const notes = { rating: command.rating ?? undefined };
        change.putMessage(withNotes(thread.message(command.messageId), notes));
        return true;
      }
      case "view": {
        const { messageId, toolCallId, notes } = command;
        const parts = thread.node(messageId)?.message.parts ?? [];
        if (!parts.some((part) => part && isToolPart(part) && part.toolCallId === toolCallId))
          throw notFound();
        if (record.run?.messageId === messageId) throw busy();
        const message = thread.message(messageId);
        const views = { ...notesOf(message).views, [toolCallId]: notes };
        change.putMessage(withNotes(message, { views }));
        return true;
      }
      case "unqueue":
      case "sendQueued": {
        const entry = record.queue.find(({ messageId }) => messageId === command.messageId);
        if (!entry) return undefined;
        if (command.op === "unqueue") return (change.removeMessage(entry.messageId), true);
        record.queue = [
          { ...entry, steer: undefined },
          ...record.queue.filter((other) => other !== entry),
        ];
        delete record.isHeld;
        if (record.run) return (record.run.sendsQueued = true);
        stageCancel(change, record.head);
        if (record.last?.status === "paused") record.last.status = "aborted";
        return true;
      }
    }
  }

  /** Resolves once the run has ended, or is known to be ending. `thread` is then current. */
  async #stop(caller: Caller, thread: Thread, requestId?: string): Promise<void> {
    const runId = await this.#database.update(thread, ({ record: { run } }) => {
      if (!run || (requestId !== undefined && run.requestId !== requestId)) return undefined;
      run.stop = true;
      return run.id;
    });
    if (!runId) return;
    const isLive = (): boolean => thread.record.run?.id === runId && !thread.isDeleted;
    for (let round = 0; round < 2 && isLive(); round++) {
      const deadline = Date.now() + STOP_WAIT_MS;
      await this.#database.refresh(thread);
      while (isLive() && !thread.isLapsed && Date.now() < deadline) {
        await new Promise((resolve) => setTimeout(resolve, 25));
        await this.#database.refresh(thread);
      }
      // A run that has ended is only waiting for `onFinish`.
      const isSilent = isLive() && (thread.isLapsed || !thread.record.run?.ended);
      if (!isSilent || round > 0) return;
      await this.#runs.revive(caller, thread.id, thread.lease);
    }
  }

  /** Has a model name a thread whose first reply has just been written. */
  async #name(port: Port | undefined, written: Thread): Promise<void> {
    const { namedBy, last, head } = written.record;
    if (!this.settings.titles || namedBy || last?.status !== "complete") return;
    const messages = written.pathTo(head);
    const isReply = ({ role, status = "complete" }: Message): boolean =>
      role === "assistant" && status === "complete";
    if (messages.slice(0, -1).some(isReply)) return;
    const title = await titleFor(messages, port, this.settings);
    if (!title) return;
    const thread = await this.#database.read(written.userId, written.id, RECORD_ONLY);
    await this.#database.update(thread, ({ record }) =>
      thread.exists && !record.namedBy
        ? Object.assign(record, { title, namedBy: "model" })
        : undefined,
    );
  }

  #follow(
    caller: Caller,
    thread: Thread,
    { since = 0, cursor, wait }: { since?: number; cursor?: Cursor; wait?: boolean },
    posted?: string[],
  ): Response {
    const { id } = thread;
    const update = thread.updateSince(since, posted);
    const revive = (): Promise<void> => this.#runs.revive(caller, id);
    const following = { thread, update, cursor, wait, revive };
    const follower: Follower = new Follower(following, this.#services, () =>
      this.#followers.delete(follower),
    );
    this.#followers.add(follower);
    if (this.#runs.isClosing) follower.close();
    return follower.response;
  }

  #requestOf(command: Op<"send" | "resume" | "queue">, body: Body): RequestItem {
    return { body, choices: checked(() => permittedChoices(command, this.settings)) };
  }

  #read({ userId }: Caller, threadId: string, since?: number): Promise<Thread> {
    return this.#database.read(userId, threadId, since);
  }
}

/** A whole thread is too much to write, or to encode, at once. */
async function jsonResponse(answer: Answer): Promise<Response> {
  const pace = pacer();
  const pieces = await jsonPieces(answer, pace);
  const headers = { "content-type": "application/json" };
  if (pieces.length === 1) return new Response(pieces[0], { headers });
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      await pace();
      controller.enqueue(new TextEncoder().encode(pieces.shift()));
      if (pieces.length === 0) controller.close();
    },
  });
  return new Response(body, { headers });
}
