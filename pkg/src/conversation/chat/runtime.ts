// Feeds the conversation machine, publishes its state, and carries out its effects.

import { report } from "../../shim/error.js";
import type { Message } from "../../shim/message.js";
import { randomId } from "../../shim/random.js";
import { type StateChange, Display, type StateChannel } from "../../shim/run/display.js";
import type { Draft } from "../../shim/run/input.js";
import type { ChatPort as Port } from "../thread/backend.js";
import type { ChatState } from "../../shim/run/state.js";
import type { ThreadHost, ThreadStore } from "../thread/backend.js";
import { Turn } from "../../shim/run/turn.js";
import type { AgentEvent } from "../../shim/run/types.js";
import { branchesOf, treeOf } from "../thread/tree.js";
import { Listeners } from "./listeners.js";
import { isBusy, probeOf, snapshotOf, visibleTree } from "./machine/selectors.js";
import type { Command, Conversation, Effect, Input } from "./machine/state.js";
import { step } from "./machine/step.js";
import { blankFields, callFields, project } from "./projection.js";
import { Subscribers } from "./subscribers.js";
import { Tasks } from "./tasks.js";
import type { ChatOptions } from "./types.js";

type EffectOf<Type> = Extract<Effect, { type: Type }>;

export class Runtime {
  state: Conversation;
  turn: Turn | undefined;
  /** The last run found nothing to resume. */
  wasSkipped = false;
  store: ThreadStore | undefined;
  readonly listeners: Listeners;
  readonly subscribers: Subscribers<ChatState> = new Subscribers(() => this.read());
  readonly tasks: Tasks = new Tasks((loading) => this.#display.update({ loading }));
  /** By id, the drafts whose attachments are being read. */
  readonly reading: Map<string, Draft> = new Map();
  readonly #display: Display;
  /** Resolves when no attachment is being read. */
  #reads: Promise<void> = Promise.resolve();
  /** A driver's change, and the same change passed through the machine. */
  #expected: [StateChange, StateChange] | undefined;
  #leaseRequest: AbortController | undefined;
  /** Resolves the task that stands for the deferred commands. */
  #endDeferral: (() => void) | undefined;

  constructor(
    initial: ChatState,
    readonly port: Port,
    readonly options: ChatOptions,
    /** Told of each run that completes, before the app is. */
    private readonly onReply: (messages: Message[]) => void,
  ) {
    const tree = treeOf(initial.messages);
    const { reattaches, keepsHistory, forgetsGrants } = port;
    this.state = {
      traits: { isRemote: !port.initial, reattaches, keepsHistory, forgetsGrants },
      phase: { name: "idle" },
      tree,
      unsent: [],
      isHeld: false,
      deferred: [],
      replies: [],
      selection: {},
    };
    const calls = callFields({ ...initial, messages: [] }, tree.path);
    const branches = branchesOf(tree, {});
    this.#display = new Display({ ...initial, ...calls, messages: tree.path, branches });
    this.#display.onChange = this.subscribers.notify;
    this.listeners = new Listeners(options);
  }

  readonly read = (): ChatState => this.#display.read();

  /** Whatever a driver or a store reports passes through the machine before it is visible. */
  readonly channel: StateChannel = {
    read: this.read,
    expect: (change, isUrgent = false) => {
      if (this.#expected?.[0] !== change) {
        this.#expected = [change, (state) => this.#accept(change(state))];
      }
      this.#display.expect(this.#expected[1], isUrgent);
      this.store?.changed?.(isUrgent);
    },
    update: (fields) => {
      this.subscribers.batch(() => {
        this.#display.update({ error: undefined, ...this.#accept({ ...this.read(), ...fields }) });
        if (fields.status) this.dispatch({ type: "error", error: fields.error });
      });
      if (fields.messages) this.store?.changed?.(true);
    },
  };

  readonly host: ThreadHost = {
    display: this.channel,
    snapshot: () => (this.read(), snapshotOf(this.state)),
    report: (news) => this.dispatch({ type: "news", news }),
    emit: (event) => this.listeners.emit(event),
    wantsRaw: () => this.listeners.listening === "raw",
    requestListener: () => (this.listeners.wantsRequests ? this.listeners.emit : undefined),
    adopt: (drive, trigger = "send") => {
      if (isBusy(this.state) || this.state.deferred.length > 0) return undefined;
      void this.command({ type: "adopt", drive, trigger });
      return this.turn;
    },
    stopRun: async () => {
      const { name } = this.state.phase;
      if (name !== "running" && name !== "acquiring") return;
      this.dispatch({ type: "command", command: { type: "stop" } });
      await this.turn?.done;
    },
    leave: async () => {
      do {
        this.dispatch({ type: "leave" });
        await Promise.all([this.turn?.done, this.#reads]);
      } while (this.turn);
    },
    track: this.tasks.track,
    load: this.tasks.load,
  };

  /** Resolves when the command has had its effect, and that is saved. */
  command(command: Command, draft?: Draft): Promise<void> {
    if (draft?.whole) this.#attach(draft, draft.whole);
    return new Promise((ticket) => {
      this.dispatch({ type: "command", command: { ...command, ticket }, draft });
    });
  }

  /**
   * The app's code runs only once the step is over and its state is published. So it may call
   * back in, and that input is dealt with in full before it returns.
   */
  dispatch(input: Input): void {
    const shown = this.read();
    const before = this.state;
    const [after, effects] = step(before, input);
    this.state = after;
    const fields = project(shown, before, after, this.port);
    const signals = this.subscribers.batch(() => {
      const openedId = input.type === "news" ? input.news.openedId : undefined;
      if (openedId !== undefined) this.#display.update(blankFields(openedId));
      this.#display.update({ ...fields, ...callFields(this.read(), visibleTree(after).path) });
      this.#trackDeferred();
      const made = effects.map((effect) => this.#carryOut(effect));
      this.store?.changed?.(true);
      return made;
    });
    for (const signal of signals) signal?.();
    if (fields.queue)
      this.listeners.emit({ type: "queue.updated", count: this.read().queue.length });
  }

  /** `settled` waits for a command that waits for another tab's run. */
  #trackDeferred(): void {
    if (this.state.deferred.length === 0) {
      this.#endDeferral?.();
      this.#endDeferral = undefined;
    } else if (!this.#endDeferral) {
      void this.tasks.track(new Promise<void>((end) => (this.#endDeferral = end)));
    }
  }

  /** This runs while the state is being read, so it tells nobody. Progress has no effects. */
  #accept(changed: ChatState): ChatState {
    const { messages, status, error } = changed;
    const before = this.state;
    const isStreaming = status === "streaming";
    [this.state] = step(before, { type: "progress", messages, isStreaming, error });
    const accepted = { ...changed, ...project(changed, before, this.state, this.port) };
    if (!accepted.error) delete accepted.error;
    return accepted;
  }

  /** Returns what must wait until subscribers have been told, since it makes the run emit events. */
  #carryOut(effect: Effect): (() => unknown) | void {
    const { turn, store } = this;
    switch (effect.type) {
      case "acquire":
        return this.#acquire(effect);
      case "release":
        this.#leaseRequest?.abort();
        return store?.release?.(!!effect.isDetached);
      case "start":
        this.#leaseRequest?.abort();
        return this.#start(effect);
      case "abort":
        return () => turn?.abort();
      case "detach":
        return () => turn?.detach();
      case "stopOtherRun":
        return void store?.stop?.();
      case "steer":
        return () => this.tasks.track(this.#steer(turn as Turn, effect.draft));
      case "decide":
        return this.#decide(effect);
      case "settle":
        for (const ticket of effect.tickets) ticket?.(store?.save?.().then(() => {}));
    }
  }

  #acquire({ intent, kind }: EffectOf<"acquire">): void {
    const { store, state } = this;
    if (state.phase.name !== "acquiring" || state.phase.intent !== intent) return;
    const grant = (): void => this.dispatch({ type: "acquired", intent, spareId: randomId() });
    if (!store?.acquire) return grant();
    const { signal } = (this.#leaseRequest = new AbortController());
    void store.acquire({ kind, signal, grant, proposal: () => snapshotOf(this.state, true) });
  }

  #start({ request, drive = this.port.drive }: EffectOf<"start">): void {
    const turn: Turn = new Turn(
      { drive, onEvent: this.port.onEvent },
      this.channel,
      {
        ...request,
        // A retry must not go ahead of the files that its message is still waiting for.
        draft: request.draft ?? this.reading.get(this.state.tree.path.at(-1)?.id ?? ""),
        surface: "chat",
        canReset: true,
        selection: () => this.state.selection,
        checkpoint: async () => (await this.store?.save?.()) ?? true,
        listening: () => this.listeners.listening,
        wantsRequests: () => this.listeners.wantsRequests,
      },
      (event) => this.#hear(turn, event),
    );
    this.turn = turn;
    void this.tasks.track(turn.done);
  }

  #hear(turn: Turn, event: AgentEvent): void {
    if (event.type === "run.start" && probeOf(this.state.phase)) this.dispatch({ type: "started" });
    if (event.type !== "run.done") return this.listeners.announce(event, turn);
    const { status, steps } = event.result;
    const error = status === "error" ? turn.failure : undefined;
    this.turn = undefined;
    this.wasSkipped = turn.isSkipped;
    this.dispatch({ type: "finished", status, error, isStored: !!this.store?.save });
    if (turn.isSkipped) return this.dispatch({ type: "proceed" });
    if (status === "complete") this.onReply(event.result.messages);
    this.listeners.announce(event, turn);
    this.listeners.announceEnd(turn, event.result);
    const mayGoOn =
      status === "complete" && steps.length > 0 && !!this.options.sendAutomaticallyWhen;
    this.dispatch({ type: "proceed", mayGoOn });
  }

  async #steer(turn: Turn, draft: Draft): Promise<void> {
    const taken = await turn.steer(draft).catch(() => false);
    const outcome = taken === "blocked" ? taken : taken ? "taken" : "refused";
    this.dispatch({ type: "steered", id: draft.message.id, outcome });
  }

  #decide({ phase, resume }: EffectOf<"decide">): void {
    const decide = (isWanted: boolean): void => {
      this.dispatch({ type: "decided", phase, isWanted, resume });
    };
    const refuse = (error: unknown): false => (report(error), false);
    let answer: boolean | PromiseLike<boolean>;
    try {
      answer = this.options.sendAutomaticallyWhen?.({ messages: this.read().messages }) ?? true;
    } catch (error) {
      answer = refuse(error);
    }
    if (typeof answer === "boolean") decide(answer);
    else void this.tasks.track(Promise.resolve(answer).catch(refuse).then(decide));
  }

  #attach(draft: Draft, whole: Promise<Message>): void {
    this.reading.set(draft.message.id, draft);
    const read = whole.then((message) => {
      this.reading.delete(message.id);
      this.dispatch({ type: "attached", message });
    });
    this.#reads = this.tasks.track(this.#reads.then(() => read));
  }
}
