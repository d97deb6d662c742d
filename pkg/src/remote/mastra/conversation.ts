// What Mastra's two HTTP styles share: a reader that outlasts runs, and the turn that it feeds.

import type { Failure, Usage } from "../../../generated/types.js";
import type { ModelSettings } from "../../agent/options.js";
import { callSafely, fatal, toFailure } from "../../error.js";
import { resolve } from "../../http/credentials.js";
import {
  isToolPart,
  type Message,
  notesOf,
  textOf,
  toolNotesOf,
  type ToolPart,
  withNotes,
} from "../../message.js";
import { callStateOf, hasUnsentAnswer } from "../../run/call-state.js";
import type { Display } from "../../run/display.js";
import { grantsIn } from "../../run/grants.js";
import { applyReplies, pendingOf } from "../../run/pending.js";
import type { LinkHost } from "../../run/port.js";
import type { Thread } from "../../run/state.js";
import type { Turn } from "../../run/turn.js";
import type { AgentEvent, BareEvent } from "../../run/types.js";
import { approvedIn, markStarted } from "../approvals.js";
import type { Call } from "../call.js";
import { beginningOf, Core, type CoreHost, type Effect, type RemoteInstance } from "../core.js";
import { showHistory } from "../history.js";
import type { ConnectOptions } from "../options.js";
import { replaceMessage } from "../posted-run.js";
import { promptOf } from "../turns.js";
import { Commands, listOf } from "./commands.js";

/** How long a new message waits for the run before it to wind up. */
const WIND_UP_MS = 3_000;

/** What a person decided about a call. */
export type Answer = { toolCallId: string } & (
  { approved: boolean; always: boolean } | { resumeData: unknown; runId?: string }
);

export abstract class Conversation implements CoreHost {
  isClosed = false;
  protected readonly core: Core;
  protected readonly commands: Commands;
  protected stream: Call | undefined;
  protected turn: Turn | undefined;
  /** The server waits for a person. */
  protected isPaused = false;
  /** A turn is being driven, though it may not have begun. */
  protected isBusy = false;
  #display: Display | undefined;
  #seq = 0;

  constructor(
    protected readonly options: ConnectOptions,
    instance: RemoteInstance,
    protected readonly host: LinkHost | undefined,
  ) {
    this.core = new Core(instance, options, this);
    this.commands = new Commands(options, this.core);
    this.#display = host?.display;
    this.listen();
  }

  /** Shows what the server has, for a chat. */
  abstract load(): Promise<void>;
  abstract choose(choice: { mode?: string; model?: string | ModelSettings }): Promise<void>;
  abstract sendAside(route: "follow-up" | "steer", message: Message): Promise<void>;
  /** Without an id, to a new one. */
  abstract switchThread(id?: string): Promise<void>;
  abstract renameThread(id: string, title: string): Promise<void>;
  abstract deleteThread(id: string): Promise<void>;

  protected abstract send(turn: Turn, prompt: Message, body: object): Promise<void>;
  protected abstract answer(turn: Turn, answers: Answer[]): Promise<void>;
  protected abstract rejoin(turn: Turn): Promise<void>;
  /** Stops the server's run, and ends ours. */
  protected abstract abort(): void;
  /** Ends our run, leaving the server's to go on if it can. */
  protected abstract detach(): void;
  protected abstract afterRun(): void;

  async drive(turn: Turn): Promise<void> {
    if (this.isBusy && !this.host) {
      throw fatal("unsupported", "A Mastra session has one run at a time.");
    }
    this.isBusy = true;
    void turn.done.then(() => (this.isBusy = false));
    try {
      const { resumed, request } = turn;
      const answers = resumed?.parts.filter(isToolPart).flatMap(answerOf) ?? [];
      if (pendingOf(resumed).length > 0) {
        this.begin(turn, { isWaiting: true });
      } else if (answers.length > 0) {
        await this.answer(turn, answers);
      } else if (resumed || request.rejoin) {
        await this.rejoin(turn);
      } else {
        const body = { ...(await resolve("body", this.options.body)), ...request.body };
        await this.send(turn, promptOf(turn), body);
      }
    } catch (error) {
      if (this.turn === turn) this.core.input("fail", toFailure(error, "network"));
      else turn.end("error", toFailure(error, "network"));
    }
    // A turn that never began must not leave frames waiting.
    if (!this.turn) this.core.input("proceed", null);
  }

  /** Stops a run that waits for a person. */
  async cancelPrompts(): Promise<void> {
    if (!this.host?.display.read().pending.length) return;
    const stop = async (turn: Turn): Promise<void> => {
      if (this.begin(turn, { isBlocked: true })) turn.abort();
    };
    await this.host.adopt(stop, "resume")?.done;
  }

  close(): void {
    this.turn?.detach();
    this.isClosed = true;
    this.stream?.close();
    this.commands.close();
    this.core.free();
  }

  display(): Display | undefined {
    return this.#display;
  }

  crash(failure: Failure): void {
    this.turn?.end("error", failure);
    this.turn = undefined;
    this.close();
  }

  carryOut(effect: Effect): void {
    const { host } = this;
    if (effect.effect === "emit") return this.#emit(effect.event);
    if (effect.effect === "disconnect") return this.stream?.close();
    if (!host) return;
    if (effect.effect === "history") {
      showHistory(host.display, effect.patches);
      this.setPaused(host.display.read().pending.length > 0);
    } else if (effect.effect === "loaded") {
      addUsage(host.display, effect.usage);
    } else if (effect.effect === "adopt") {
      const turn = host.adopt(async (turn) => void this.begin(turn), effect.trigger);
      // If it is stopped before it begins, the server's run is stopped all the same.
      void turn?.done.then(() => {
        if (turn.engine || this.turn) return;
        this.abort();
        this.core.input("proceed", null);
      });
    }
  }

  /** Returns whether the turn has begun: it may have been stopped first. */
  protected begin(turn: Turn, context: object = {}): boolean {
    if (this.isClosed) turn.abort();
    if (turn.result) return false;
    this.#display?.read();
    [this.turn, this.#display] = [turn, turn.display];
    turn.engine = {
      abort: () => this.abort(),
      detach: () => this.detach(),
      relisten: () => this.listen(),
      steer: (message) => this.sendAside("steer", message).then(() => true),
    };
    this.listen();
    this.setPaused(false);
    this.core.input("begin", { ...beginningOf(turn), ...context });
    return true;
  }

  protected beginSending(turn: Turn, prompt: Message): boolean {
    const text = prompt.parts.map((part) => textOf({ parts: [part] })).join("");
    return this.begin(turn, {
      isPosted: true,
      optimistic: { id: prompt.id, text, runId: turn.messageId },
    });
  }

  /** Posts each answer once. Frames wait for a gate's, which the server acknowledges at once. */
  protected async postAnswers(
    turn: Turn,
    answers: Answer[],
    post: (answer: Answer) => Promise<unknown>,
  ): Promise<void> {
    if (turn.result || !turn.resumed) return;
    const marked = approvedIn(turn.resumed);
    replaceMessage(turn, markStarted(turn.resumed));
    const isBlocked = answers.every((answer) => "approved" in answer);
    if (!this.begin(turn, { isPosted: true, isBlocked, marked })) return;
    for (const answer of answers) {
      await post(answer);
      if (isBlocked && this.turn === turn) this.core.input("answered", answer.toolCallId);
    }
    if (isBlocked && this.turn === turn) this.core.input("proceed", null);
  }

  protected setPaused(isPaused: boolean): void {
    this.isPaused = isPaused;
    this.stream?.hold(isPaused);
  }

  protected listen(): void {
    // Between runs a chat does not say when its listeners change.
    const level = this.turn?.listening ?? (this.host?.wantsRaw() ? "raw" : "events");
    this.core.input("listen", level);
  }

  protected showThreads(reply: {
    threads?: { id: string; title?: string; updatedAt?: string }[];
  }): void {
    if (!Array.isArray(reply.threads)) return;
    const threads = listOf(reply.threads).map(({ id, title, updatedAt }): Thread => {
      const time = Date.parse(updatedAt ?? "");
      return { id, ...(title && { title }), ...(time > 0 && { updatedAt: time }) };
    });
    this.core.input("threads", threads);
  }

  /** Clears what belonged to the thread that was on show. */
  protected clear(): void {
    this.core.input("sync", { session: {}, messages: [] });
    this.host?.display.update({
      messages: [],
      shell: {},
      subagents: {},
      status: "ready",
      error: undefined,
    });
    this.setPaused(false);
  }

  protected async windUp(ended: Promise<void> | undefined): Promise<void> {
    let timer: ReturnType<typeof setTimeout> | undefined;
    await Promise.race([
      ended,
      new Promise((resolve) => (timer = setTimeout(resolve, WIND_UP_MS))),
    ]);
    clearTimeout(timer);
  }

  #emit(event: BareEvent): void {
    const { turn } = this;
    if (!turn) {
      if (event.type !== "raw")
        callSafely(this.options.onEvent, { ...event, seq: this.#seq++ } as AgentEvent);
      return this.host?.emit(event);
    }
    if (event.type !== "run.done") return turn.emit(event);
    this.turn = undefined;
    this.setPaused(event.result.status === "paused");
    turn.emit(event);
    this.listen();
    this.#approveGranted();
    this.core.input("proceed", null);
    this.afterRun();
  }

  /** Only newer servers remember "always", and only for tools that have a category. */
  #approveGranted(): void {
    const { host } = this;
    if (!host || !this.isPaused) return;
    const { messages, pending, status } = host.display.read();
    const [call] = pending;
    if (
      status !== "ready" ||
      call?.kind !== "approval" ||
      !grantsIn(messages).includes(call.toolName)
    )
      return;
    host.display.update({
      messages: applyReplies(messages, [{ toolCallId: call.toolCallId, approved: true }]),
    });
    host.adopt((turn) => this.drive(turn), "resume");
  }
}

function answerOf(part: ToolPart): Answer[] {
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

/** Stored messages have no usage, so the last reply takes what the others do not account for. */
function addUsage(display: Display, total: Usage): void {
  const { messages, usage } = display.read();
  const reply = messages.filter(({ role }) => role === "assistant").at(-1);
  const own = { ...notesOf(reply).usage };
  const names = (Object.keys(total) as Exclude<keyof Usage, "estimated">[]).filter(
    (name) => (total[name] ?? 0) > (usage[name] ?? 0),
  );
  if (!reply || names.length === 0) return;
  for (const name of names) own[name] = (own[name] ?? 0) + (total[name] ?? 0) - (usage[name] ?? 0);
  display.update({
    messages: messages.map((shown) => (shown === reply ? withNotes(reply, { usage: own }) : shown)),
  });
}
