// A run on a stored thread. It belongs to no request: readers follow it through the store.

import type { Failure, Outcome } from "../../../generated/types.js";
import { longerOf } from "../../conversation/thread/versions.js";
import { randomId } from "../../shim/random.js";
import { mapToolParts, type Message, withToolNotes } from "../../shim/message.js";
import type { Result } from "../../shim/result.js";
import { startTurn } from "../../shim/run/agent.js";
import { addUsage } from "../../shim/run/derive.js";
import { pacer } from "../../shim/run/pace.js";
import type { Port } from "../../shim/run/port.js";
import type { OutputHeader } from "../../conversation/thread/protocol.js";
import type { Turn } from "../../shim/run/turn.js";
import type { AgentEvent } from "../../shim/run/types.js";
import type { Caller } from "../caller.js";
import { finishRun } from "../finish.js";
import { Masker } from "../mask.js";
import { offerOf } from "../offer.js";
import type { Settings } from "../options.js";
import { MAX_SIZE, PAUSE_SIZE } from "../stream.js";
import type { ThreadChange } from "./change.js";
import { Checkpoints } from "./checkpoint.js";
import type { RequestItem, RunRecord } from "./format.js";
import { RunLease, type LeaseHolder, type LeaseServices } from "./lease.js";
import type { LoadedThread } from "./thread.js";

/** A run that kills every process that takes it must not go round for ever. */
const MAX_TAKEOVERS = 3;
const FACTORY_WAIT_MS = 300;
/** All the events of one run, which the store keeps while it lasts. */
const MAX_OUTPUT = 64 * 2 ** 20;
/** No reader sees one of these before the messages that hold it are stored. */
const SAVED_WITH_MESSAGES =
  /^(step\.done|tool\.(start|done|error|denied)|approval|question|input|guardrail|compaction\.done|subagent\.done)/;

export class StoredRun implements LeaseHolder {
  /** Resolves when this process is done with the run, to whether it saw it to its end. */
  readonly done: Promise<boolean>;
  /** The agent's, once the factory has made it. */
  port: Port | undefined;
  readonly #record: RunRecord;
  readonly #masker: Masker;
  readonly #checkpoints: Checkpoints;
  readonly #lease: RunLease;
  readonly #turn: Turn;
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
  /** The messages to store, once the run's own no longer count. */
  #frozen: Message[] | undefined;

  /** `thread` has just been given its lease, and `header` was written with it. */
  constructor(
    private readonly thread: LoadedThread,
    private readonly header: OutputHeader,
    private readonly caller: Caller,
    private readonly settings: Settings,
    private readonly services: LeaseServices,
  ) {
    this.done = new Promise((resolve) => (this.#resolve = resolve));
    this.#record = thread.data.run as RunRecord;
    this.#model = header.earlier?.model;
    this.#masker = new Masker(settings.onError, settings.allow);
    this.#checkpoints = new Checkpoints(thread, this.#masker);
    // An imported message was queued by no request.
    this.#request = thread.request(header.requestId) ?? { choices: { canReset: true } };
    this.#lease = new RunLease(thread, JSON.stringify(header), services, this);
    const port: Port = { drive: (turn) => this.#drive(turn, port), warm: async () => {} };
    this.#turn = startTurn(
      port,
      this.#checkpoints.messages,
      {
        ...this.#request.choices,
        trigger: header.resumed || header.earlier ? "resume" : "send",
        surface: "handler",
        threadId: thread.id,
        isHistoryChecked: true,
        pace: pacer(),
        lineage: this.#masker.lineage(),
        checkpoint: () => this.#checkpoint(),
        backPressure: () =>
          this.#lease.unsaved > PAUSE_SIZE ? this.#lease.whenDrained() : undefined,
      },
      (event) => this.#hear(event),
    );
    Object.assign(this.#turn, { runId: header.runId, messageId: header.messageId });
    this.#turn.display.onWithdraw = (reply) => (this.#withdrawn = longerOf(this.#withdrawn, reply));
  }

  /** Leaves the run for another process, once no tool is in flight or `waitMs` have passed. */
  async handOver(waitMs: number): Promise<void> {
    this.#isLeaving = true;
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
    this.#checkpoints.stage(change, this.#frozen ?? this.#turn.display.read().messages);
    for (const messageId of this.#blockedIds) change.apply({ op: "unqueue", messageId });
  }

  changed(): void {
    const { run, queue } = this.thread.state;
    if (this.#phase !== "running") return;
    if (run?.stopping) return this.#turn.abort();
    for (const { message, steer } of queue) {
      if (!steer || this.#offeredIds.has(message.id)) continue;
      this.#offeredIds.add(message.id);
      // One that comes too late stays in the queue.
      this.#turn.steer({ message }).then(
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
    this.#turn.abort();
  }

  async #drive(turn: Turn, port: Port): Promise<void> {
    const { stopping, ended, takeovers } = this.#record;
    if (ended) {
      turn.emit({ type: "run.start", messageId: turn.messageId });
      if (ended.failure) turn.emit({ type: "error", error: this.#masker.unmasked(ended.failure) });
      return turn.emit({ type: "run.done", result: { ...ended.outcome, usage: {}, steps: [] } });
    }
    if (stopping) return turn.end("aborted");
    if (takeovers > MAX_TAKEOVERS) {
      const message = `The reply was given up, after the server failed ${takeovers} times during it.`;
      return turn.end(
        "error",
        this.#masker.unmasked({ code: "server_error", message, retryable: true }),
      );
    }
    try {
      this.port = await this.#makePort();
    } catch (error) {
      const message = this.#masker.thrown(error);
      return turn.end(
        "error",
        this.#masker.unmasked({ code: "server_error", message, retryable: true }),
      );
    }
    port.onEvent = this.port.onEvent;
    if (turn.result) return;
    await this.port.drive(turn);
    this.changed();
  }

  #makePort(): Promise<Port> {
    const { thread, caller, services } = this;
    return (this.#making ??= services.sealer
      .bodyOf(thread, this.#request)
      .then((body) => caller.portFor(body, thread.id)));
  }

  /** Whether the run was stopped before the agent's input guardrails had passed its messages. */
  async #isInputUnchecked(status: Result["status"]): Promise<boolean> {
    const { addedIds = [] } = this.#record;
    const hasBegun = this.#hasCheckpoint || this.header.resumed;
    if (status !== "aborted" || hasBegun || addedIds.length === 0) return false;
    // A factory that fails or hangs must not keep the run from ending.
    const timeout = new Promise<undefined>((resolve) => setTimeout(resolve, FACTORY_WAIT_MS));
    const port = await Promise.race([this.#makePort(), timeout]).catch(() => undefined);
    return !!port?.checksInput;
  }

  async #checkpoint(): Promise<boolean> {
    const needsWrite = this.#hasCheckpoint || this.#hasChanged;
    this.#hasCheckpoint = true;
    const isSaved = !needsWrite || (await this.#lease.save());
    if (!isSaved || this.#phase !== "running") {
      this.#turn.abort();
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
    const isSaved = SAVED_WITH_MESSAGES.test(event.type);
    if (this.#overflow && !isSaved) return;
    const offer = event.type === "run.start" && {
      offer: offerOf(this.settings, this.port, this.caller),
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
    this.#turn.abort();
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
      usage: addUsage({ ...earlier?.usage }, event.result.usage),
      steps: [...(earlier?.steps ?? []), ...event.result.steps],
    };
    const masked = this.#masker.event({ ...event, result }) as typeof event;
    const { userId, id: threadId } = this.thread;

    const { status } = result;
    const failure =
      this.#overflow ?? (this.#turn.failure && this.#masker.failure(this.#turn.failure));
    const withdrawn = this.#withdrawn && {
      ...this.#checkpoints.mask(this.#withdrawn),
      id: randomId(),
    };
    const isInputUnchecked = await this.#isInputUnchecked(status);

    if (this.settings.onFinish) {
      // The lease is kept until the app has been told, so that a crash cannot lose that.
      const outcome: Outcome = { ...masked.result, steps: [] };
      const isSaved = await this.#lease.save(({ data }) => {
        (data.run as RunRecord).ended = { outcome, failure };
      });
      if (!isSaved && !this.thread.isDeleted) return false;
      await finishRun(this.settings, { runId, userId, threadId, model: this.#model, result });
    }
    let isTold = false;
    return this.#lease.save((change) => {
      // Added here, so that no batch carries the end ahead of the release.
      if (!isTold && this.#overflow)
        this.#lease.add(JSON.stringify({ type: "error", error: this.#overflow }));
      if (!isTold) this.#lease.add(JSON.stringify(masked));
      isTold = true;
      const reported = { status, withdrawn, isInputUnchecked };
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
    });
  }

  #leaveIfQuiet(): void {
    if (this.#running.size === 0) this.#leave();
  }

  #leave(): void {
    if (this.#phase !== "running") return;
    this.#phase = "handed-over";
    const { messages } = this.#turn.display.read();
    // These tools had yet to start, so the next process may run them.
    this.#frozen = messages.map((message) =>
      mapToolParts(message, (part) =>
        this.#starting.has(part.toolCallId) ? withToolNotes(part, { started: undefined }) : part,
      ),
    );
    this.#turn.abort();
    const saving = this.#lease.save((change) => {
      change.leaseMs = 0;
      (change.data.run as RunRecord).takeovers = this.#record.takeovers - 1;
    });
    this.#resolve(saving.then(() => false));
  }
}
