import type { ModelSettings } from "../agent/options.js";
import { report } from "../error.js";
import type { Message } from "../message.js";
import type { Draft } from "../run/input.js";
import { applyReplies, withoutPending } from "../run/pending.js";
import type { Link, Port } from "../run/port.js";
import { Turn, type TurnRequest } from "../run/turn.js";
import type { AgentEvent, BareEvent, Reply, Result } from "../run/types.js";
import { announceEnd, announceEvent, needsEvents } from "./callbacks.js";
import type { Keeper } from "./keeper.js";
import { Queue, type Queued } from "./queue.js";
import type { Store } from "./store.js";
import type { ChatOptions, RequestOptions } from "./types.js";

type Request = Omit<TurnRequest, "surface">;

/** Runs a chat's turns, one at a time, and decides what follows each. */
export class Runner {
  turn: Turn | undefined;
  link: Link | undefined;
  keeper: Keeper | undefined;
  isDisposed = false;
  readonly queue = new Queue((queue) => {
    this.store.display.update({ queue });
    this.emit({ type: "queue.updated", count: queue.length });
  });
  /** As chosen by `setMode` and `setModel`. */
  selection: { mode?: string; model?: string | ModelSettings } = {};
  /** Work that `settled` waits for. */
  readonly tasks = new Set<Promise<unknown>>();
  /** Set while actions must wait. */
  loading: Promise<unknown> | undefined;
  /** Given since the pause. A backend is told of them together. */
  replies: Reply[] = [];
  /** Handed to the run, which shows them at its next step. */
  steers: Message[] = [];
  /** Sent during a run, and waiting for it to stop or to take them. Leaving the thread queues them. */
  readonly waiting = new Set<Draft>();
  /** Given while the run that asked was still going. */
  #earlyReplies: [Reply, RequestOptions?][] = [];
  /** What the last run led to by itself. */
  #sequel: Promise<unknown> | undefined;
  #seq = 0;

  constructor(
    readonly store: Store,
    readonly port: Port,
    readonly options: ChatOptions,
  ) {}

  track<Value>(task: Promise<Value>): Promise<Value> {
    const tracked = task.finally(() => this.tasks.delete(tracked));
    this.tasks.add(tracked);
    return tracked;
  }

  /** Makes actions wait for a task. */
  load<Value>(task: Promise<Value>): Promise<Value> {
    const { display } = this.store;
    const loading = (this.loading = this.track(
      Promise.allSettled([this.loading, task]).then(() => {
        if (this.loading !== loading) return;
        this.loading = undefined;
        display.update({ loading: false });
      }),
    ));
    display.update({ loading: true });
    return loading.then(() => task);
  }

  /** Shows the mode and model that the next step will use. */
  showSelection(): void {
    const { initial, modelOf } = this.port;
    const { mode = initial?.mode, model: choice } = this.selection;
    const model = typeof choice === "object" ? choice.model : choice;
    this.store.display.update({
      mode,
      model: model ?? (mode && modelOf?.(mode)) ?? initial?.model,
    });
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
  async begin(messages: Message[], request: Request, drive = this.port.drive): Promise<void> {
    if (this.isDisposed) return;
    const { store } = this;
    const before = store.getState().messages;
    let retry: Promise<void> | undefined;
    const port: Port = {
      ...this.port,
      drive: async (turn) => {
        await this.keeper?.admit(turn, before, (again) => {
          retry = again;
          this.turn = port.onEvent = undefined;
          turn.abort();
        });
        if (!turn.result) await drive(turn);
      },
    };
    const sink = (event: AgentEvent): void => {
      if (retry) return;
      if (event.type === "run.done") this.#ended(turn, event);
      else this.#announce(event, turn);
    };
    this.replies = [];
    let turn!: Turn;
    store.subscribers.batch(() => {
      store.show(messages);
      store.display.update({ status: "submitted", error: undefined });
      turn = this.turn = new Turn(
        port,
        store.display,
        {
          ...request,
          surface: "chat",
          canReset: true,
          selection: () => this.selection,
          checkpoint: async () => (await this.keeper?.save()) ?? true,
          listening: () => {
            const { listening } = store;
            return listening === "none" && needsEvents(this.options) ? "events" : listening;
          },
        },
        sink,
      );
    });
    await this.track(turn.done.then(() => this.keeper?.save()));
    return retry;
  }

  resume(options?: RequestOptions & { rejoin?: boolean }): Promise<void> {
    const { messages } = this.store.getState();
    return this.begin(messages, { ...options, trigger: "resume", replies: this.replies });
  }

  /** Ends the run, if there is one, and then acts. That is at once, unless a listener is calling. */
  afterStopping(action: () => unknown): Promise<void> | void {
    this.turn?.abort();
    const again = (): unknown => this.isDisposed || this.afterStopping(action);
    const stopping = this.turn
      ? this.after(this.turn.done, again)
      : this.keeper?.elsewhere?.stop(again);
    return (stopping ?? action()) as Promise<void> | void;
  }

  /** Acts later. `settled` waits for that, but not for the action, which may wait in a queue. */
  after<Value>(wait: Promise<unknown>, action: () => Value): Promise<Value> {
    return this.track(wait.then(() => [action()] as const)).then(([value]) => value);
  }

  async reply(reply: Reply, options?: RequestOptions): Promise<void> {
    const { messages } = this.store.getState();
    const answered = applyReplies(messages, [reply]);
    if (this.turn) {
      // The call may not be pending yet: `onToolCall` comes before the pause.
      this.#earlyReplies.push([reply, options]);
      await this.turn.done;
      return void (await this.#sequel);
    }
    if (answered === messages) return;
    const elsewhere = this.keeper?.elsewhere;
    if (elsewhere) return elsewhere.reply(reply, options);
    this.replies.push(reply);
    await this.store.subscribers.batch(() => {
      this.store.show(answered);
      return this.goOnIfAnswered(options);
    });
    await this.keeper?.save();
  }

  async goOnIfAnswered(options?: RequestOptions): Promise<void> {
    const { messages, pending } = this.store.getState();
    if (pending.length > 0) return;
    try {
      let isWanted = this.options.sendAutomaticallyWhen?.({ messages }) ?? true;
      if (typeof isWanted !== "boolean") isWanted = await this.track(Promise.resolve(isWanted));
      if (!isWanted || this.turn || this.store.getState().messages !== messages) return;
    } catch (error) {
      return report(error);
    }
    return this.resume(options);
  }

  /** Sends the first of this chat's own queued messages, if nothing holds it. */
  sendNext(): void {
    const { queue, store } = this;
    const next = queue.entries.find((entry) => entry.resolve);
    const isBusy = this.turn ?? this.keeper?.elsewhere;
    if (!next || isBusy || queue.isHeld || store.getState().pending.length > 0) return;
    void this.sendQueued(next);
  }

  sendQueued({ draft, options, resolve }: Queued): Promise<void> {
    return this.store.subscribers.batch(() => {
      // The run comes first, so that a listener of the queue finds the chat busy.
      const run = this.send(draft, options);
      this.queue.take(draft.message.id);
      resolve?.(run);
      return run;
    });
  }

  #announce(event: AgentEvent, turn?: Turn): void {
    announceEvent(this.options, event, turn);
    this.store.announce(event);
  }

  #ended(turn: Turn, done: AgentEvent & { result: Result }): void {
    const { store } = this;
    const { status, steps, messages } = done.result;
    const earlyReplies = this.#earlyReplies.splice(0);
    const isCut = status === "aborted" || status === "error";
    this.turn = this.#sequel = undefined;
    this.steers = [];
    if (isCut) this.queue.hold();
    store.subscribers.batch(() => {
      const error = status === "error" ? turn.failure : undefined;
      store.display.update({ status: error ? "error" : "ready", error });
      // A blocked edit is gone, and no other message would lead back to its earlier version.
      if (
        status === "blocked" &&
        !store.getState().branches[turn.request.draft?.message.id ?? ""]
      ) {
        store.tree.record(messages, "keep");
        store.show(store.tree.pathThrough(messages.at(-1)?.id ?? ""));
      }
      store.subscribers.notify(true);
    });
    this.#announce(done, turn);
    announceEnd(this.options, turn, done.result);

    // Any of those listeners may have started the next run.
    if (this.turn || isCut) return;
    if (status === "paused") {
      this.#sequel = Promise.all(earlyReplies.map((early) => this.reply(...early).catch(report)));
    } else if (status === "complete" && steps.length > 0 && this.options.sendAutomaticallyWhen) {
      this.#sequel = this.track(this.goOnIfAnswered().then(() => this.sendNext()));
    } else {
      this.sendNext();
    }
  }
}
