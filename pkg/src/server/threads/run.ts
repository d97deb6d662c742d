// A run on a stored thread. It belongs to no request: readers follow it through the store.

import type { Failure, Outcome, Usage } from "../../../generated/types.js";
import { isHidden } from "../../conversation/thread/actors.js";
import { nodeOf } from "../../conversation/thread/tree.js";
import { callSafely, MillraceError } from "../../shim/error.js";
import { longerOf } from "../../conversation/thread/versions.js";
import { randomId } from "../../shim/random.js";
import { mapToolParts, type Message, withToolNotes } from "../../shim/message.js";
import type { Result } from "../../shim/result.js";
import { startRun } from "../../shim/run/agent.js";
import { addUsage } from "../../shim/run/derive.js";
import { pacer } from "../../shim/run/pace.js";
import type { Port } from "../../shim/run/port.js";
import type { OutputHeader } from "../../conversation/thread/protocol.js";
import type { ActiveRun } from "../../shim/run/active-run.js";
import type { AgentEvent } from "../../shim/run/types.js";
import { hasUnansweredResult } from "../../shim/tasks/results.js";
import { finishStoredRun } from "../finish.js";
import { FactoryRefusal, refusalIn } from "../gate.js";
import { StoredLedger, totalOf } from "../ledger.js";
import { Masker } from "../mask.js";
import { offerOf } from "../offer.js";
import { type ErrorListener, errorListener, type Settings } from "../options.js";
import { MAX_SIZE, PAUSE_SIZE } from "../stream.js";
import { NeedsRequest, requestOf } from "./agents.js";
import type { ThreadChange } from "./change.js";
import { Checkpoints } from "./checkpoint.js";
import type { RequestItem, RunRecord } from "./format.js";
import { RunLease, type LeaseHolder, type LeaseServices } from "./lease.js";
import { noteRetry } from "./retries.js";
import type { RunTasks } from "./tasks.js";
import type { LoadedThread } from "./thread.js";

/** A run that kills every process that takes it must not go round for ever. */
const MAX_TAKEOVERS = 3;
/** A run that waits for a request is tried again after this long, and then twice as long each time. */
const FIRST_WAIT_MS = 60_000;
/** These add up to nearly three days. */
const MAX_WAITS = 12;
const FACTORY_WAIT_MS = 300;
/** All the events of one run, which the store keeps while it lasts. */
const MAX_OUTPUT = 64 * 2 ** 20;
/** No reader sees one of these before the messages that hold it are stored. */
const SAVED_WITH_MESSAGES =
  /^(step\.done|usage|tool\.(start|done|error|denied)|approval|question|input|guardrail|goal|compaction\.done|subagent\.done)/;

/** What the request that runs a run gives it. */
export interface RunHost {
  makePort(): Promise<Port>;
  /** When the host began to count the request's time. */
  startedAt: number;
  tasks: RunTasks;
}

/** Otherwise the process that takes the run only has to end it. */
export function needsAgent(run: RunRecord): boolean {
  return !run.stopping && !run.ended && !isGivenUp(run);
}

function isGivenUp({ takeovers, waits = 0 }: RunRecord): boolean {
  return takeovers > MAX_TAKEOVERS || waits > MAX_WAITS;
}

export class StoredRun implements LeaseHolder {
  /** Resolves when this process is done with the run, to whether it saw it to its end. */
  readonly done: Promise<boolean>;
  /** The agent's, once the factory has made it. */
  port: Port | undefined;
  readonly #record: RunRecord;
  readonly #onError: ErrorListener;
  readonly #masker: Masker;
  readonly #checkpoints: Checkpoints;
  readonly #lease: RunLease;
  readonly #ledger: StoredLedger;
  /** What the run has used under earlier leases. */
  readonly #earlierUsage: Promise<Usage | undefined>;
  readonly #activeRun: ActiveRun;
  #phase: "running" | "ending" | "handed-over" | "lost" = "running";
  #resolve!: (hasEnded: boolean | Promise<boolean>) => void;
  #model: string | undefined;
  #outputSize = 0;
  /** Why the run was stopped from here. */
  #overflow: Failure | undefined;
  /** Calls that wait for their checkpoint, and calls that were let go and have no result. */
  readonly #starting = new Set<string>();
  readonly #running = new Set<string>();
  /** Queued messages that were offered to the run, and those of them that a guardrail blocked. */
  readonly #offeredIds = new Set<string>();
  readonly #blockedIds = new Set<string>();
  /** The messages differ from those written with the lease, so the first checkpoint must write. */
  #hasChanged = false;
  /** A run asks for its first checkpoint once its input guardrails have passed. */
  #hasCheckpoint = false;
  /** The longest version of the reply that a retry took back. */
  #withdrawn: Message | undefined;
  #making: Promise<Port> | undefined;
  readonly #request: RequestItem;
  #isLeaving = false;
  /** It is left through no fault of its own, so the next process does not count a takeover. */
  #isBlameless = false;
  /** The messages to store, once the run's own no longer count. */
  #frozen: Message[] | undefined;

  /** `thread` has just been given its lease, and `header` was written with it. */
  constructor(
    readonly thread: LoadedThread,
    private readonly header: OutputHeader,
    private readonly host: RunHost,
    private readonly settings: Settings,
    private readonly services: LeaseServices,
  ) {
    this.done = new Promise((resolve) => (this.#resolve = resolve));
    this.#record = thread.data.run as RunRecord;
    this.#model = header.earlier?.model;
    this.#onError = errorListener(settings, {
      userId: thread.userId,
      threadId: thread.id,
      runId: header.runId,
    });
    this.#masker = new Masker(this.#onError, settings.allow);
    this.#checkpoints = new Checkpoints(thread, this.#masker);
    this.#request = requestOf(thread, header.requestId);
    this.#lease = new RunLease(thread, JSON.stringify(header), services, this);
    this.#ledger = new StoredLedger(
      services.database,
      settings,
      thread.userId,
      header.runId,
      () => thread.isDeleted,
    );
    this.#earlierUsage = this.#recoverUsage();
    // A turn for a task's result follows a reply, and must not go on with that one.
    const followsReply = thread.state.tree.path.at(-1)?.role === "assistant";
    const port: Port = { drive: (activeRun) => this.#drive(activeRun, port), warm: async () => {} };
    this.#activeRun = startRun(
      port,
      this.#checkpoints.messages,
      {
        ...this.#request.choices,
        trigger: header.resumed || (header.earlier && !followsReply) ? "resume" : "send",
        surface: "handler",
        threadId: thread.id,
        isHistoryChecked: true,
        goal: () => thread.state.selection.goal,
        earlierSteps: header.earlier?.finishedSteps,
        firstMaxCost: this.#record.firstMaxCost,
        countsResumed: !!this.#record.tries,
        unwatched: this.#isOwed
          ? () => ({ rests: this.#record.tries?.rest.count ?? 0 })
          : undefined,
        pace: pacer(),
        lineage: this.#masker.lineage(),
        checkpoint: () => this.#checkpoint(),
        tasks: (isBeginning) =>
          isBeginning || thread.data.tasks ? host.tasks.open(this.port as Port) : undefined,
        backPressure: () =>
          this.#lease.unsaved > PAUSE_SIZE ? this.#lease.whenDrained() : undefined,
        gather: () => services.output.nextBatch(),
      },
      (event) => this.#hear(event),
    );
    Object.assign(this.#activeRun, { runId: header.runId, messageId: header.messageId });
    this.#activeRun.display.onWithdraw = (reply) =>
      (this.#withdrawn = longerOf(this.#withdrawn, reply));
    if (settings.maxRunMs === undefined) return;
    const timer = setTimeout(() => this.#leave(), host.startedAt + settings.maxRunMs - Date.now());
    void this.done.then(() => clearTimeout(timer));
  }

  /** No page asked for the run, so none is sure to see it fail. */
  get #isUnasked(): boolean {
    const { isForResults, isForAnswers, tries } = this.#record;
    return !!(this.#request.isFromServer || isForResults || isForAnswers || tries);
  }

  /** The thread is owed this turn, whether or not a person waits for it too. */
  get #isOwed(): boolean {
    return this.#isUnasked || !!this.#record.replacesRetry;
  }

  /** Once the run is done, resolves when nothing else depends on its request. */
  get released(): Promise<void> | undefined {
    return this.#lease.released;
  }

  /** This process has taken the run over from a request that its host had ended. */
  supersede(): void {
    this.#lease.loseSoon();
  }

  /** Leaves the run for another process, once no tool is in flight or `waitMs` have passed. */
  async handOver(waitMs: number): Promise<void> {
    this.#isLeaving = this.#isBlameless = true;
    this.#leaveIfQuiet();
    const timers = [
      setTimeout(() => this.#leave(), waitMs),
      // The store may be down, and then the lease lapses by itself.
      setTimeout(() => (this.#lease.drop(), this.#resolve(false)), 2 * waitMs),
    ];
    await this.done;
    timers.forEach(clearTimeout);
  }

  /** A copy of the thread has just been written by this process. */
  notice(copy: LoadedThread): void {
    if (copy !== this.thread) this.#lease.refreshSoon();
  }

  stage(change: ThreadChange): void {
    const { run } = change.data;
    if (run) run.firstMaxCost ??= this.port?.maxCost;
    this.#checkpoints.stage(change, this.#frozen ?? this.#activeRun.display.read().messages);
    for (const messageId of this.#blockedIds) change.apply({ op: "unqueue", messageId });
  }

  changed(): void {
    const { run, queue } = this.thread.state;
    if (this.#phase !== "running") return;
    this.host.tasks.notice();
    if (run?.stopping) return this.#activeRun.abort();
    for (const { message, steer } of queue) {
      if (!steer || this.#offeredIds.has(message.id)) continue;
      this.#offeredIds.add(message.id);
      // One that comes too late stays in the queue.
      this.#activeRun.steer({ message }).then(
        (taken) => taken === "blocked" && this.#blockedIds.add(message.id) && this.#lease.save(),
        () => {},
      );
    }
  }

  lost(): void {
    if (this.#phase !== "running") return;
    // Whoever took the thread reports the run. Of a deleted thread, nobody else will.
    if (!this.thread.isDeleted) {
      this.#phase = "lost";
      this.#resolve(false);
    }
    this.#activeRun.abort();
  }

  async #drive(activeRun: ActiveRun, port: Port): Promise<void> {
    const { stopping, ended, takeovers } = this.#record;
    if (ended) {
      activeRun.emit({ type: "run.start", messageId: activeRun.messageId });
      if (ended.failure)
        activeRun.emit({ type: "error", error: this.#masker.unmasked(ended.failure) });
      return activeRun.emit({
        type: "run.done",
        result: { ...ended.outcome, usage: {}, steps: [] },
      });
    }
    if (stopping) return activeRun.end("aborted");
    if (!needsAgent(this.#record)) {
      const message =
        takeovers > MAX_TAKEOVERS
          ? `The reply was given up, as ${MAX_TAKEOVERS} takeovers in a row made no progress.`
          : "The reply was given up, as its agent could not be made without its user's request.";
      const failure: Failure = { code: "server_error", message, retryable: true };
      callSafely(this.#onError, new MillraceError(failure));
      return activeRun.end("error", this.#masker.unmasked(failure));
    }
    try {
      this.port = await this.#makePort();
    } catch (error) {
      if (error instanceof NeedsRequest) return this.#waitForRequest(error);
      const refusal = refusalIn(error);
      const failure: Failure =
        refusal instanceof FactoryRefusal
          ? await refusal.toFailure()
          : { code: "server_error", message: this.#masker.thrown(error), retryable: true };
      if (refusal instanceof FactoryRefusal && this.#isUnasked)
        callSafely(this.#onError, new MillraceError(failure));
      return activeRun.end("error", this.#masker.unmasked(failure));
    }
    const { onUsage, onFinish } = this.settings;
    // Noting requests costs writes, which are spared if nobody counts them.
    if (onUsage || onFinish || this.port.maxCost !== undefined)
      activeRun.request.ledger = this.#ledger;
    const earlierUsage = await this.#earlierUsage;
    const { tries } = this.#record;
    activeRun.request.earlierUsage = tries
      ? addUsage({ ...tries.usage }, earlierUsage)
      : earlierUsage;
    port.onEvent = this.port.onEvent;
    if (activeRun.result) return;
    await this.port.drive(activeRun);
    this.changed();
  }

  async #recoverUsage(): Promise<Usage | undefined> {
    const { earlier } = this.header;
    const records = earlier ? await this.#ledger.recover().catch(() => []) : [];
    return records.length > 0 ? totalOf(records) : earlier?.usage;
  }

  #makePort(): Promise<Port> {
    return (this.#making ??= this.host.makePort());
  }

  #waitForRequest({ message }: NeedsRequest): void {
    const { waits = 0 } = this.#record;
    callSafely(this.#onError, new MillraceError({ code: "callback", message, retryable: true }));
    this.#isBlameless = true;
    this.#leave((change) => {
      (change.data.run as RunRecord).waits = waits + 1;
      change.restMs = FIRST_WAIT_MS * 2 ** waits;
    });
  }

  /** Whether the run was stopped before the agent's input guardrails had passed its messages. */
  async #isInputUnchecked(status: Result["status"]): Promise<boolean> {
    const { addedIds = [] } = this.#record;
    const hasBegun = this.#hasCheckpoint || this.header.resumed;
    // No page has server code's message to take back. The next run checks it.
    if (this.#request.isFromServer) return false;
    if (status !== "aborted" || hasBegun || addedIds.length === 0) return false;
    // A factory that fails or hangs must not keep the run from ending.
    const timeout = new Promise<undefined>((resolve) => setTimeout(resolve, FACTORY_WAIT_MS));
    const port = await Promise.race([this.#makePort(), timeout]).catch(() => undefined);
    return !!port?.checksInput;
  }

  async #checkpoint(): Promise<boolean> {
    const isLate = Date.now() - this.host.startedAt > (this.settings.maxRunMs ?? Infinity) / 2;
    // The first always passes, so that every request gets something done.
    if (isLate && this.#hasCheckpoint && this.#phase === "running") {
      this.#isLeaving = true;
      queueMicrotask(() => this.#leaveIfQuiet());
      await this.done;
      return false;
    }
    const needsWrite = this.#hasCheckpoint || this.#hasChanged;
    this.#hasCheckpoint = true;
    const isSaved = !needsWrite || (await this.#lease.save());
    if (!isSaved || this.#phase !== "running") {
      this.#activeRun.abort();
      return false;
    }
    for (const id of this.#starting) this.#running.add(id);
    this.#starting.clear();
    return true;
  }

  #hear(event: AgentEvent): void {
    if (this.#phase !== "running") return;
    if (event.type === "run.done") {
      this.#phase = "ending";
      return this.#resolve(this.#finish(event));
    }
    this.#track(event);
    if (event.type === "mode.changed") {
      void this.#lease.save((change) => void change.apply({ op: "select", mode: event.mode }));
    }
    const isSaved = SAVED_WITH_MESSAGES.test(event.type);
    if (this.#overflow && !isSaved) return;
    if (this.#isOfHidden(event)) {
      this.#hasChanged = true;
      return;
    }
    const offer = event.type === "run.start" && {
      offer: offerOf(this.settings, this.port),
    };
    const line = JSON.stringify(offer ? { ...event, ...offer } : this.#masker.event(event));
    this.#lease.add(line);
    // A checkpoint or the run's end follows a step at once, and can share its write.
    if (event.type === "step.done") this.#lease.saveSoon();
    else if (isSaved) void this.#lease.save();
    this.#hasChanged ||= isSaved;

    const isTooLong = (this.#outputSize += line.length) > MAX_OUTPUT;
    if (this.#overflow || (!isTooLong && this.#lease.unsaved - line.length <= MAX_SIZE)) return;
    const message = isTooLong
      ? `The run's output is over the limit of ${MAX_OUTPUT} characters.`
      : `The run's output that waits for the store is over the limit of ${MAX_SIZE} characters.`;
    this.#overflow = { code: "limit", message, retryable: false };
    this.#activeRun.abort();
  }

  /** A guardrail's verdict may quote its message. */
  #isOfHidden(event: AgentEvent): boolean {
    if (event.type !== "guardrail.rewrote" && event.type !== "guardrail.tripped") return false;
    return isHidden(nodeOf(this.thread.state.tree, event.messageId ?? "")?.message);
  }

  #track(event: AgentEvent): void {
    if (event.type === "step.done") this.#model = event.model ?? this.#model;
    else if (event.type === "tool.start") this.#starting.add(event.toolCallId);
    else if (/^(tool\.(done|error)|subagent\.done)/.test(event.type)) {
      this.#running.delete((event as { toolCallId: string }).toolCallId);
      if (this.#isLeaving) queueMicrotask(() => this.#leaveIfQuiet());
    }
  }

  async #finish(event: AgentEvent & { type: "run.done" }): Promise<boolean> {
    const { earlier, runId, requestId } = this.header;
    const result: Result = {
      ...event.result,
      ...(this.#overflow && { status: "error" }),
      usage: addUsage({ ...(await this.#earlierUsage) }, event.result.usage),
      steps: [...(earlier?.steps ?? []), ...event.result.steps],
    };
    const masked = this.#masker.event({ ...event, result }) as typeof event;
    const { userId, id: threadId } = this.thread;

    const { status } = result;
    const failure =
      this.#overflow ?? (this.#activeRun.failure && this.#masker.failure(this.#activeRun.failure));
    const withdrawn = this.#withdrawn && {
      ...this.#checkpoints.mask(this.#withdrawn),
      id: randomId(),
    };
    const isInputUnchecked = await this.#isInputUnchecked(status);

    await this.#ledger.idle();
    if (this.settings.onFinish) {
      // The lease is kept until the app has been told, so that a crash cannot lose that.
      const outcome: Outcome = { ...masked.result, steps: [] };
      const isSaved = await this.#lease.save(({ data }) => {
        (data.run as RunRecord).ended = { outcome, failure };
      });
      if (!isSaved && !this.thread.isDeleted) return false;
      const error = this.#overflow ?? this.#activeRun.failure;
      await finishStoredRun(this.settings, this.services.database, {
        runId,
        userId,
        threadId,
        model: this.#model,
        result,
        ...(error && { error }),
      });
    }
    let isTold = false;
    const hasEnded = await this.#lease.save((change) => {
      // Added here, so that no batch carries the end ahead of the release.
      if (!isTold && this.#overflow)
        this.#lease.add(JSON.stringify({ type: "error", error: this.#overflow }));
      if (!isTold) this.#lease.add(JSON.stringify(masked));
      isTold = true;
      const record = change.data.run as RunRecord;
      const reported = { status, withdrawn, isInputUnchecked, isUnasked: this.#isUnasked };
      change.apply({
        op: "finish",
        ...reported,
        failure: status === "error" ? failure : undefined,
      });
      const returned = change.state.queue.filter(({ isUnchecked }) => isUnchecked);
      const returnedIds = returned.map(({ message }) => message.id);
      for (const messageId of returnedIds) change.apply({ op: "unqueue", messageId });
      const returning = returnedIds.length > 0 && { returnedIds };
      change.data.last = { requestId, lease: this.#lease.id, status, ...returning };
      change.lease = undefined;
      if (status === "error" && !record.stopping) this.#noteRetry(change, record, result.usage);
    });
    if (hasEnded || this.thread.isDeleted) await this.#ledger.release();
    return hasEnded;
  }

  #noteRetry(change: ThreadChange, record: RunRecord, usage: Usage): void {
    const failure = this.#overflow ?? this.#activeRun.failure;
    const isOwed = this.#isOwed || hasUnansweredResult(change.state.tree.path);
    if (!failure || !isOwed || isGivenUp(record)) return;
    noteRetry(change, record, failure, {
      usage: addUsage({ ...record.tries?.usage }, usage),
      hadAgent: !!(this.port ?? record.tries?.hadAgent),
    });
  }

  #leaveIfQuiet(): void {
    if (this.#running.size === 0) this.#leave();
  }

  #leave(edit?: (change: ThreadChange) => void): void {
    if (this.#phase !== "running") return;
    this.#phase = "handed-over";
    const { messages } = this.#activeRun.display.read();
    // These tools had yet to start, so the next process may run them.
    this.#frozen = messages.map((message) =>
      mapToolParts(message, (part) =>
        this.#starting.has(part.toolCallId) ? withToolNotes(part, { started: undefined }) : part,
      ),
    );
    this.#activeRun.abort();
    const release = (change: ThreadChange): void => {
      change.leaseMs = 0;
      if (this.#isBlameless) (change.data.run as RunRecord).takeovers = this.#record.takeovers - 1;
      edit?.(change);
    };
    // The turn ends once its last request is recorded, which the next process must find.
    this.#resolve(this.#activeRun.done.then(() => this.#lease.save(release)).then(() => false));
  }
}
