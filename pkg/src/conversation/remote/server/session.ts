// One open thread: the copy of it, its stream, and the run that is on show.

import { type Message, withNotes } from "../../../shim/message.js";
import { randomId } from "../../../shim/random.js";
import type { Draft } from "../../../shim/run/input.js";
import type { ChatState } from "../../../shim/run/state.js";
import type {
  Answer,
  Choices,
  JsonCommand,
  OutputHeader,
  ThreadUpdate,
} from "../../../shim/run/thread-protocol.js";
import type { Turn } from "../../../shim/run/turn.js";
import { choicesOf } from "../../../shim/remote/choices.js";
import { replaceMessage } from "../../../shim/remote/messages.js";
import type { Client, Extras, RequestFailure } from "./client.js";
import { commandFor, unsentIn } from "./commands.js";
import type { ThreadCopy } from "./copy.js";
import { Feed, type FeedListener } from "./feed.js";
import { ServerRun } from "./run.js";

type WithoutThread<Each> = Each extends { threadId: string } ? Omit<Each, "threadId"> : never;

/** What a chat does for its open thread. A call outside any chat has none. */
export interface SessionHost {
  /** The copy has changed, or a run has ended. */
  updated(): void;
  /** Begins a turn for a run that the page did not ask for. `undefined` if it cannot now. */
  adopt(header: OutputHeader): Turn | undefined;
  connection(state: ChatState["connection"]): void;
  /** Whether an idle thread should be watched. */
  isWatching(): boolean;
}

export class Session implements FeedListener {
  run: ServerRun | undefined;
  /** The requests of the messages that this page has posted. */
  readonly own = new Set<string>();
  readonly feed: Feed;
  /** The request whose run the user has stopped. The server is told until that run is over. */
  #stopped: string | undefined;
  #isStopping = false;
  #isClosed = false;
  /** Posts that add a message go in order. */
  #posting: Promise<unknown> = Promise.resolve();
  #onHeard: (() => void) | undefined;

  constructor(
    private readonly client: Client,
    readonly copy: ThreadCopy,
    private readonly host?: SessionHost,
  ) {
    this.feed = new Feed(client, copy, this);
  }

  /** Whether a run is live that the page should show. */
  get isRunning(): boolean {
    const { running } = this.copy.state;
    return !!running && running !== this.#stopped;
  }

  drive(turn: Turn): void {
    const command = commandFor(turn, this.copy);
    const run = this.#show(turn.runId, turn);
    if (!command) return run.settle("complete");
    this.own.add(turn.runId);
    this.feed.start(command, turn.request);
  }

  /** A turn is about to be posted. Later messages wait until it has arrived, or `stopWaiting`. */
  expectTurn(): void {
    const heard = new Promise<void>((resolve) => (this.#onHeard = resolve));
    this.#posting = Promise.all([this.#posting, heard]);
  }

  stopWaiting(): void {
    this.#onHeard?.();
  }

  /** Posts after the messages that are on their way. */
  inOrder<Value>(post: () => Promise<Value>): Promise<Value> {
    const posted = this.#posting.then(post);
    this.#posting = posted.catch(() => {});
    return posted;
  }

  async ask(command: WithoutThread<JsonCommand>, extras?: Extras): Promise<Answer> {
    const { id: threadId, state } = this.copy;
    const whole = { ...command, threadId, since: state.revision } as JsonCommand;
    const answer = await this.client.ask(whole, extras);
    if (answer.thread) this.#apply(answer.thread);
    return answer;
  }

  /** Resolves once the server has the message. */
  enqueue(
    draft: Draft,
    fields: Choices & { requestId: string; steer?: boolean },
    extras?: Extras,
  ): Promise<unknown> {
    this.own.add(fields.requestId);
    return this.inOrder(async () => {
      const message = await (draft.whole ?? draft.message);
      this.copy.expect([message]);
      return this.ask({ op: "queue", message, ...fields }, extras);
    });
  }

  /** Leaves the run to the server. */
  close(): void {
    this.#isClosed = true;
    this.run?.detach();
    this.feed.close();
    this.stopWaiting();
  }

  thread(update: ThreadUpdate): void {
    if (this.run) this.stopWaiting();
    this.#apply(update);
    this.#pushStop();
  }

  output(position: number, data: string): void {
    if (position > 0) return this.run?.read(data);
    const header = JSON.parse(data.slice("data: ".length)) as OutputHeader;
    const { requestId } = header;
    if (this.run?.requestId !== requestId) {
      this.drained();
      if (requestId === this.#stopped) return;
      const turn = this.host?.adopt(header);
      if (!turn) return this.feed.close();
      this.#show(requestId, turn);
    }
    const run = this.run as ServerRun;
    run.begin(header, this.messagesFor(header, run.turn.display.read().messages));
  }

  drained(): void {
    const { run } = this;
    const { ended, deleted } = this.copy.state;
    if (!run || run.turn.result) return;
    const status = ended?.requestId === run.requestId ? ended.status : "complete";
    run.settle(deleted ? "aborted" : status);
  }

  failed(failure: RequestFailure): void {
    const { run } = this;
    if (!run) return;
    const last = unsentIn(run.turn.display.read().messages, this.copy).at(-1);
    const isRefused = failure.status === 400 || failure.status === 413;
    if (last && isRefused) replaceMessage(run.turn, withNotes(last, { refused: true }));
    run.fail(failure);
  }

  connection(state: ChatState["connection"]): void {
    if (!this.#isClosed) this.host?.connection(state);
  }

  hasTurn(): boolean {
    return !!this.run && !this.run.turn.result;
  }

  isWanted(): boolean {
    const { revision, deleted } = this.copy.state;
    if (this.#isClosed || deleted) return false;
    const mayExist = revision > 0 || this.own.size > 0;
    return (
      !!this.run || this.isRunning || !!this.#stopped || (mayExist && !!this.host?.isWatching())
    );
  }

  /** What a lease's output is applied to. The server may have put a message after newer ones. */
  messagesFor({ parentId, resumed }: OutputHeader, shown: Message[]): Message[] {
    const end = shown.findLastIndex(({ id }) => id === parentId) + 1;
    const stored = this.copy.treeTo(parentId).path;
    const isSame = end > 0 && (stored.length === 0 || stored.length === end);
    const before = isSame
      ? shown.slice(0, end)
      : stored.length > 0
        ? stored
        : this.copy.treeTo(this.copy.state.head).path;
    return resumed ? [...before, resumed] : before;
  }

  #show(requestId: string, turn: Turn): ServerRun {
    const run = (this.run = new ServerRun(requestId, turn, this.client, {
      stop: () => {
        this.#stopped = requestId;
        this.#pushStop();
      },
      steer: async (message) => {
        const fields = { ...choicesOf(turn), requestId: randomId(), steer: true };
        return !!(await this.enqueue({ message }, fields, turn.request));
      },
    }));
    // `done` settles before the chat's own actions do, so they resolve with the server's messages.
    void turn.done.then(() => {
      if (this.run === run) this.run = undefined;
      if (!this.isWanted()) this.feed.close();
      if (!this.#isClosed) this.host?.updated();
    });
    return run;
  }

  #apply(update: ThreadUpdate): void {
    if (!this.copy.apply(update)) return;
    const { running, ended } = this.copy.state;
    if (ended?.requestId === this.#stopped && running !== this.#stopped) this.#stopped = undefined;
    if (!this.#isClosed) this.host?.updated();
  }

  #pushStop(): void {
    const requestId = this.#stopped;
    if (!requestId || this.#isStopping || this.copy.state.running !== requestId) return;
    this.#isStopping = true;
    // One that fails is posted again when the stream is next heard from.
    void this.ask({ op: "stop", requestId })
      .catch(() => {})
      .then(() => (this.#isStopping = false));
  }
}
