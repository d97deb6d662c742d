// What Mastra's two HTTP styles share: a reader that outlasts runs, and the turn that it feeds.

import type { Failure, MastraInput, RemoteEffect, RunSetup } from "../../../../generated/types.js";
import { callSafely, fatal, toFailure } from "../../error.js";
import { isToolPart, type Message, textOf, toolNotesOf, type ToolPart } from "../../message.js";
import { callStateOf, hasUnsentAnswer } from "../../run/call-state.js";
import type { ModelChoice } from "../../run/options.js";
import { pendingOf } from "../../run/pending.js";
import type { ChatState, Thread } from "../../run/state.js";
import type { DriverHost } from "../../run/host.js";
import type { ActiveRun, RunRequest } from "../../run/active-run.js";
import type { AgentEvent, BareEvent } from "../../run/types.js";
import { type CoreHost, RemoteCore, type RemoteInstance } from "../core.js";
import { showHistory } from "../history.js";
import { markStarted } from "../messages.js";
import type { ConnectOptions } from "../options.js";
import type { BackendRequest } from "../request.js";
import { promptOf } from "../prompt.js";
import { bodyOf, hasNothingToJoin } from "../turns.js";
import { type Acknowledgement, Commands, listOf } from "./commands.js";

/** How long a new message waits for the run before it to wind up. */
const WIND_UP_MS = 3_000;
const MAX_TITLE_LENGTH = 60;

/** What was given to one of the chat's actions. */
export type ActionOptions = Pick<RunRequest, "body" | "headers">;

/** What a person decided about a call. */
export type CallDecision = { toolCallId: string } & (
  { approved: boolean; always: boolean } | { resumeData: unknown; runId?: string }
);

/** `paused`: the server waits for a person. */
type Phase = { name: "idle" | "paused" | "closed" } | { name: "running"; activeRun: ActiveRun };

export abstract class MastraConversation implements CoreHost {
  protected readonly core: RemoteCore;
  protected readonly commands: Commands;
  protected phase: Phase = { name: "idle" };
  protected stream: BackendRequest | undefined;
  /** Resolves when the server has sent the last of the run before. */
  protected ending: { promise: Promise<void>; resolve(): void } | undefined;
  /** The latest turn, which may not have begun, or may be over. */
  #latest: ActiveRun | undefined;
  #display: ActiveRun["display"] | undefined;
  #seq = 0;

  constructor(
    protected readonly options: ConnectOptions,
    instance: RemoteInstance,
    protected readonly host: DriverHost | undefined,
  ) {
    this.core = new RemoteCore(instance, options, this);
    this.commands = new Commands(options, this.core);
    this.#display = host?.display;
    this.listen();
  }

  /** Shows what the server has, for a chat. */
  abstract load(): Promise<void>;
  abstract choose(choice: { mode?: string; model?: ModelChoice }): Promise<void>;
  abstract sendAside(
    route: "follow-up" | "steer",
    message: Message,
    request?: ActionOptions,
  ): Promise<void>;
  /** Without an id, to a new one. */
  abstract switchThread(id?: string): Promise<void>;
  abstract renameThread(id: string, title: string): Promise<void>;
  abstract deleteThread(id: string): Promise<void>;

  protected abstract url(path: string[]): string;
  protected abstract send(activeRun: ActiveRun, prompt: Message, body: object): Promise<void>;
  protected abstract answer(
    activeRun: ActiveRun,
    answers: CallDecision[],
    body: object,
  ): Promise<void>;
  /** Returns whether the server has a run to join. */
  protected abstract rejoin(activeRun: ActiveRun): Promise<boolean>;
  /** Stops the server's run, and ends ours. */
  protected abstract abort(): void;
  /** Ends our run, leaving the server's to go on if it can. */
  protected abstract detach(): void;
  protected abstract afterRun(): void;

  get isClosed(): boolean {
    return this.phase.name === "closed";
  }

  /** The turn that the stream feeds. */
  protected get activeRun(): ActiveRun | undefined {
    return this.phase.name === "running" ? this.phase.activeRun : undefined;
  }

  protected get isBusy(): boolean {
    return !!this.#latest && !this.#latest.result;
  }

  /** The chat's state. Outside a chat there is none. */
  protected get state(): ChatState | undefined {
    return this.host?.display.read();
  }

  async drive(activeRun: ActiveRun): Promise<void> {
    if (this.isBusy && !this.host) {
      throw fatal("unsupported", "A Mastra session has one run at a time.");
    }
    this.#latest = activeRun;
    try {
      const { resumed, request } = activeRun;
      const answers = resumed?.parts.filter(isToolPart).flatMap(answerOf) ?? [];
      if (pendingOf(resumed).length > 0) {
        this.begin(activeRun, { isWaiting: true });
      } else if (answers.length > 0) {
        await this.answer(activeRun, answers, await bodyOf(this.options, request));
      } else if (!resumed && !request.rejoin) {
        await this.send(activeRun, promptOf(activeRun), await bodyOf(this.options, request));
      } else if (!(await this.rejoin(activeRun))) {
        const isUnanswered = !resumed && request.postsIfGone && !hasNothingToJoin(activeRun);
        if (isUnanswered)
          await this.send(activeRun, promptOf(activeRun), await bodyOf(this.options, request));
        else if (request.rejoin) activeRun.skip();
        else throw fatal("unsupported", "Mastra cannot go on with a run that has ended.");
      }
    } catch (error) {
      if (this.activeRun === activeRun) this.core.input({ fail: toFailure(error, "network") });
      else activeRun.end("error", toFailure(error, "network"));
    }
    // A turn that never began must not leave frames waiting.
    if (!this.activeRun) this.core.input("proceed");
  }

  /** Stops a run that waits for a person. */
  async cancelPrompts(): Promise<void> {
    if (!this.state?.pending.length) return;
    const stop = async (activeRun: ActiveRun): Promise<void> => {
      if (this.begin(activeRun, { isBlocked: true })) activeRun.abort();
    };
    await this.host?.adopt(stop, "resume")?.done;
  }

  close(): void {
    this.activeRun?.detach();
    this.phase = { name: "closed" };
    this.stream?.close();
    this.commands.close();
    this.core.free();
  }

  display(): ActiveRun["display"] | undefined {
    return this.#display;
  }

  crash(failure: Failure): void {
    this.activeRun?.end("error", failure);
    this.phase = { name: "closed" };
    this.close();
  }

  requestListener(): ActiveRun["requestListener"] {
    return this.activeRun?.requestListener ?? this.host?.requestListener();
  }

  carryOut(effect: RemoteEffect): void {
    const { host } = this;
    if (effect.effect === "emit") return this.#emit(effect.event as BareEvent);
    if (effect.effect === "history" && host) {
      showHistory(host.display, effect);
      if (effect.error) this.show({ status: "error", error: effect.error });
      this.setPaused(!!this.state?.pending.length);
    } else if (effect.effect === "adopt") {
      const trigger = effect.isResumed ? "resume" : "send";
      const activeRun = host?.adopt(async (activeRun) => void this.begin(activeRun), trigger);
      // If it is stopped before it begins, the server's run is stopped all the same.
      void activeRun?.done.then(() => {
        if (activeRun.control || this.activeRun) return;
        this.abort();
        this.core.input("proceed");
      });
    }
  }

  protected tell(mastra: MastraInput): void {
    this.core.input({ mastra });
  }

  protected show(fields: Partial<ChatState>): void {
    this.host?.display.update(fields);
  }

  protected command<Body = object>(path: string[], body?: object, method?: string): Promise<Body> {
    const { headers } = this.activeRun?.request ?? {};
    return this.commands.send({ url: this.url(path), body, method, headers });
  }

  /** Returns whether the turn has begun: it may have been stopped first. */
  protected begin(activeRun: ActiveRun, setup?: Partial<RunSetup>): boolean {
    if (this.isClosed) activeRun.abort();
    if (activeRun.result) return false;
    this.#display?.read();
    this.setPaused(false);
    this.phase = { name: "running", activeRun };
    this.#display = activeRun.display;
    activeRun.control = {
      abort: () => this.abort(),
      detach: () => this.detach(),
      relisten: () => this.listen(),
      steer: (message) => this.sendAside("steer", message, activeRun.request).then(() => true),
    };
    this.listen();
    this.core.begin(activeRun, setup);
    return true;
  }

  /** Posts each answer once. Frames wait for an approval's, which the server acknowledges at once. */
  protected async postAnswers(
    activeRun: ActiveRun,
    answers: CallDecision[],
    post: (answer: CallDecision) => Promise<Acknowledgement>,
  ): Promise<void> {
    if (activeRun.result) return;
    const isBlocked = answers.every((answer) => "approved" in answer);
    if (!this.begin(activeRun, { isPosted: true, isBlocked, marked: markStarted(activeRun) }))
      return;
    for (const answer of answers) {
      const { ok } = await post(answer);
      const id = answer.toolCallId;
      if (isBlocked && this.activeRun === activeRun)
        this.tell(ok === false ? { overruled: id } : { answered: id });
    }
    if (isBlocked && this.activeRun === activeRun) this.core.input("proceed");
  }

  /** Between runs only. A stream does not time out while the server waits for a person. */
  protected setPaused(isPaused: boolean): void {
    if (this.activeRun || this.isClosed) return;
    this.phase = { name: isPaused ? "paused" : "idle" };
    this.stream?.hold(isPaused);
  }

  protected listen(): void {
    // Between runs a chat does not say when its listeners change.
    const listen = this.activeRun?.listening ?? (this.host?.wantsRaw() ? "raw" : "events");
    this.core.input({ listen });
  }

  /** A server without the thread routes can still be talked to. */
  protected async listThreads(): Promise<void> {
    type Listed = { threads?: { id: string; title?: string; updatedAt?: string }[] };
    const listed = await this.command<Listed>(["threads"]).catch((): Listed => ({}));
    const threads = listOf(listed.threads).map(({ id, title, updatedAt }): Thread => {
      const time = Date.parse(updatedAt ?? "");
      return { id, ...(title && { title }), ...(time > 0 && { updatedAt: time }) };
    });
    if (Array.isArray(listed.threads)) this.tell({ threads });
  }

  /** Until the server names the open thread, its first message does. That is not posted. */
  protected nameThread(): void {
    const id = this.#untitledId();
    const title = this.#firstWords();
    if (id && title) this.tell({ provisionalTitle: { id, title } });
  }

  /** Clears what belonged to the thread that was on show. */
  protected clear(): void {
    this.tell({ sync: { session: {}, messages: [] } });
    this.show({ messages: [], shell: {}, subagents: {}, status: "ready", error: undefined });
    this.setPaused(false);
  }

  protected expectEnding(): void {
    let resolve!: () => void;
    this.ending = { promise: new Promise((done) => (resolve = done)), resolve };
  }

  protected async windUp(): Promise<void> {
    const { ending } = this;
    const timer = ending && setTimeout(ending.resolve, WIND_UP_MS);
    await ending?.promise;
    clearTimeout(timer);
  }

  #emit(event: BareEvent): void {
    const { activeRun } = this;
    if (!activeRun) {
      if (event.type !== "raw")
        callSafely(this.options.onEvent, { ...event, seq: this.#seq++ } as AgentEvent);
      return this.host?.emit(event);
    }
    if (event.type !== "run.done") return activeRun.emit(event);
    this.phase = { name: "idle" };
    this.setPaused(event.result.status === "paused");
    activeRun.emit(event);
    this.listen();
    this.core.input("proceed");
    this.afterRun();
    // Older servers name a thread after its first run, and have no event for that.
    if (this.#untitledId() && event.result.status !== "paused")
      void this.listThreads().then(() => this.nameThread());
  }

  /** The open thread's id, unless the server has given it a title. */
  #untitledId(): string | undefined {
    const { threadId, threads } = this.state ?? {};
    const { title } = threads?.find(({ id }) => id === threadId) ?? {};
    return !title || title === this.#firstWords() ? threadId : undefined;
  }

  #firstWords(): string {
    const first = this.state?.messages.find(({ role }) => role === "user");
    const words = first ? textOf(first).trim().replace(/\s+/g, " ") : "";
    return [...words.slice(0, 2 * MAX_TITLE_LENGTH)].slice(0, MAX_TITLE_LENGTH).join("");
  }
}

/** `field` is the route's name for a file's URL. */
export function filesOf({ parts }: Message, field: string): { files?: object[] } {
  const files = parts.filter((part) => part.type === "file");
  if (files.length === 0) return {};
  return {
    files: files.map(({ url, mediaType, filename }) => ({ [field]: url, mediaType, filename })),
  };
}

function answerOf(part: ToolPart): CallDecision[] {
  const { toolCallId, approval } = part;
  const { always = false, suspension } = toolNotesOf(part);
  const runId = suspension?.id;
  const state = callStateOf(part);
  if (state === "answered")
    return [{ toolCallId, runId, resumeData: part.errorText ?? part.output }];
  if (!hasUnsentAnswer(state)) return [];
  const approved = !!approval?.approved;
  if (!suspension) return [{ toolCallId, approved, always }];
  const resumeData = { action: approved ? "approved" : "rejected", feedback: approval?.reason };
  return [{ toolCallId, runId, resumeData }];
}
