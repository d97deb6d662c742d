// Mastra's own routes: commands are posted, and one standing stream carries what they lead to.

import type { Failure } from "../../../generated/types.js";
import type { ModelSettings } from "../../agent/options.js";
import { fatal, messageOf, MillraceError, toFailure } from "../../error.js";
import { type Message, textOf } from "../../message.js";
import type { ChatState } from "../../run/state.js";
import type { Turn } from "../../run/turn.js";
import { Call } from "../call.js";
import type { Effect } from "../core.js";
import { below, modelIdOf, selectionOf } from "../turns.js";
import { listOf } from "./commands.js";
import { type Answer, Conversation } from "./conversation.js";
import { Reconnector } from "./reconnector.js";

/** After about a minute of them, a run that waits for the stream fails. */
const ATTEMPTS_PER_RUN = 8;
const MAX_PAGES = 250;

interface Session {
  threadId?: string;
  modeId?: string;
  modelId?: string;
  running?: boolean;
  tasks?: unknown;
}

export class SessionStyle extends Conversation {
  readonly #reconnector = new Reconnector(() => void this.#connect().catch(() => {}));
  #connecting: Promise<void> | undefined;
  #hasConnected = false;
  /** Only servers from 1.82 on give one. */
  #sessionId: string | undefined;
  /** The thread whose messages are on show. */
  #shownThread: string | undefined;
  #isStale = false;
  /** The latest task that changes threads. They run one at a time. */
  #threadWork: Promise<unknown> = Promise.resolve();
  /** The latest message or stop. The server must get them in order. */
  #posting: Promise<unknown> = Promise.resolve();
  #stopping: { promise: Promise<void>; resolve(): void } | undefined;

  load(): Promise<void> {
    return this.#connect();
  }

  async choose({ mode, model }: { mode?: string; model?: string | ModelSettings }): Promise<void> {
    const modelId = modelIdOf(model);
    await this.#connect();
    for (const [route, fields] of [
      ["mode", { modeId: mode }],
      ["model", { modelId }],
    ] as const) {
      if (!Object.values(fields)[0]) continue;
      await this.#command([route], fields);
      this.core.input("event", { type: `${route}_changed`, ...fields });
    }
  }

  async sendAside(route: "follow-up" | "steer", message: Message): Promise<void> {
    if (message.parts.some((part) => part.type === "file")) {
      throw fatal("unsupported", "Mastra takes no files during a run.");
    }
    if (route === "follow-up") this.core.input("offer", message);
    await this.#post(route, { message: textOf(message) });
  }

  switchThread(id?: string): Promise<void> {
    return this.#changeThreads(async () => {
      this.turn?.detach();
      await (id === undefined
        ? this.#command(["threads"], {})
        : this.#command(["thread"], { threadId: id }));
    });
  }

  renameThread(threadId: string, title: string): Promise<void> {
    return this.#changeThreads(async () => {
      // The server switches to a thread in order to rename it, which stops any run.
      const current = this.#shownThread ?? threadId;
      if (current !== threadId && (this.turn || this.isPaused)) {
        throw fatal("unsupported", "Mastra cannot rename another thread during a run.");
      }
      await this.#command(["threads", threadId], { title }, "PUT");
      if (current !== threadId) await this.#command(["thread"], { threadId: current });
      this.core.input("event", { type: "thread_title_updated", threadId, title });
    });
  }

  deleteThread(threadId: string): Promise<void> {
    return this.#changeThreads(async () => {
      const isCurrent = threadId === this.#shownThread;
      if (isCurrent) this.turn?.abort();
      await this.#command(["threads", threadId], undefined, "DELETE");
      if (isCurrent) await this.#command(["threads"], {});
      this.core.input("event", { type: "thread_deleted", threadId });
    });
  }

  override close(): void {
    super.close();
    this.#reconnector.cancel();
    this.#show("closed");
  }

  override carryOut(effect: Effect): void {
    super.carryOut(effect);
    if (effect.effect === "stopping") {
      let resolve!: () => void;
      this.#stopping = { promise: new Promise((done) => (resolve = done)), resolve };
    } else if (effect.effect === "stopped") {
      this.#stopping?.resolve();
    } else if (effect.effect === "disconnect") {
      this.#lose();
    } else if (effect.effect === "reload" || effect.effect === "threadChanged") {
      this.#isStale ||= effect.effect === "reload";
      this.#reloadIfStale();
    }
  }

  protected async send(turn: Turn, prompt: Message, body: object): Promise<void> {
    await this.choose(selectionOf(turn));
    await this.#threadWork;
    if (this.isPaused) this.abort();
    // A message that arrives while the last run winds up is lost.
    if (this.#stopping) await this.windUp(this.#stopping.promise);
    this.#stopping = undefined;
    if (!this.beginSending(turn, prompt)) return;
    const files = prompt.parts.flatMap((part) =>
      part.type === "file"
        ? { data: part.url, mediaType: part.mediaType, filename: part.filename }
        : [],
    );
    const fields = { ...body, message: textOf(prompt), ...(files.length > 0 && { files }) };
    await this.#post("messages", fields, turn.request.headers);
  }

  protected async answer(turn: Turn, answers: Answer[]): Promise<void> {
    await this.#connect();
    await this.postAnswers(turn, answers, (answer) => {
      if ("resumeData" in answer) return this.#command(["tool-suspension"], answer);
      const { always, ...decision } = answer;
      return this.#command(["tool-approval"], {
        ...decision,
        ...(always && { alwaysAllowCategory: true }),
      });
    });
  }

  protected async rejoin(turn: Turn): Promise<void> {
    await this.#connect();
    const { running } = await this.#command<Session>([]);
    if (!this.begin(turn, running ? { isBlocked: true } : { resumed: undefined })) return;
    if (!running) return this.core.input("skip", null);
    await this.#sync();
    this.core.input("proceed", null);
  }

  protected abort(): void {
    // Before the run ends, since a listener may send the next message at once.
    this.#post("abort", {}).catch((error: unknown) => {
      this.core.input("event", {
        type: "info",
        message: `The run may not have stopped: ${messageOf(error)}`,
      });
    });
    this.detach();
  }

  protected detach(): void {
    this.setPaused(false);
    this.core.input("abort", { hasTail: true });
  }

  protected afterRun(): void {
    if (this.host) return this.#reloadIfStale();
    if (this.isPaused) return;
    // Outside a chat nobody reads the stream, and it would keep a process alive.
    void this.windUp(this.#stopping?.promise).then(() => {
      if (this.turn || this.isBusy) return;
      this.#hangUp();
      this.core.input("forget", null);
      this.core.input("proceed", null);
    });
  }

  #connect(): Promise<void> {
    if (this.isClosed) return Promise.reject(fatal("network", "The connection was closed."));
    return (this.#connecting ??= this.#open().catch((error: unknown) => {
      this.#lose(toFailure(error, "network"));
      throw error;
    }));
  }

  async #open(): Promise<void> {
    const { url, resourceId } = this.options;
    const isRetry = this.#hasConnected || this.#reconnector.attempts > 0;
    this.#reconnector.cancel();
    this.#show(isRetry ? "reconnecting" : "connecting");
    // Asked for each time, since a server that has restarted no longer knows the session.
    const created = await this.commands.send<Session & { sessionId?: string }>({
      url: below(url, "sessions"),
      body: { resourceId },
    });
    this.#sessionId = created.sessionId;
    this.#shownThread ??= created.threadId;
    this.core.input("event", { type: "__thread__", threadId: created.threadId });
    const opened = await this.#openStream();
    if (this.host || this.turn) await this.#sync();
    if (this.host && !this.#hasConnected) await this.#loadModes();
    this.core.input("proceed", null);
    if (this.stream !== opened) return;
    this.#show("open");
    const state = this.host?.display.read();
    // The error said that the server could not be reached.
    if (isRetry && !this.#hasConnected && state?.error?.retryable) {
      this.host?.display.update({ status: "ready", error: undefined });
    }
    this.#hasConnected = true;
  }

  /** Resolves at the headers. What follows them waits, until the stored thread has been read. */
  #openStream(): Promise<Call> {
    return new Promise((resolve, reject) => {
      let refusal: { status: number; body: string } | undefined;
      let isOpen = false;
      const end = (
        failure: Failure = { code: "truncated", message: "The stream ended.", retryable: true },
      ): void => {
        call.close();
        const explained = this.core.explain(refusal ?? { failure });
        if (isOpen) this.#lose(explained);
        else reject(new MillraceError(explained));
      };
      const call = new Call(
        this.options,
        this.core,
        { url: this.#url(["stream"]), isStream: true },
        {
          head: ({ status, headers }) => {
            isOpen = status < 300 && !/html/.test(headers.get("content-type") ?? "");
            if (!isOpen) return void (refusal = { status, body: "" });
            this.core.input("block", null);
            this.core.input("head", status);
            this.core.input("opened", null);
            call.hold(this.isPaused);
            resolve(call);
          },
          bytes: (bytes) => {
            if (refusal) {
              if ((refusal.body += new TextDecoder().decode(bytes)).length > 2 ** 16) end();
              return;
            }
            // A stream that only greets and ends must not be asked again at full speed.
            if (Date.now() - openedAt > 1_000) this.#reconnector.attempts = 0;
            if (!this.turn) this.listen();
            this.core.read(bytes);
          },
          end,
        },
      );
      const openedAt = Date.now();
      this.stream = call;
    });
  }

  #lose(failure?: Failure): void {
    this.#hangUp();
    if (this.isClosed) return;
    const isHopeless = failure?.retryable === false;
    const isOverdue = failure?.code === "timeout" || this.#reconnector.attempts >= ATTEMPTS_PER_RUN;
    if (failure && (isHopeless || isOverdue)) this.core.input("fail", failure);
    if (isHopeless || !(this.host || this.isBusy)) return this.#show("closed");
    this.#show("reconnecting");
    this.#reconnector.schedule();
  }

  #hangUp(): void {
    this.stream?.close();
    this.#reconnector.cancel();
    this.stream = this.#connecting = undefined;
  }

  /** Brings the display up to what the server has stored. A route that it lacks is passed over. */
  async #sync(): Promise<void> {
    const { core, host } = this;
    const session = await this.#command<Session>([]).catch(orNothing);
    const threadId = session.threadId ?? this.#shownThread;
    const [messages, threads] = await Promise.all([
      threadId ? this.#messagesOf(threadId) : undefined,
      host && this.#command(["threads"]).catch(orNothing),
    ]);
    // The history would take the place of a message that is about to be sent.
    const isStarting = !this.turn && (!host || host.display.read().status === "submitted");
    if (threadId !== this.#shownThread && !this.turn && !isStarting) {
      this.#shownThread = threadId;
      this.clear();
    }
    core.input("event", { type: "__thread__", threadId });
    if (threads) this.showThreads(threads);
    core.input("event", { type: "mode_changed", modeId: session.modeId });
    core.input("event", { type: "model_changed", modelId: session.modelId || undefined });
    core.input("sync", {
      session,
      messages: isStarting || threadId !== this.#shownThread ? undefined : messages,
    });
    core.input("event", { type: "task_updated", tasks: session.tasks });
  }

  /** Oldest first. Newer servers send pages, beginning with the newest. */
  async #messagesOf(threadId: string): Promise<object[] | undefined> {
    type Page = { messages?: { createdAt?: string }[]; hasMore?: boolean };
    const url = this.#url(["threads", threadId, "messages"]);
    let reply = await this.commands.send<Page>({ url }).catch(orNothing);
    if (!reply.messages) return undefined;
    const messages = listOf(reply.messages);
    for (let page = 1; reply.hasMore && page < MAX_PAGES; page++) {
      reply = await this.commands.send<Page>({
        url: `${url}${url.includes("?") ? "&" : "?"}page=${page}`,
      });
      messages.push(...listOf(reply.messages));
    }
    const timeOf = ({ createdAt = "" }): number => Date.parse(createdAt) || 0;
    return timeOf(messages[0] ?? {}) > timeOf(messages.at(-1) ?? {})
      ? messages.reverse()
      : messages;
  }

  async #loadModes(): Promise<void> {
    const request = { url: below(this.options.url, "modes") };
    const reply = await this.commands.send<Partial<ChatState>>(request).catch(orNothing);
    const modes = listOf(reply.modes).map(({ id, description }) => ({
      id,
      ...(description && { description }),
    }));
    this.host?.display.update({ modes });
  }

  #changeThreads(change: () => Promise<void>): Promise<void> {
    return this.#afterThreadWork(async () => {
      await this.#connect();
      await change();
      if (!this.turn) await this.#sync();
    });
  }

  #reloadIfStale(): void {
    this.#afterThreadWork(async () => {
      const isMoved = this.host?.display.read().threadId !== this.#shownThread;
      if (!this.host || this.turn || !this.stream || !(this.#isStale || isMoved)) return;
      this.#isStale = false;
      await this.#connecting;
      await this.#sync();
    }).catch(() => (this.#isStale = true));
  }

  #afterThreadWork(work: () => Promise<void>): Promise<void> {
    const done = this.#threadWork.then(work);
    this.#threadWork = done.catch(() => {});
    return done;
  }

  #post(route: string, body: object, headers?: HeadersInit): Promise<unknown> {
    const sent = this.#posting.then(() =>
      this.commands.send({ url: this.#url([route]), body, headers }),
    );
    this.#posting = sent.catch(() => {});
    return sent;
  }

  #command<Reply = object>(path: string[], body?: object, method?: string): Promise<Reply> {
    return this.commands.send({
      url: this.#url(path),
      body,
      method,
      headers: this.turn?.request.headers,
    });
  }

  #url(path: string[]): string {
    const { url, resourceId = "" } = this.options;
    return below(url, "sessions", this.#sessionId ?? resourceId, ...path);
  }

  #show(connection: ChatState["connection"]): void {
    this.host?.display.update({ connection });
  }
}

function orNothing(error: unknown): Partial<Record<string, never>> {
  if (error instanceof MillraceError && /^(not_found|forbidden|invalid_response)$/.test(error.code))
    return {};
  throw error;
}
