import type { Failure, Listening, Outcome, Unwatched, Usage } from "../../../generated/types.js";
import { callSafely, toFailure } from "../error.js";
import type { RunFiles } from "../files/run-files.js";
import type { Author, Message, Notice } from "../message.js";
import { randomId } from "../random.js";
import type { Result } from "../result.js";
import { importLazily } from "../wasm/lazy.js";
import type { StateChannel } from "./display.js";
import { historySome } from "./fold.js";
import type { Draft } from "./input.js";
import type { ModelChoice } from "./options.js";
import type { Pace } from "./pace.js";
import { abandon } from "./pending.js";
import type { CallIds, OwnTask, TaskKeeper } from "./task.js";
import {
  type AgentEvent,
  type BareEvent,
  isWanted,
  type Listener,
  type Reply,
  type RequestListener,
  type RunOptions,
} from "./types.js";
import type { Ledger } from "./usage.js";

const loadRunFiles = /* @__PURE__ */ importLazily(
  () => import("../files/run-files.js"),
  "RunFiles",
);

const hasFile = historySome(({ parts }) => parts.some(({ type }) => type === "file"));

/** Carries out a run: sets `activeRun.control`, and emits its events up to `run.done`. */
export type Drive = (activeRun: ActiveRun) => Promise<void>;

export interface Driver {
  drive: Drive;
  /** The agent's own listener. */
  onEvent?: Listener;
}

export interface RunRequest extends Omit<RunOptions, "messages"> {
  /** The display already holds the user's message, or the answers to what was pending. */
  trigger: "send" | "regenerate" | "resume";
  surface: "stream" | "send" | "chat" | "handler";
  /** The user's message, if its attachments are still being read. */
  draft?: Draft;
  replies?: readonly Reply[];
  /** The assistant message that `regenerate` replaces. */
  replacedId?: string;
  /** Set by `resumeStream`: join a reply that a backend may still be writing. */
  rejoin?: boolean;
  /** For a Retry button: if there is no reply to join, post the turn again. */
  postsIfGone?: boolean;
  /** Set by `resumeStream`: the last reply keeps its text, and the model goes on from it. */
  continue?: boolean;
  streamModelCalls?: boolean;
  /** Whether shown deltas can be taken back, which is the default of `retry.midStream`. */
  canReset?: boolean;
  /** As given to one of the chat's actions. */
  headers?: HeadersInit;
  body?: object;
  metadata?: unknown;
  /** Replaces `includeRaw` and `onEvent` as the measure of who is listening. */
  listening?(): Listening;
  /** Whether a chat's listeners want request events now. */
  wantsRequests?(): boolean;
  /** The run that this one works for, and which reports its requests. */
  parent?: ActiveRun;
  /** Hears of its requests in the place of `parent`. */
  onRequest?: RequestListener;
  /** The mode and model as they are now. Read before each step. */
  selection?(): { mode?: string; model?: ModelChoice };
  /** The thread's goal as it is now. */
  goal?(): { id: string; objective: string } | undefined;
  /** Saves the messages. Resolves to whether that worked, or is `true` if nothing keeps them. */
  checkpoint?(): Promise<boolean> | true;
  /**
   * Set where the thread can keep tasks. Unless the run `isBeginning` one, it gives nothing for a
   * thread that has had none.
   */
  tasks?(isBeginning: boolean): Promise<TaskKeeper> | undefined;
  /** Set for the run that carries a task out. */
  ownTask?: OwnTask;
  /** A promise while the events' reader is behind, and the model should wait. */
  backPressure?(): Promise<void> | undefined;
  /** A promise while the model's reply should pile up, to be read in one go. */
  gather?(): Promise<void> | undefined;
  /** Another page asked for this run, and runs the tools that a page runs. */
  isObserved?: boolean;
  /** A handler kept the history itself, so input guardrails need see only what is new. */
  isHistoryChecked?: boolean;
  /** Awaited between pieces of work on a long history, so that other tasks go on. */
  pace?: Pace;
  /** Set by a handler, whose display has no thread. */
  threadId?: string;
  /** Caps the models' own setting, in this run and those that work for it. */
  maxOutputTokens?: number;
  /** Set for a run that works for another, or outside the conversation. */
  purpose?: "subagent" | "summary" | "title" | "goal";
  /** A handler's, which hears of each request. */
  ledger?: Ledger;
  /** What the run has finished, and used, under other processes. */
  earlierSteps?: number;
  earlierUsage?: Usage;
  /** The resumed reply was cut off in the same work, so its steps and cost count as this run's. */
  countsResumed?: boolean;
  /** Set if nobody is there to press Retry. Read before each request. */
  unwatched?(): Unwatched | undefined;
  /** The `maxCost` that the run began with, under another process. */
  firstMaxCost?: number;
  /** The output guardrails of the agent that this run works for. */
  outputRules?: OutputRules;
  /** Tools that a handler's client has declared, and runs itself. */
  pageTools?: ReadonlyMap<string, unknown>;
  /** Set for a sub-agent's run, and by a handler. */
  lineage?: Lineage;
}

export interface OutputRules {
  /** Each is a `Guardrail`, whose type belongs to a later layer. */
  guardrails: readonly object[];
  hold: boolean;
}

/** What a lead and its sub-agents share. */
export interface Lineage extends CallIds {
  depth: number;
  /** The run at the top only carries out a task's call, and asks no model. */
  isTask?: boolean;
  /** Set within a task, for its sub-agents. */
  outages?: {
    unwatched(this: void): Unwatched;
    /**
     * If the task rests after this failure, gives a promise of the run's abort. A later run goes on
     * from the checkpoint.
     */
    waitOut(failure: Failure): Promise<void> | undefined;
  };
  /** Who posted the history, to a handler that keeps none. */
  author?: Author;
  /** Tools that this sub-agent was told it may always use. */
  grants: string[];
  /** Collects the messages of each `ToolError`, which a handler shows as they are. */
  publicErrors?: Set<string>;
  /** Collects the ids of the calls whose tools have no `execute`. */
  pageCalls?: Set<string>;
  /** Set by `crashTest`. Told just before a tool runs, unless it is safe to run again. */
  onExecute?(call: { toolName: string; input: unknown }): void;
  /** Set where an approval can be posted twice. Asked just before its call would run. */
  claimApproval?(toolCallId: string): Promise<"claimed" | "used" | "unknown">;
}

/** How a run is reached once its driver has begun, locally or over the network. */
export interface RunControl {
  abort(): void;
  /** Lets go of a run that a backend keeps running. */
  detach?(): void;
  /** Resolves to whether the message was taken, or to `blocked` if a guardrail refused it. */
  steer(message: Message): Promise<boolean | "blocked">;
  /** The answer of `ActiveRun.listening` has changed. */
  relisten?(): void;
}

/** One run, seen from outside the core. Every event on every surface passes through `emit`. */
export class ActiveRun {
  readonly runId: string = randomId();
  /** Of the assistant message. */
  messageId: string;
  /** The message that the run goes on with, if it does not begin a new one. */
  readonly resumed: Message | undefined;
  control: RunControl | undefined;
  failure: Failure | undefined;
  result: Result | undefined;
  /** Set once the run has met a file. */
  files: RunFiles | undefined;
  /** It found nothing to resume. */
  isSkipped = false;
  /** Never rejects. */
  readonly done: Promise<Result>;
  readonly #controller = new AbortController();
  readonly #ready: Promise<void>;
  #resolve!: (result: Result) => void;
  #seq = 0;
  #isDetached = false;
  #hasStarted = false;
  #openStep: number | undefined;

  constructor(
    private readonly driver: Driver,
    readonly display: StateChannel,
    readonly request: RunRequest,
    /** The surface's own listener, which comes after the app's. */
    private readonly sink?: Listener,
  ) {
    const last = display.read().messages.at(-1);
    this.resumed = request.trigger === "resume" && last?.role === "assistant" ? last : undefined;
    this.messageId = this.resumed?.id ?? randomId();
    this.done = new Promise((resolve) => (this.#resolve = resolve));
    request.signal?.addEventListener("abort", this.abort);
    // No listener runs before the caller holds the run.
    this.#ready = Promise.resolve()
      .then(() => this.#start())
      .catch((error: unknown) => this.end("error", toFailure(error, "wasm")));
  }

  /** Aborted when the run is stopped or fails. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  get listening(): Listening {
    const { listening, includeRaw, onEvent } = this.request;
    const level =
      listening?.() ?? (onEvent || this.sink ? (includeRaw ? "raw" : "events") : "none");
    return this.driver.onEvent && level !== "raw" ? "events" : level;
  }

  /** Absent unless someone has asked for request events. */
  get requestListener(): RequestListener | undefined {
    const { parent, onRequest, includeRequests, wantsRequests } = this.request;
    if (parent) return onRequest ?? parent.requestListener;
    return includeRequests || wantsRequests?.() ? (event) => this.emit(event) : undefined;
  }

  get maxOutputTokens(): number | undefined {
    return this.request.parent?.maxOutputTokens ?? this.request.maxOutputTokens;
  }

  readonly abort = (): void => {
    if (this.result || this.signal.aborted) return;
    // A message that is only left behind keeps its uploads.
    if (!this.#isDetached) this.request.draft?.cancel?.();
    // Tools hear first, so that a sub-agent's last events still find the run open.
    this.#controller.abort();
    if (this.control) this.control.abort();
    else this.end("aborted");
  };

  /** Stops showing the run. That ends it, unless a backend keeps it going. */
  detach(): void {
    this.#isDetached = true;
    if (this.control?.detach) this.control.detach();
    else this.abort();
  }

  async followFiles(): Promise<RunFiles> {
    const { RunFiles } = await loadRunFiles();
    return (this.files ??= new RunFiles(this));
  }

  async steer(draft: Draft): Promise<boolean | "blocked"> {
    const message = draft.whole ? await draft.whole : draft.message;
    if (!this.control) await this.#ready;
    return !this.result && !!this.control && this.control.steer(message);
  }

  emit(bare: BareEvent | { type: "run.done"; result: Outcome }): void {
    if (this.result) return;
    const event = bare as AgentEvent;
    this.files?.hear(event as never);
    if (this.result) return;
    event.seq = this.#seq++;
    event.runId = this.runId;
    if (event.type === "run.start") {
      this.#hasStarted = true;
      const { threadId = this.display.read().threadId } = this.request;
      if (threadId) event.threadId = threadId;
    } else if (event.type === "error") this.failure = event.error;
    else if (event.type === "step.start") this.#openStep = event.step;
    else if (event.type === "step.done") this.#openStep = undefined;
    else if (event.type === "notice" && event.code) this.#showOnce(event);
    else if (event.type === "run.done") this.#complete(event.result);

    if (isWanted(event, this.request)) callSafely(this.driver.onEvent, event);
    callSafely(this.request.onEvent, event);
    callSafely(this.sink, event);
  }

  /** Ends a run that found nothing to resume. Only the surface hears of it. */
  skip(): void {
    if (this.result) return;
    this.isSkipped = true;
    const result = emptyOutcome("complete", "other") as Result;
    this.#complete(result);
    this.sink?.({ type: "run.done", result, seq: this.#seq });
  }

  /** Ends the run when there is no core to do it: it has not loaded, or has trapped. */
  end(status: "aborted" | "error", error?: Failure): void {
    if (this.result) return;
    if (!this.#hasStarted) this.emit({ type: "run.start", messageId: this.messageId });
    const { messages } = this.display.read();
    const last = messages.at(-1);
    if (last?.id === this.messageId && last.status === "running") {
      this.display.update({ messages: [...messages.slice(0, -1), abandon(last, status)] });
    }
    const finishReason = error ? "error" : "other";
    const step = this.#openStep;
    if (step) this.emit({ type: "step.done", step, finishReason, usage: {}, cut: true });
    if (error) this.emit({ type: "error", error });
    this.emit({ type: "run.done", result: emptyOutcome(status, finishReason) });
  }

  async #start(): Promise<void> {
    if (this.request.signal?.aborted) this.abort();
    if (this.request.draft?.whole) {
      const whole = await this.request.draft.whole;
      this.display.expect((state) => ({
        ...state,
        messages: state.messages.map((message) =>
          message.id === whole.id ? { ...message, parts: whole.parts } : message,
        ),
      }));
    }
    if (!this.result && hasFile(this.display.read().messages)) {
      const files = await this.followFiles();
      const failure = !this.result && files.begin();
      if (failure) this.end("error", failure);
    }
    if (!this.result) await this.driver.drive(this);
  }

  #showOnce({ text, level, code }: Notice): void {
    const { notices } = this.display.read();
    if (notices.some((shown) => shown.code === code)) return;
    this.display.update({ notices: [...notices, { text, level, code }] });
  }

  #complete(result: Result): void {
    const { messages, pending } = this.display.read();
    result.messages = messages;
    result.pending = result.status === "paused" ? pending.filter(({ taskId }) => !taskId) : [];
    this.result = result;
    this.request.signal?.removeEventListener("abort", this.abort);
    if (result.status === "error" || result.status === "aborted") this.#controller.abort();
    this.#resolve(result);
  }
}

function emptyOutcome(status: Outcome["status"], finishReason: Outcome["finishReason"]): Outcome {
  return { status, text: "", finishReason, usage: {}, steps: [] };
}
