// Mastra's own routes: commands are posted, and one standing stream carries what they lead to.

import type { Failure, RemoteEffect } from "../../../../generated/types.js";
import { fatal, messageOf, toFailure } from "../../error.js";
import { withFileNotes } from "../../files/places.js";
import { type Message, textOf } from "../../message.js";
import type { ModelChoice } from "../../run/options.js";
import type { ChatState } from "../../run/state.js";
import type { ActiveRun } from "../../run/active-run.js";
import { sequence } from "../../sequence.js";
import { showAbility } from "../messages.js";
import { below, bodyOf, modelIdOf, selectionOf } from "../turns.js";
import { type Acknowledgement, listOf, orNothing } from "./commands.js";
import {
  type ActionOptions,
  type CallDecision,
  MastraConversation,
  filesOf,
} from "./conversation.js";
import { Reconnector } from "./reconnector.js";

/** After about a minute of them, a run that waits for the stream fails. */
const ATTEMPTS_PER_RUN = 8;
const MAX_PAGES = 250;
/** The server's reasons for refusing an approval that another client has answered. */
const DECIDED_ELSEWHERE = ["not_pending", "stale_tool_call"];
const ENDED: Failure = { code: "truncated", message: "The stream ended.", retryable: true };

interface Session {
  sessionId?: string;
  threadId?: string;
  running?: boolean;
}

/** `retrying` is `reconnecting`, for a stream that has never been open. */
type StreamPhase = ChatState["connection"] | "retrying";

export class SessionStyle extends MastraConversation {
  readonly #reconnector = new Reconnector(() => void this.#connect().catch(() => {}));
  #streamPhase: StreamPhase = "idle";
  /** The attempt in progress, or the one that opened the stream. */
  #connecting: Promise<void> | undefined;
  /** Only servers from 1.82 on give one. */
  #sessionId: string | undefined;
  /** The thread whose messages are on show. */
  #shownThread: string | undefined;
  /** The server has stored messages that the stream did not carry. */
  #isStale = false;
  /** Tasks that change threads run one at a time. */
  readonly #afterThreadWork = sequence();
  /** The server must get messages and stops in order. */
  readonly #afterPosts = sequence();

  load(): Promise<void> {
    return this.#connect();
  }

  async choose({ mode, model }: { mode?: string; model?: ModelChoice }): Promise<void> {
    const modelId = modelIdOf(model);
    await this.#connect();
    if (mode) await this.command(["mode"], { modeId: mode }).then(() => this.tell({ mode }));
    if (modelId)
      await this.command(["model"], { modelId }).then(() => this.tell({ model: modelId }));
  }

  async sendAside(
    route: "follow-up" | "steer",
    written: Message,
    request?: ActionOptions,
  ): Promise<void> {
    const message = withFileNotes(written);
    const files = filesOf(message, "data");
    if (files.files && !this.#sessionId) {
      throw fatal("unsupported", "Mastra servers before 1.82 take no files during a run.");
    }
    if (route === "follow-up") this.tell({ followUp: message });
    await this.#afterPosts(async () => {
      const body = { ...(await bodyOf(this.options, request)), message: textOf(message), ...files };
      return this.commands.send({ url: this.url([route]), body, headers: request?.headers });
    });
  }

  switchThread(threadId?: string): Promise<void> {
    return this.#changeThreads(async () => {
      this.activeRun?.detach();
      await this.command([threadId === undefined ? "threads" : "thread"], { threadId });
    });
  }

  renameThread(id: string, title: string): Promise<void> {
    return this.#changeThreads(async () => {
      // The server switches to a thread in order to rename it, which stops any run.
      const current = this.#shownThread ?? id;
      if (current !== id && this.phase.name !== "idle") {
        throw fatal("unsupported", "Mastra cannot rename another thread during a run.");
      }
      await this.command(["threads", id], { title }, "PUT");
      if (current !== id) await this.command(["thread"], { threadId: current });
      this.tell({ renamed: { id, title } });
    });
  }

  deleteThread(id: string): Promise<void> {
    return this.#changeThreads(async () => {
      const isCurrent = id === this.#shownThread;
      if (isCurrent) this.activeRun?.abort();
      await this.command(["threads", id], undefined, "DELETE");
      if (isCurrent) await this.command(["threads"], {});
      this.tell({ deleted: id });
    });
  }

  override close(): void {
    super.close();
    this.#closeStream("closed");
  }

  override carryOut(effect: RemoteEffect): void {
    switch (effect.effect) {
      case "stopping":
        return this.expectEnding();
      case "stopped":
        return this.ending?.resolve();
      case "disconnect":
        return this.#lose();
      case "reload":
      case "threadChanged":
        this.#isStale ||= effect.effect === "reload";
        return this.#reloadIfStale();
      default:
        super.carryOut(effect);
    }
  }

  protected url(path: string[]): string {
    const { url, resourceId = "" } = this.options;
    return below(url, "sessions", this.#sessionId ?? resourceId, ...path);
  }

  protected async send(activeRun: ActiveRun, prompt: Message, fields: object): Promise<void> {
    await this.choose(selectionOf(activeRun));
    await this.#afterThreadWork(async () => {});
    if (this.phase.name === "paused") this.abort();
    // A message that arrives while the last run winds up is lost.
    await this.windUp();
    if (!this.begin(activeRun, { isPosted: true, prompt })) return;
    const body = { ...fields, message: textOf(prompt), ...filesOf(prompt, "data") };
    const request = { url: this.url(["messages"]), body, headers: activeRun.request.headers };
    await this.#afterPosts(() => this.commands.send(request));
  }

  protected async answer(
    activeRun: ActiveRun,
    answers: CallDecision[],
    fields: object,
  ): Promise<void> {
    await this.#connect();
    let isOverruled = false;
    await this.postAnswers(activeRun, answers, async (answer) => {
      if ("resumeData" in answer)
        return this.command(["tool-suspension"], { ...fields, ...answer });
      const { always, ...decision } = answer;
      const body = { ...fields, ...decision, ...(always && { alwaysAllowCategory: true }) };
      const request = {
        url: this.url(["tool-approval"]),
        body,
        headers: activeRun.request.headers,
      };
      const reply = await this.commands.send<Acknowledgement>(request, DECIDED_ELSEWHERE);
      isOverruled ||= reply.ok === false;
      return reply;
    });
    // The run may be over, and then the stream has nothing more to say.
    if (!isOverruled || (await this.command<Session>([])).running) return;
    if (this.activeRun === activeRun) await this.#sync();
  }

  protected async rejoin(activeRun: ActiveRun): Promise<boolean> {
    await this.#connect();
    const { running = false } = await this.command<Session>([]);
    if (running && this.begin(activeRun, { isBlocked: true })) {
      await this.#sync();
      this.core.input("proceed");
    }
    return running;
  }

  protected abort(): void {
    // Before the run ends, since a listener may send the next message at once.
    this.#afterPosts(() => this.command(["abort"], {})).catch((error: unknown) => {
      this.core.input({ notice: `The run may not have stopped: ${messageOf(error)}` });
    });
    this.detach();
  }

  protected detach(): void {
    this.setPaused(false);
    this.tell("leave");
  }

  protected afterRun(): void {
    if (this.host) return this.#reloadIfStale();
    if (this.phase.name === "paused") return;
    // Outside a chat nobody reads the stream, and it would keep a process alive.
    void this.windUp().then(() => {
      if (this.activeRun || this.isBusy) return;
      this.#closeStream("idle");
      this.core.input("discard");
      this.core.input("proceed");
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
    const { options, core, commands, host } = this;
    this.#reconnector.cancel();
    if (/^(idle|closed)$/.test(this.#streamPhase)) this.#enter("connecting");
    const unreachable = this.#streamPhase === "retrying" ? this.state?.error : undefined;
    // Asked for each time, since a server that has restarted no longer knows the session.
    const body = { resourceId: options.resourceId };
    const created = await commands.send<Session>({ url: below(options.url, "sessions"), body });
    this.#sessionId = created.sessionId;
    if (host) showAbility(host.display, "filesWhileBusy", !!created.sessionId);
    this.#shownThread ??= created.threadId;
    this.#showThreadId(created.threadId);

    const openedAt = Date.now();
    const stream = await commands.open(
      { url: this.url(["stream"]) },
      {
        head: ({ status }) => {
          // What follows the headers waits, until the stored thread has been read.
          core.input("block");
          core.input({ response: status });
          this.tell("streamOpened");
        },
        bytes: (bytes) => {
          // A stream that only greets and ends must not be asked again at full speed.
          if (Date.now() - openedAt > 1_000) this.#reconnector.attempts = 0;
          if (!this.activeRun) this.listen();
          core.read(bytes);
        },
        end: (failure = ENDED) => this.#lose(core.clean(failure)),
      },
    );
    this.stream = stream;
    if (this.isClosed) return stream.close();
    stream.hold(this.phase.name === "paused");
    if (host || this.activeRun) await this.#sync();
    if (host && !this.state?.modes.length) {
      const listed = await commands
        .send<{ modes?: unknown }>({ url: below(options.url, "modes") })
        .catch(orNothing);
      this.tell({ modes: listed.modes ?? [] });
    }
    core.input("proceed");
    if (this.stream !== stream) return;
    this.#enter("open");
    if (unreachable?.retryable && unreachable === this.state?.error)
      this.show({ status: "ready", error: undefined });
  }

  #lose(failure?: Failure): void {
    const isHopeless = failure?.retryable === false || this.isClosed;
    const isOverdue = failure?.code === "timeout" || this.#reconnector.attempts >= ATTEMPTS_PER_RUN;
    const wasOpen = /^(open|reconnecting)$/.test(this.#streamPhase);
    this.#closeStream(isHopeless ? "closed" : wasOpen ? "reconnecting" : "retrying");
    if (failure && (isHopeless || isOverdue)) {
      if (this.activeRun) this.core.input({ fail: failure });
      else if (isHopeless && wasOpen) this.show({ status: "error", error: failure });
    }
    if (!isHopeless && (this.host || this.isBusy)) this.#reconnector.schedule();
  }

  #closeStream(phase: StreamPhase): void {
    this.stream?.close();
    this.#reconnector.cancel();
    this.stream = this.#connecting = undefined;
    this.#enter(phase);
  }

  #enter(phase: StreamPhase): void {
    this.#streamPhase = phase;
    this.show({ connection: phase === "retrying" ? "reconnecting" : phase });
  }

  /** Brings the display up to what the server has stored. */
  async #sync(): Promise<void> {
    const { host } = this;
    const session: Session = await this.command<Session>([]).catch(orNothing);
    const threadId = session.threadId ?? this.#shownThread;
    const [messages, stored] = await Promise.all([
      threadId ? this.#messagesOf(threadId) : undefined,
      // The goal is a detail, and a server whose agent has none may fail to give it.
      host && this.command<{ goal?: unknown }>(["goal"]).catch(() => undefined),
      host && this.listThreads(),
    ]);
    // The history would take the place of a message that is about to be sent.
    const isStarting = !this.activeRun && (!host || this.state?.status === "submitted");
    if (threadId !== this.#shownThread && !this.activeRun && !isStarting) {
      this.#shownThread = threadId;
      this.clear();
    }
    this.#showThreadId(threadId);
    const isShown = !isStarting && threadId === this.#shownThread;
    this.tell({ sync: { session, messages: isShown ? messages : undefined } });
    if (stored?.goal) this.tell({ goal: stored.goal });
    this.nameThread();
  }

  #showThreadId(id: unknown): void {
    if (typeof id === "string") this.tell({ thread: id });
  }

  /** Oldest first. Newer servers send pages, beginning with the newest. */
  async #messagesOf(threadId: string): Promise<object[] | undefined> {
    type Page = { messages?: { createdAt?: string }[]; hasMore?: boolean };
    const url = this.url(["threads", threadId, "messages"]);
    let reply = await this.commands.send<Page>({ url }).catch((error: Failure): Page => {
      // A thread that is kept from this user must not pass for an empty one.
      if (error.code === "forbidden") throw error;
      return orNothing(error);
    });
    if (!reply.messages) return undefined;
    const messages = listOf(reply.messages);
    for (let page = 1; reply.hasMore && page < MAX_PAGES; page++) {
      reply = await this.commands.send({
        url: `${url}${url.includes("?") ? "&" : "?"}page=${page}`,
      });
      messages.push(...listOf(reply.messages));
    }
    const timeOf = ({ createdAt = "" } = {}): number => Date.parse(createdAt) || 0;
    return timeOf(messages[0]) > timeOf(messages.at(-1)) ? messages.reverse() : messages;
  }

  #changeThreads(change: () => Promise<void>): Promise<void> {
    return this.#afterThreadWork(async () => {
      await this.#connect();
      await change();
      if (!this.activeRun) await this.#sync();
    });
  }

  #reloadIfStale(): void {
    this.#afterThreadWork(async () => {
      const isMoved = this.state?.threadId !== this.#shownThread;
      if (!this.host || this.activeRun || !this.stream || !(this.#isStale || isMoved)) return;
      this.#isStale = false;
      await this.#connecting;
      await this.#sync();
    }).catch(() => (this.#isStale = true));
  }
}
