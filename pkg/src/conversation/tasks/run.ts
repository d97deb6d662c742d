// One runner's hold on one task: from its claim until it ends, pauses or is lost.

import type { Failure, Unwatched } from "../../../generated/types.js";
import { MillraceError, toFailure } from "../../shim/error.js";
import {
  allToolParts,
  isToolPart,
  type Message,
  notesOf,
  toolNotesOf,
} from "../../shim/message.js";
import { randomId } from "../../shim/random.js";
import { startRun } from "../../shim/run/agent.js";
import { callStateOf, isOpen } from "../../shim/run/call-state.js";
import { addUsage } from "../../shim/run/derive.js";
import type { Rest, TaskKeeper, TaskRecord } from "../../shim/run/task.js";
import type { ActiveRun } from "../../shim/run/active-run.js";
import { finishedIn, hasRoom, type Runner, type TaskOperation } from "./apply.js";
import type { TaskAccount, TaskHost } from "./host.js";
import { restAfter, restBeforeStart } from "./rests.js";

/** How often progress is saved, and a cancellation looked for. */
const TICK_MS = 1_000;
const RETRY_MS = 500;

export class TaskRun {
  readonly #runnerId = randomId();
  readonly #controller = new AbortController();
  #phase: "locking" | "claiming" | "running" = "locking";
  #isLeaving = false;
  /** Set if it leaves to wait for its provider. */
  #rest: Rest | undefined;
  #activeRun: ActiveRun | undefined;
  #account: TaskAccount | undefined;
  /** The call as it was last given to the store, and when. */
  #saved: Message | undefined;
  #savedAt = 0;

  constructor(
    private readonly id: string,
    private readonly host: TaskHost,
    private readonly keeper: TaskKeeper,
  ) {}

  get #task(): TaskRecord | undefined {
    return this.host.tasks().find(({ id }) => id === this.id);
  }

  get #runner(): Runner {
    const { leaseMs } = this.host;
    return { id: this.#runnerId, until: leaseMs && this.host.now() + leaseMs };
  }

  /** Never rejects. */
  async run(): Promise<void> {
    const { host } = this;
    const { signal } = this.#controller;
    let release: (() => unknown) | undefined;
    let timer: ReturnType<typeof setInterval> | undefined;
    try {
      release = await host.lock?.(this.#task as TaskRecord, signal);
      if (signal.aborted || !(await this.#claim())) return;
      timer = setInterval(() => this.#tick(), Math.min(TICK_MS, (host.leaseMs ?? Infinity) / 4));
      // A save that hangs must not keep an aborted run ticking.
      signal.addEventListener("abort", () => clearInterval(timer));
      this.#account = host.accountOf?.(this.#task as TaskRecord);
      await this.#recoverUsage(this.#task as TaskRecord);
      if (!signal.aborted) await this.#carryOut(this.#task as TaskRecord);
      clearInterval(timer);
      if (this.#isLeaving)
        await host.apply({ op: "release", id: this.id, runner: this.#runner, rest: this.#rest });
      await this.#account?.close();
    } catch (error) {
      host.onError(error);
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    } finally {
      clearInterval(timer);
      await release?.();
    }
  }

  /** The tasks have changed. This one may have been cancelled, or taken by another. */
  check(): void {
    const task = this.#task;
    const isWanted =
      task &&
      (task.status === "running" || (task.status === "queued" && hasRoom(this.host.tasks(), task)));
    const isLost = this.#phase === "running" && task?.runner?.id !== this.#runnerId;
    if (isLost || (this.#phase === "locking" && !isWanted)) this.abort();
  }

  /** Stops, and stores nothing more. The next runner goes on from the last checkpoint. */
  abort(): void {
    this.#controller.abort();
  }

  /** Leaves the task for another process, if that cuts no tool short. */
  leaveIfQuiet(): void {
    const calls = allToolParts(this.#saved ? [this.#saved] : []);
    if (calls.some((part) => callStateOf(part) === "running" && !toolNotesOf(part).resumable))
      return;
    this.#isLeaving = true;
    this.abort();
  }

  async #claim(): Promise<boolean> {
    const { id, host } = this;
    const task = this.#task;
    if (!task || !host.mayTake(task)) return false;
    this.#phase = "claiming";
    await host.apply({ op: "claim", id, runner: this.#runner, from: task.runner });
    this.#savedAt = host.now();
    this.#phase = "running";
    return this.#task?.runner?.id === this.#runnerId;
  }

  /** An earlier runner may have made a request after its last checkpoint. */
  async #recoverUsage({ id, run, call }: TaskRecord): Promise<void> {
    this.#saved = call;
    const noted = run?.id === this.#runnerId ? undefined : await this.#account?.recover();
    if (!noted) return;
    const usage = addUsage({ ...run?.earlierUsage }, noted);
    await this.host.apply({ op: "count", id, usage });
  }

  async #carryOut(task: TaskRecord): Promise<void> {
    const { id, host } = this;
    const { maxTakeovers = Infinity } = host;
    this.#saved = task.call;
    if ((task.takeovers ?? 0) > maxTakeovers) {
      const errorText = `The task was given up, as ${maxTakeovers} takeovers in a row made no progress. It may have taken effect.`;
      return void (await this.#report({ op: "giveUp", id, runner: this.#runner, errorText }));
    }
    try {
      const call = await this.#runCall(task);
      if (call) await this.#report(this.#ending(call));
    } catch (error) {
      host.onError(error);
      await this.#report(this.#afterFailure(task, error));
    }
  }

  /** Gives the call as its run leaves it, or nothing if that was aborted. */
  async #runCall(task: TaskRecord): Promise<Message | undefined> {
    const { port, path, request, isCounted } = await this.host.prepare(task);
    const { signal } = this.#controller;
    if (signal.aborted) return undefined;
    // The agent's listener hears of turns, and this is none.
    const activeRun = (this.#activeRun = startRun(
      { ...port, onEvent: undefined },
      [...historyOf(task, path), task.call],
      {
        ...request,
        trigger: "resume",
        mode: task.mode,
        signal,
        canReset: true,
        earlierUsage: notesOf(task.call).usage,
        ownTask: { id: this.id, keeper: this.keeper },
        ledger: isCounted ? this.#account : undefined,
        checkpoint: () => this.#checkpoint(),
        lineage: {
          depth: 0,
          grants: [],
          ...request.lineage,
          ...this.keeper.ids,
          isTask: true,
          outages: {
            unwatched: () => this.#unwatched(),
            waitOut: (failure) => this.#waitOut(failure),
          },
        },
      },
    ));
    Object.assign(activeRun, { runId: task.run?.id });
    const { messages } = await activeRun.done;
    const call = messages.at(-1) as Message;
    if (signal.aborted) return void (await this.#countCutRequest(call));
    const hasNotBegun = this.#saved === task.call || call.parts.filter(isToolPart).some(isOpen);
    if (activeRun.failure && hasNotBegun) throw new MillraceError(activeRun.failure);
    return call;
  }

  /** Nothing else of an aborted run is stored, but its last request has been paid for. */
  async #countCutRequest(call: Message): Promise<void> {
    const { usage } = notesOf(call);
    if (usage && (this.#isLeaving || this.#task?.status === "cancelled"))
      await this.host.apply({ op: "count", id: this.id, usage });
  }

  #ending(call: Message): TaskOperation {
    const { id, host } = this;
    const { maxCallSize } = host;
    if (maxCallSize === undefined || JSON.stringify(call).length <= maxCallSize)
      return { op: "settle", id, runner: this.#runner, call };
    const errorText = `The task ran, but its result is over the limit of ${maxCallSize} characters, and could not be kept.`;
    return { op: "giveUp", id, runner: this.#runner, errorText };
  }

  #afterFailure(task: TaskRecord, error: unknown): TaskOperation {
    const { id } = task;
    const runner = this.#runner;
    const failure = toFailure(error, "callback");
    const rest = restBeforeStart(failure, task.rest?.count ?? 0, this.host.now());
    if (rest) return { op: "release", id, runner, rest };
    const errorText = `The task could not be started: ${failure.message}`;
    return { op: "giveUp", id, runner, errorText };
  }

  #unwatched(): Unwatched {
    return { rests: this.#task?.rest?.count ?? 0, finishedCalls: finishedIn(this.#currentCall()) };
  }

  #waitOut(failure: Failure): Promise<void> | undefined {
    const { signal } = this.#controller;
    const rest = restAfter(failure, this.#task?.rest?.count ?? 0, this.host.now());
    if (!rest || !this.#task || signal.aborted) return undefined;
    // Of several sub-agents that wait, none may be tried too soon.
    const until = Math.max(rest.until, this.#rest?.until ?? 0);
    this.#rest = { ...rest, until, isOutage: true };
    this.host.onOutage?.(failure);
    const left = new Promise<void>((resolve) => signal.addEventListener("abort", () => resolve()));
    this.leaveIfQuiet();
    return left;
  }

  async #checkpoint(): Promise<boolean> {
    const isSaved = await this.#report(this.#progress());
    if (isSaved && (this.#rest || this.host.isLate?.())) this.leaveIfQuiet();
    return isSaved && !this.#controller.signal.aborted;
  }

  #progress(): TaskOperation {
    this.#saved = this.#currentCall();
    this.#savedAt = this.host.now();
    return { op: "progress", id: this.id, runner: this.#runner, call: this.#saved };
  }

  #currentCall(): Message {
    const activeRun = this.#activeRun;
    // What an aborted run makes of its call is not stored, and an ended one reports its own.
    const isLive = activeRun && !activeRun.result && !this.#controller.signal.aborted;
    return (isLive ? activeRun.display.read().messages.at(-1) : this.#saved) as Message;
  }

  #tick(): void {
    const { host } = this;
    if (this.#controller.signal.aborted) return;
    // A sub-agent waits for its provider, and a tool beside it may have ended by now.
    if (this.#rest && this.#currentCall() !== this.#saved) return void this.#checkpoint();
    const isStale = host.now() - this.#savedAt >= (host.leaseMs ?? Infinity) / 4;
    const isNews = isStale || this.#currentCall() !== this.#saved;
    // The next tick tries again.
    (isNews ? host.apply(this.#progress()) : host.refresh()).catch(() => {});
  }

  /** Waits out a store that is down, since nothing may go on unsaved. Resolves to whether it counted. */
  async #report(operation: TaskOperation): Promise<boolean> {
    while (!this.#controller.signal.aborted) {
      try {
        if (await this.host.apply(operation)) return true;
        this.abort();
      } catch {
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
    return false;
  }
}

/** The conversation up to the step that made the call. */
function historyOf({ id }: TaskRecord, path: Message[]): Message[] {
  const reply = path.at(-1);
  if (!reply) return [];
  const index = reply.parts.findIndex((part) => isToolPart(part) && part.toolCallId === id);
  const step = reply.parts.slice(0, index).findLastIndex(({ type }) => type === "step-start");
  const earlier = step > 0 ? [{ ...reply, parts: reply.parts.slice(0, step) }] : [];
  return [...path.slice(0, -1), ...earlier];
}
