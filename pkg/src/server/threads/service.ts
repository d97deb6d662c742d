// Answers a page's commands on the threads of the user who sent them. Every read and write here
// takes its user from the `Caller`, and never from the command.

import {
  type CommandResult,
  type PostedOperation,
  type TaskRequest,
  type ThreadCommand,
  type ThreadUpdate,
  type Watch,
  messagesIn,
} from "../../conversation/thread/protocol.js";
import { callSafely, MillraceError } from "../../shim/error.js";
import { pacer } from "../../shim/run/pace.js";
import { jsonPieces } from "../../shim/run/paced-json.js";
import { type Body, checked, checkGoal, permittedChoices } from "../body.js";
import { type Caller, checkSameUser, type PortFactory } from "../caller.js";
import { tellFeedback } from "../extras.js";
import { checkMayWrite } from "../identity.js";
import { offerOf } from "../offer.js";
import { errorListener, type Settings } from "../options.js";
import { asError, Refusal } from "../refusal.js";
import { signerFactory } from "../signer.js";
import type { ThreadStore } from "../store/types.js";
import { Agents, type Occasion, type Visit } from "./agents.js";
import { alarmOf } from "./change.js";
import { Database, Unavailable } from "./database.js";
import { Follower } from "./follower.js";
import { checkId } from "./format.js";
import type { LeaseServices } from "./lease.js";
import { ListWatcher } from "./list-watcher.js";
import { type ListOptions, listThreads } from "./listing.js";
import { Operations } from "./operations.js";
import { OutputWriter } from "./output.js";
import { listPending, type PendingFilter, type WaitingCall } from "./pending.js";
import { checkCommand, operationOf, permittedReplies, STARTING } from "./posted.js";
import { RequestSealer } from "./requests.js";
import type { Revival } from "./runs.js";
import { Scope } from "./scope.js";
import { type ServerThread, serverThread } from "./server-thread.js";
import { Sweeper } from "./sweeper.js";
import type { LoadedThread } from "./thread.js";
import { Watcher } from "./watcher.js";

const MIN_SWEEP_MS = 20;

type PageOccasion = Occasion & { visit: Visit };

export class ThreadService {
  readonly operations: Operations;
  readonly #services: LeaseServices & { lists: ListWatcher; agents: Agents };
  readonly #sweeper: Sweeper;
  readonly #database: Database;
  readonly #followers = new Set<Follower>();

  constructor(
    store: ThreadStore,
    private readonly settings: Settings,
    portFor: PortFactory,
  ) {
    const { leaseMs } = settings;
    const database: Database = (this.#database = new Database(store, {
      onError: (error) => callSafely(errorListener(settings), error),
      onWrite: (thread) => {
        watcher.wake(thread);
        this.operations.runs.notice(thread);
        this.operations.tasks.notice(thread);
        const at = alarmOf(thread.data);
        if (at !== undefined)
          this.#sweeper.sweepIn(Math.max(MIN_SWEEP_MS, at - database.lastKnownNow));
      },
    }));
    const watcher: Watcher = new Watcher(database);
    const sealer = new RequestSealer(signerFactory(settings.secret));
    this.#services = {
      database,
      watcher,
      leaseMs,
      lists: new ListWatcher(database),
      output: new OutputWriter(database, leaseMs),
      sealer,
      agents: new Agents(portFor, sealer),
    };
    this.operations = new Operations(settings, this.#services);
    this.#sweeper = new Sweeper(settings, database, this.operations);
  }

  thread(userId: string, threadId: string): ServerThread {
    return serverThread(this.operations, this.#services.sealer, userId, threadId);
  }

  sweep(): Promise<void> {
    return this.#sweeper.sweep({ startedAt: Date.now() }).catch(asError);
  }

  pending(filter?: PendingFilter): Promise<WaitingCall[]> {
    return listPending(this.#database, filter).catch(asError);
  }

  async respond({ millrace, ...body }: Body, caller: Caller): Promise<Response> {
    const occasion = { startedAt: Date.now(), visit: { caller, scope: new Scope() } };
    this.#sweeper.sweepIn();
    checkId(caller.userId, "authorize()");
    const command = checked(() => checkCommand(millrace));
    checkSameUser(caller, command.user);
    if (this.operations.runs.isClosing) {
      throw new Unavailable("The server is shutting down. Try again.");
    }
    switch (command.op) {
      case "open":
        return jsonResponse(await this.#open(command, body, caller));
      case "list":
        return jsonResponse(
          await this.#list(caller, { before: command.before, search: command.search }),
        );
      case "read": {
        const thread = await this.#read(caller, command.threadId);
        if (!thread.exists) throw new Refusal(404, "not_found", "There is no such thread.");
        return jsonResponse({ thread: thread.updateSince(0) });
      }
      case "watch": {
        const thread = await this.#read(caller, command.threadId, command.since);
        // A reader revives tasks as it does runs, for a host on which no timer outlives a request.
        if (this.operations.tasks.isWanted(thread, occasion)) {
          this.operations.tasks.attend(occasion, await this.#read(caller, command.threadId));
        }
        return this.#follow(occasion, thread, command);
      }
      case "answerTask":
      case "cancelTask":
        return this.#actOnTask(command, occasion);
      default:
        return this.#submit(command, body, occasion);
    }
  }

  /**
   * All that a page may see of a thread, for a route that speaks another protocol. A dead run is
   * taken over first, since such a client may be unable to take back what that had written.
   */
  async read(caller: Caller, threadId: string): Promise<ThreadUpdate> {
    checkId(caller.userId, "authorize()");
    const occasion = { startedAt: Date.now(), visit: { caller, scope: new Scope() } };
    const thread = await this.#read(caller, threadId, 0);
    if (!thread.isLapsed) return thread.updateSince(0);
    await this.operations.runs.revive(occasion, caller.userId, threadId);
    return (await this.#read(caller, threadId, 0)).updateSince(0);
  }

  /** Hands over the runs, then ends the streams, whose pages find the runs on another process. */
  async close(): Promise<void> {
    this.#sweeper.close();
    await Promise.all([this.operations.runs.close(), this.operations.tasks.close()]);
    for (const follower of this.#followers) follower.close();
  }

  async #open(
    { threadId, orLatest }: ThreadCommand & { op: "open" },
    body: Body,
    caller: Caller,
  ): Promise<CommandResult> {
    const page = await this.#list(caller);
    let thread = threadId ? await this.#read(caller, threadId) : undefined;
    const wasDeleted = thread?.isDeleted || undefined;
    const latest = page.threads?.[0]?.id;
    if (!thread?.exists && (orLatest || wasDeleted) && latest)
      thread = await this.#read(caller, latest);
    // Only the agent knows its modes and its default model. A factory that fails here fails a run too.
    const needsAgent = this.settings.allow.some((name) => name === "mode" || name === "model");
    const port = needsAgent ? await caller.portFor(body, thread?.id).catch(() => {}) : undefined;
    const offer = offerOf(this.settings, port ?? undefined, caller);
    return {
      ...page,
      offer,
      wasDeleted,
      thread: thread?.exists ? thread.updateSince(0) : undefined,
    };
  }

  async #list({ userId }: Caller, options?: ListOptions): Promise<CommandResult> {
    try {
      return await listThreads(this.#database, userId, options);
    } catch (error) {
      throw error instanceof MillraceError ? new Refusal(400, "bad_request", error.message) : error;
    }
  }

  async #submit(command: PostedOperation, body: Body, occasion: PageOccasion): Promise<Response> {
    const { caller } = occasion.visit;
    checkMayWrite(caller);
    const { op, threadId, requestId, replyId, since } = command;
    const { settings, operations } = this;
    const isStarting = STARTING.includes(op);
    const choices = isStarting && checked(() => permittedChoices(command, settings));
    const thread = await operations.read(caller.userId, threadId, command);
    const operation = checked(() => operationOf(command, thread, settings));
    const request = choices
      ? await this.#services.sealer.seal(thread, caller, body, choices)
      : undefined;
    // A page that has seen the thread must be told that it is gone, and not be given a new one.
    const isOpening = command.op === "send" ? command.parentId === "" : op === "queue";
    const mayCreate = op === "rename" ? since === 0 : isOpening && !since;
    const isWritten = await operations.submit(occasion, thread, {
      author: caller.author,
      operation,
      request,
      replyId,
      firstGoal: checked(() => checkGoal(command.goal)),
      mayCreate,
    });

    if (command.op === "rate") {
      const { messageId, rating } = command;
      const feedback = { userId: caller.userId, threadId, messageId, rating };
      await tellFeedback(settings, { ...feedback, message: thread.message(messageId) });
    }
    const posted = isWritten ? messagesIn(command).map(({ id }) => id) : [];
    if ((op !== "send" && op !== "resume") || command.stream === false) {
      const isAsked = since !== undefined || op === "queue";
      return jsonResponse(isAsked ? { thread: thread.updateSince(since ?? 0, posted) } : {});
    }
    // A repeat of a post whose run is over gets its output, for as long as the store keeps that.
    const { last } = thread.data;
    const cursor =
      last && last.requestId === requestId ? { lease: last.lease, position: 0 } : undefined;
    return this.#follow(
      occasion,
      thread,
      { since, cursor, brief: command.brief, list: command.list },
      posted,
    );
  }

  async #actOnTask(
    command: TaskRequest & { threadId: string; since?: number },
    occasion: PageOccasion,
  ): Promise<Response> {
    const { caller } = occasion.visit;
    checkMayWrite(caller);
    const thread = await this.#read(caller, command.threadId);
    const [reply] =
      command.op === "answerTask" ? permittedReplies([command.reply], this.settings.allow) : [];
    const operation = reply ? ({ op: "answerTask", reply } as const) : command;
    await this.operations.submit(occasion, thread, { operation, author: caller.author });
    return jsonResponse({ thread: thread.updateSince(command.since ?? 0) });
  }

  #follow(
    occasion: PageOccasion,
    thread: LoadedThread,
    { since = 0, cursor, wait, brief, list }: Omit<Watch, "op" | "threadId">,
    posted?: string[],
  ): Response {
    const { runs } = this.operations;
    const { userId, id } = thread;
    // The page has seen a thread whose rows have been erased since.
    const erased = since > thread.revision && { revision: since + 1, deleted: true };
    const update = { ...thread.updateSince(since, posted), ...erased };
    // Next.js reads a response's body outside its request's scope.
    const revive = (): Promise<Revival> =>
      occasion.visit.scope.run(() => runs.revive(occasion, userId, id));
    const following = { thread, update, cursor, wait, brief, list, revive };
    const follower: Follower = new Follower(following, this.#services, () =>
      this.#followers.delete(follower),
    );
    this.#followers.add(follower);
    if (runs.isClosing) follower.close();
    return follower.response;
  }

  #read({ userId }: Caller, threadId: string, since?: number): Promise<LoadedThread> {
    return this.#database.read(userId, threadId, since);
  }
}

/** A whole thread is too much to write, or to encode, at once. */
async function jsonResponse(result: CommandResult): Promise<Response> {
  const pace = pacer();
  const pieces = await jsonPieces(result, pace);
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
