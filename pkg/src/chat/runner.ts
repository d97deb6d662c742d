import type { ModelSettings } from "../agent/options.js";
import { report } from "../error.js";
import type { Message } from "../message.js";
import type { Draft } from "../run/input.js";
import { applyReplies, pendingOf, withoutPending } from "../run/pending.js";
import type { Port } from "../run/port.js";
import { Turn, type TurnRequest } from "../run/turn.js";
import type { AgentEvent, BareEvent, Reply, Result } from "../run/types.js";
import { announceEnd, announceEvent, needsEvents } from "./callbacks.js";
import { Queue } from "./queue.js";
import type { Store } from "./store.js";
import type { ChatOptions, RequestOptions } from "./types.js";

type Request = Omit<TurnRequest, "surface">;

/** Runs a chat's turns, one at a time, and decides what follows each. */
export class Runner {
  turn: Turn | undefined;
  readonly queue = new Queue((queue) => {
    this.store.display.update({ queue });
    this.emit({ type: "queue.updated", count: queue.length });
  });
  /** As chosen by `setMode` and `setModel`. */
  selection: { mode?: string; model?: string | ModelSettings } = {};
  /** Work that `settled` waits for. */
  readonly tasks = new Set<Promise<unknown>>();
  /** Given while the run that asked was still going. */
  #earlyReplies: Reply[] = [];
  /** Given since the pause. A backend is told of them together. */
  #replies: Reply[] = [];
  /** What the last run led to by itself. */
  #sequel: Promise<void> | undefined;
  #seq = 0;

  constructor(
    private readonly store: Store,
    private readonly port: Port,
    private readonly options: ChatOptions,
  ) {}

  track<Value>(task: Promise<Value>): Promise<Value> {
    const tracked = task.finally(() => this.tasks.delete(tracked));
    this.tasks.add(tracked);
    return tracked;
  }

  /** An event outside any run. */
  emit(bare: BareEvent): void {
    this.#announce({ ...bare, seq: this.#seq++ } as AgentEvent);
  }

  send(draft: Draft, options?: RequestOptions): Promise<void> {
    const { messages } = this.store.getState();
    return this.begin([...withoutPending(messages), draft.message], {
      ...options,
      trigger: "send",
      draft,
    });
  }

  /** Shows `messages`, and starts a run on them. No other run may be going. */
  begin(messages: Message[], request: Request, drive = this.port.drive): Promise<void> {
    const { store } = this;
    this.#replies = [];
    return store.subscribers.batch(() => {
      store.show(messages, true);
      store.display.update({ status: "submitted", error: undefined });
      const turn: Turn = new Turn(
        { ...this.port, drive },
        store.display,
        {
          ...request,
          surface: "chat",
          canReset: true,
          selection: () => this.selection,
          listening: () => {
            const { listening } = store;
            return listening === "none" && needsEvents(this.options) ? "events" : listening;
          },
        },
        (event) => {
          if (event.type === "run.done") this.#ended(turn, event);
          else this.#announce(event, turn);
        },
      );
      this.turn = turn;
      return this.track(turn.done.then(() => {}));
    });
  }

  resume(options?: RequestOptions): Promise<void> {
    const { messages } = this.store.getState();
    return this.begin(messages, { ...options, trigger: "resume", replies: this.#replies });
  }

  /** Ends the run, if there is one, and then acts. That is at once, unless a listener is calling. */
  afterStopping<Value>(action: () => Value): Value | Promise<Awaited<Value>> {
    const { turn } = this;
    if (!turn) return action();
    turn.abort();
    if (!this.turn) return action();
    return this.track(turn.done.then(() => this.afterStopping(action))) as Promise<Awaited<Value>>;
  }

  async reply(reply: Reply, options?: RequestOptions): Promise<void> {
    const { messages } = this.store.getState();
    const answered = applyReplies(messages, [reply]);
    if (this.turn) {
      // The call may not be pending yet: `onToolCall` comes before the pause.
      this.#earlyReplies.push(reply);
      await this.turn.done;
      return this.#sequel;
    }
    if (answered === messages) return;
    this.#replies.push(reply);
    return this.store.subscribers.batch(() => {
      this.store.show(answered, true);
      return this.#goOnIfAnswered(options);
    });
  }

  #announce(event: AgentEvent, turn?: Turn): void {
    announceEvent(this.options, event, turn);
    this.store.announce(event);
  }

  #ended(turn: Turn, done: AgentEvent & { result: Result }): void {
    const { store } = this;
    const { status, steps } = done.result;
    const earlyReplies = this.#earlyReplies.splice(0);
    this.turn = this.#sequel = undefined;
    if (status === "aborted" || status === "error") this.queue.hold();
    const error = status === "error" ? turn.failure : undefined;
    store.display.update({ status: error ? "error" : "ready", error });
    store.subscribers.notify(true);
    this.#announce(done, turn);
    announceEnd(this.options, turn, done.result);

    // Any of those listeners may have started the next run.
    if (this.turn || status === "aborted" || status === "error") return;
    if (status === "paused") {
      const replies = earlyReplies.map((reply) => this.reply(reply).catch(report));
      this.#sequel = Promise.all(replies).then(() => {});
    } else if (status === "complete" && steps.length > 0 && this.options.sendAutomaticallyWhen) {
      this.#sequel = this.#goOnIfAnswered().then(() => this.#sendNext());
    } else {
      this.#sendNext();
    }
  }

  async #goOnIfAnswered(options?: RequestOptions): Promise<void> {
    const { messages } = this.store.getState();
    if (pendingOf(messages.at(-1)).length > 0) return;
    const { sendAutomaticallyWhen } = this.options;
    if (!sendAutomaticallyWhen) return this.resume(options);
    try {
      let isWanted = sendAutomaticallyWhen({ messages });
      if (typeof isWanted !== "boolean") isWanted = await this.track(Promise.resolve(isWanted));
      if (!isWanted || this.turn || this.store.getState().messages !== messages) return;
    } catch (error) {
      return report(error);
    }
    return this.resume(options);
  }

  #sendNext(): void {
    if (this.turn || this.queue.isHeld || this.store.getState().pending.length > 0) return;
    this.store.subscribers.batch(() => {
      const next = this.queue.take();
      next?.resolve(this.send(next.draft, next.options));
    });
  }
}
