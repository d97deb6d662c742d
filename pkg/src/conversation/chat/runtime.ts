// Feeds the conversation machine, publishes its state, and carries out its effects.

import { fatal } from "../../shim/error.js";
import type { Message } from "../../shim/message.js";
import { randomId } from "../../shim/random.js";
import { type StateChange, Display, type StateChannel } from "../../shim/run/display.js";
import type { Draft } from "../../shim/run/input.js";
import type { Abilities, ChatState } from "../../shim/run/state.js";
import { ActiveRun } from "../../shim/run/active-run.js";
import type { Task, TaskKeeper } from "../../shim/run/task.js";
import type { AgentEvent, Reply } from "../../shim/run/types.js";
import type { ChatPort, ThreadActions, ThreadBackend } from "../thread/backend.js";
import type { ChatOperation } from "../thread/chat-rules.js";
import { newThread } from "../thread/state.js";
import { branchesOf, headOf } from "../thread/tree.js";
import { Listeners } from "./listeners.js";
import { probeOf, visibleThread } from "./machine/selectors.js";
import type { Command, Conversation, Effect, Input, Intent, LaterSteps } from "./machine/state.js";
import { step } from "./machine/step.js";
import { callFields, project } from "./projection.js";
import { Subscribers } from "./subscribers.js";
import { ChatActivity } from "./activity.js";
import type { Chat, ChatOptions, LaterActions } from "./types.js";

/** What only a conversation with a reply in it needs. */
export interface Later {
  steps: LaterSteps;
  createActions(runtime: Runtime): LaterActions;
  resume(runtime: Runtime, fields: Partial<Intent & { type: "resume" }>): Promise<void>;
  decide(runtime: Runtime, effect: EffectOf<"decide">): void;
  keeperOf(runtime: Runtime, isBeginning: boolean): Promise<TaskKeeper> | undefined;
  openTasks(runtime: Runtime): Promise<ChatTasks>;
  longerOf(known: Message | undefined, other: Message): Message | undefined;
  rehearse(createChat: (options: ChatOptions) => Chat): void;
}

/** The tasks of a chat whose loop runs in the page. */
export interface ChatTasks {
  /** Of the open thread. */
  keeper(): Promise<TaskKeeper>;
  /** Resolves once the state has the open thread's. */
  show(): Promise<void>;
  answer(reply: Reply): Promise<boolean>;
  cancel(id: string): Promise<void>;
  /** Of every branch, as they are stored now. */
  read(threadId: string): Promise<Task[]>;
  erase(threadId: string): Promise<void>;
  close(): void;
}

/** Once one chat has loaded it, no chat waits for it. */
let later: Later | undefined;

type EffectOf<Type> = Extract<Effect, { type: Type }>;

export class Runtime {
  state: Conversation;
  activeRun: ActiveRun | undefined;
  /** The last run found nothing to resume. */
  wasSkipped = false;
  backend: ThreadBackend | undefined;
  /** Set once a thread has had a task. */
  pageTasks: Promise<ChatTasks> | undefined;
  /** Set with the backend. */
  actOnThreads: ((name: keyof ThreadActions, values: unknown[]) => Promise<unknown>) | undefined;
  readonly listeners: Listeners;
  readonly subscribers: Subscribers<ChatState> = new Subscribers(() => this.read());
  readonly activity: ChatActivity = new ChatActivity((loading) =>
    this.#display.update({ loading }),
  );
  /** By id, the drafts whose attachments are being read. */
  readonly reading: Map<string, Draft> = new Map();
  /** With our handler and no `id`, what is stored belongs to the user whom the handler confirms. */
  readonly isPerUser: boolean;
  readonly #display: Display;
  /** Resolves when no attachment is being read. */
  reads: Promise<void> = Promise.resolve();
  /** A driver's change, and the same change passed through the machine. */
  #expected: [StateChange, StateChange] | undefined;
  #leaseRequest: AbortController | undefined;
  /** Resolves the task that stands for the deferred commands. */
  #endDeferral: (() => void) | undefined;
  /** The longest version of the run's reply that a retry took back. */
  #withdrawn: Message | undefined;
  /** A run asks for its first checkpoint once its input guardrails have passed. */
  #hasCheckpoint = false;

  constructor(
    initial: ChatState,
    readonly port: ChatPort,
    readonly options: ChatOptions,
    private readonly importLater: () => Promise<Later>,
    /** Told of each run that completes, before the app is. */
    private readonly onReply: (messages: Message[]) => void,
  ) {
    const thread = newThread(initial.messages);
    const { tree } = thread;
    const { reattaches, keepsHistory, forgetsGrants } = port;
    this.state = {
      traits: { isRemote: !port.initial, reattaches, keepsHistory, forgetsGrants },
      phase: { name: "idle" },
      thread,
      senders: [],
      deferred: [],
      replies: [],
    };
    const calls = callFields({ ...initial, messages: [] }, tree.path);
    const branches = branchesOf(tree, {});
    this.#display = new Display({ ...initial, ...calls, messages: tree.path, branches });
    this.#display.onChange = this.subscribers.notify;
    this.isPerUser = !!port.ownsHistory || (!!port.confirmUser && options.id === undefined);
    this.listeners = new Listeners(options);
  }

  readonly read = (): ChatState => this.#display.read();

  /** Whatever a driver or a backend reports passes through the machine before it is visible. */
  readonly channel: StateChannel = {
    read: this.read,
    expect: (change, isUrgent = false) => {
      if (this.#expected?.[0] !== change) {
        this.#expected = [change, (state) => this.#accept(change(state))];
      }
      this.#display.expect(this.#expected[1], isUrgent);
      this.backend?.scheduleSave?.(isUrgent);
    },
    update: (fields) => {
      this.subscribers.batch(() => {
        this.#display.update({ error: undefined, ...this.#accept({ ...this.read(), ...fields }) });
        if (fields.status) this.dispatch({ type: "error", error: fields.error });
      });
      if (fields.messages) this.backend?.scheduleSave?.(true);
    },
    onWithdraw: (reply) => (this.#withdrawn = later?.longerOf(this.#withdrawn, reply)),
  };

  /** Resolves when the command has had its effect, and that is saved. */
  command(command: Command, draft?: Draft): Promise<void> {
    if (draft?.whole) this.#attach(draft, draft.whole);
    return this.carryOut(command, draft);
  }

  /** A server that keeps the thread takes the machine's place here. */
  carryOut = (command: Command, draft?: Draft): Promise<void> =>
    new Promise((ticket) =>
      this.dispatch({ type: "command", command: { ...command, ticket }, draft }),
    );

  /** All that only a conversation with a reply in it needs. Actions wait while that loads. */
  withLater<Value>(use: (loaded: Later) => Value): Value | Promise<Value> {
    if (later) return use(later);
    const loading = this.activity.load(this.loadLater());
    loading.catch(() => {});
    return this.activity.whenLoaded(() =>
      later ? use(later) : loading.then(use),
    ) as Promise<Value>;
  }

  async loadLater(): Promise<Later> {
    return (later = await this.importLater());
  }

  readonly need = (ability: keyof Abilities, action: string): void => {
    if (!this.read().abilities[ability])
      throw fatal("unsupported", `This backend cannot ${action}.`);
  };

  /** Applies an operation that need not wait for a run. */
  change(operation: ChatOperation): void {
    this.dispatch({ type: "change", operation });
  }

  /**
   * The app's code runs only once the step is over and its state is published. So it may call
   * back in, and that input is dealt with in full before it returns. `reset` is for another thread.
   */
  dispatch(input: Input, reset?: Partial<ChatState>): void {
    const shown = this.read();
    const before = this.state;
    const [after, effects] = step({ ...before, later: later?.steps }, input);
    this.state = after;
    const fields = project(shown, before, after, this.port);
    const signals = this.subscribers.batch(() => {
      if (reset) this.#display.update(reset);
      const calls = callFields(this.read(), visibleThread(after).tree.path);
      this.#display.update({ ...fields, ...calls });
      this.#trackDeferred();
      const made = effects.map((effect) => this.#perform(effect));
      this.backend?.scheduleSave?.(true);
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
      void this.activity.track(new Promise<void>((end) => (this.#endDeferral = end)));
    }
  }

  /** This runs while the state is being read, so it tells nobody but the backend. */
  #accept(changed: ChatState): ChatState {
    const { messages, status, error } = changed;
    const before = this.state;
    const isStreaming = status === "streaming";
    const [after, effects] = step(before, { type: "progress", messages, isStreaming, error });
    this.state = after;
    for (const effect of effects) this.#perform(effect);
    const accepted = { ...changed, ...project(changed, before, this.state, this.port) };
    if (!accepted.error) delete accepted.error;
    return accepted;
  }

  /** Returns what must wait until subscribers have been told, since it makes the run emit events. */
  #perform(effect: Effect): (() => unknown) | void {
    const { activeRun, backend } = this;
    switch (effect.type) {
      case "commit":
        return backend?.commit?.(effect.operation, effect.changed);
      case "acquire":
        return this.#acquire(effect);
      case "release":
        this.#leaseRequest?.abort();
        return backend?.release?.(!!effect.isDetached);
      case "start":
        this.#leaseRequest?.abort();
        return this.#start(effect);
      case "abort":
        return () => activeRun?.abort();
      case "detach":
        return () => activeRun?.detach();
      case "stopOtherRun":
        return void backend?.stop?.();
      case "steer":
        return () => this.activity.track(this.#steer(activeRun as ActiveRun, effect.draft));
      case "decide":
        return later?.decide(this, effect);
      case "settle":
        for (const ticket of effect.tickets) ticket?.(backend?.save?.().then(() => {}));
    }
  }

  #acquire({ intent, kind }: EffectOf<"acquire">): void {
    const { backend, state } = this;
    if (state.phase.name !== "acquiring" || state.phase.intent !== intent) return;
    const grant = (): void => this.dispatch({ type: "acquired", intent });
    if (!backend?.acquire) return grant();
    const { signal } = (this.#leaseRequest = new AbortController());
    void backend.acquire({ kind, signal, grant });
  }

  #start({ request, drive = this.port.drive }: EffectOf<"start">): void {
    this.#withdrawn = undefined;
    this.#hasCheckpoint = false;
    const loadAndDrive = async (activeRun: ActiveRun): Promise<void> => {
      // The driver downloads meanwhile, and reports its own failure.
      this.port.warm().catch(() => {});
      await this.loadLater();
      if (!activeRun.result) await drive(activeRun);
    };
    const activeRun: ActiveRun = new ActiveRun(
      { drive: later ? drive : loadAndDrive, onEvent: this.port.onEvent },
      this.channel,
      {
        ...request,
        // A retry must not go ahead of the files that its message is still waiting for.
        draft: request.draft ?? this.reading.get(headOf(this.state.thread.tree)),
        surface: "chat",
        canReset: true,
        selection: () => this.state.thread.selection,
        goal: () => this.state.thread.selection.goal,
        checkpoint: () => {
          this.#hasCheckpoint = true;
          return this.backend?.save?.() ?? true;
        },
        tasks: (isBeginning) => later?.keeperOf(this, isBeginning),
        listening: () => this.listeners.listening,
        wantsRequests: () => this.listeners.wantsRequests,
      },
      (event) => this.#hear(activeRun, event),
    );
    this.activeRun = activeRun;
    void this.activity.track(activeRun.done);
  }

  #hear(activeRun: ActiveRun, event: AgentEvent): void {
    if (event.type === "run.start" && probeOf(this.state.phase)) this.dispatch({ type: "started" });
    // An approved plan has switched it. A backend that keeps the threads sees to that itself.
    if (event.type === "mode.changed" && !this.port.openThreads)
      this.change({ op: "select", mode: event.mode });
    if (event.type !== "run.done") return this.listeners.announce(event, activeRun);
    const { status, steps } = event.result;
    const operation: ChatOperation = {
      op: "finish",
      status,
      failure: status === "error" ? activeRun.failure : undefined,
      withdrawn: this.#withdrawn && { ...this.#withdrawn, id: randomId() },
      isReplay: this.port.reattaches,
      isInputUnchecked: this.port.checksInput && !this.#hasCheckpoint,
      isUnasked: !!activeRun.request.unwatched,
    };
    this.activeRun = undefined;
    this.wasSkipped = activeRun.isSkipped;
    this.dispatch({ type: "finished", operation, isStored: !!this.backend?.save });
    if (activeRun.isSkipped) return this.dispatch({ type: "proceed" });
    if (status === "complete") this.onReply(event.result.messages);
    this.listeners.announce(event, activeRun);
    this.listeners.announceEnd(activeRun, event.result);
    const isAsked = !!this.options.sendAutomaticallyWhen && !this.port.ownsHistory;
    const mayGoOn = isAsked && status === "complete" && steps.length > 0;
    this.dispatch({ type: "proceed", mayGoOn });
  }

  async #steer(activeRun: ActiveRun, draft: Draft): Promise<void> {
    const taken = await activeRun.steer(draft).catch(() => false);
    const outcome = taken === "blocked" ? taken : taken ? "taken" : "refused";
    this.dispatch({ type: "steered", id: draft.message.id, outcome });
  }

  #attach(draft: Draft, whole: Promise<Message>): void {
    this.reading.set(draft.message.id, draft);
    const read = whole.then((message) => {
      this.reading.delete(message.id);
      this.change({ op: "attach", message });
    });
    this.reads = this.activity.track(this.reads.then(() => read));
  }
}
