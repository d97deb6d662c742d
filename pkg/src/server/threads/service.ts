// Answers a page's commands on the threads of the user who sent them. Every read and write here
// takes its user from the `Caller`, and never from the command.

import {
  type CommandResult,
  type PostedOperation,
  type ThreadCommand,
  type Watch,
  messagesIn,
} from "../../conversation/thread/protocol.js";
import { callSafely, MillraceError } from "../../shim/error.js";
import { pacer } from "../../shim/run/pace.js";
import { jsonPieces } from "../../shim/run/paced-json.js";
import { type Body, checked, permittedChoices } from "../body.js";
import type { Caller } from "../caller.js";
import { tellFeedback } from "../extras.js";
import { offerOf } from "../offer.js";
import type { Settings } from "../options.js";
import { Refusal } from "../refusal.js";
import { signerFactory } from "../signer.js";
import type { ThreadStore } from "../store/types.js";
import { Database, Unavailable } from "./database.js";
import { Follower } from "./follower.js";
import { checkId } from "./format.js";
import type { LeaseServices } from "./lease.js";
import { ListWatcher } from "./list-watcher.js";
import { listThreads } from "./listing.js";
import { Operations } from "./operations.js";
import { OutputWriter } from "./output.js";
import { checkCommand, operationOf, STARTING } from "./posted.js";
import { RequestSealer } from "./requests.js";
import type { LoadedThread } from "./thread.js";
import { Watcher } from "./watcher.js";

export class ThreadService {
  readonly operations: Operations;
  readonly #services: LeaseServices & { lists: ListWatcher };
  readonly #database: Database;
  readonly #followers = new Set<Follower>();

  constructor(
    store: ThreadStore,
    private readonly settings: Settings,
  ) {
    const { leaseMs } = settings;
    const database = (this.#database = new Database(store, {
      onError: (error) => callSafely(settings.onError, error),
      onWrite: (thread) => {
        watcher.wake(thread);
        this.operations.runs.notice(thread);
      },
    }));
    const watcher: Watcher = new Watcher(database);
    this.#services = {
      database,
      watcher,
      leaseMs,
      lists: new ListWatcher(database),
      output: new OutputWriter(database, leaseMs),
      sealer: new RequestSealer(signerFactory(settings.secret)),
    };
    this.operations = new Operations(settings, this.#services);
  }

  async respond({ millrace, ...body }: Body, caller: Caller): Promise<Response> {
    checkId(caller.userId, "authorize()");
    const command = checked(() => checkCommand(millrace));
    if ((command.user ?? caller.userKey) !== caller.userKey) {
      throw new Refusal(409, "unauthorized", "Another user is signed in now.");
    }
    if (this.operations.runs.isClosing) {
      throw new Unavailable("The server is shutting down. Try again.");
    }
    switch (command.op) {
      case "open":
        return jsonResponse(await this.#open(command, body, caller));
      case "list":
        return jsonResponse(await this.#list(caller, command.before));
      case "read": {
        const thread = await this.#read(caller, command.threadId);
        if (!thread.exists) throw new Refusal(404, "not_found", "There is no such thread.");
        return jsonResponse({ thread: thread.updateSince(0) });
      }
      case "watch": {
        const thread = await this.#read(caller, command.threadId, command.since);
        return this.#follow(caller, thread, command);
      }
      default:
        return this.#submit(command, body, caller);
    }
  }

  /** Hands over the runs, then ends the streams, whose pages find the runs on another process. */
  async close(): Promise<void> {
    await this.operations.runs.close();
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

  async #list({ userId }: Caller, before?: string): Promise<CommandResult> {
    try {
      return await listThreads(this.#database, userId, before);
    } catch (error) {
      throw error instanceof MillraceError ? new Refusal(400, "bad_request", error.message) : error;
    }
  }

  async #submit(command: PostedOperation, body: Body, caller: Caller): Promise<Response> {
    const { op, threadId, requestId, replyId, since } = command;
    const { settings, operations } = this;
    const isStarting = STARTING.includes(op);
    const choices = isStarting && checked(() => permittedChoices(command, settings));
    const thread = await operations.read(caller, threadId, command);
    const operation = checked(() => operationOf(command, thread, settings));
    const request = choices ? await this.#services.sealer.seal(thread, body, choices) : undefined;
    // A page that has seen the thread must be told that it is gone, and not be given a new one.
    const isOpening = command.op === "send" ? command.parentId === "" : op === "queue";
    const mayCreate = op === "rename" ? since === 0 : isOpening && !since;
    const isWritten = await operations.submit(caller, thread, {
      operation,
      request,
      replyId,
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
      caller,
      thread,
      { since, cursor, brief: command.brief, list: command.list },
      posted,
    );
  }

  #follow(
    caller: Caller,
    thread: LoadedThread,
    { since = 0, cursor, wait, brief, list }: Omit<Watch, "op" | "threadId">,
    posted?: string[],
  ): Response {
    const { runs } = this.operations;
    const update = thread.updateSince(since, posted);
    const revive = (): Promise<void> => runs.revive(caller, update.id);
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
