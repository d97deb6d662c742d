// One open thread: what the server has confirmed of it, its stream, and the run that is on show.

import type { Failure } from "../../../../generated/types.js";
import type { Message } from "../../../shim/message.js";
import type { ChatState } from "../../../shim/run/state.js";
import type { Drive, ActiveRun } from "../../../shim/run/active-run.js";
import type { Extras } from "../../thread/backend.js";
import {
  type FileReference,
  type OutputHeader,
  type PostedOperation,
  type ThreadUpdate,
  messagesIn,
} from "../../thread/protocol.js";
import type { Client, RequestFailure } from "./client.js";
import type { ConfirmedThread } from "./confirmed.js";
import { Feed, type FeedListener } from "./feed.js";
import { type RunCommands, ServerRun } from "./run.js";

export interface SessionHost extends RunCommands, Pick<FeedListener, "list"> {
  /** The confirmed thread or the connection has changed, or a run has ended. */
  updated(): void;
  /** Begins a turn that shows this run, and is driven by `drive`. `undefined` if it cannot now. */
  adopt(header: OutputHeader, messages: Message[], drive: Drive): ActiveRun | undefined;
  failed(failure: RequestFailure): void;
  /** Whether the stream is wanted even if none of this page's own runs is live. */
  isWatching(): boolean;
}

export class Session implements FeedListener {
  run: ServerRun | undefined;
  /** As the last run on show told of it. A page may know more than the server stores, such as a file's name. */
  lastFailure: { requestId: string; failure: Failure } | undefined;
  connectionState: ChatState["connection"] = "idle";
  /** The ids of the operations that this page has posted, which name their runs. */
  readonly own = new Set<string>();
  readonly feed: Feed;
  readonly list: FeedListener["list"];
  /** The runs whose output has been shown to its end, or is no longer to be had. */
  readonly #played = new Set<string>();
  /** What the stream has brought while the turn on show was not yet ready for it. */
  #backlog: (() => void)[] | undefined;
  #isClosed = false;

  constructor(
    private readonly client: Client,
    readonly confirmed: ConfirmedThread,
    private readonly host: SessionHost,
  ) {
    this.list = host.list;
    this.feed = new Feed(client, confirmed, this);
    this.#noteLiveRun();
  }

  /** Whether this run has output that is yet to be shown. */
  isPlaying(requestId: string | undefined): boolean {
    const { running } = this.confirmed.latest;
    return (
      !!requestId && [running, this.run?.requestId, this.#missed?.requestId].includes(requestId)
    );
  }

  /** Posts an operation once. With `isStream`, the response becomes the thread's stream. */
  async post(
    command: PostedOperation,
    extras: Extras | undefined,
    isStream = false,
  ): Promise<void> {
    const { confirmed } = this;
    if (command.requestId && command.op !== "stop") this.own.add(command.requestId);
    confirmed.expect(messagesIn(command));
    if (command.op === "send" && command.branch) {
      command = {
        ...command,
        add: command.add.map((message) => this.#withFileReferences(message)),
      };
    }
    if (isStream) return this.feed.post(command, extras);
    const aside = { ...command, since: confirmed.latest.revision, stream: false } as const;
    const { thread } = await this.client.askOnce(aside, extras);
    if (thread) this.thread(thread);
    if (!this.feed.isOpen || this.connectionState !== "open") this.feed.refresh();
  }

  /** Makes this turn show the run. */
  show(requestId: string, activeRun: ActiveRun): ServerRun {
    const run = (this.run = new ServerRun(requestId, activeRun, this.client, this.host));
    void activeRun.done.then(() => {
      if (this.confirmed.latest.running !== requestId) this.#played.add(requestId);
      if (this.run === run) this.run = undefined;
      this.lastFailure = activeRun.failure && { requestId, failure: activeRun.failure };
      if (!this.isWanted()) this.feed.refresh();
      if (!this.#isClosed) this.host.updated();
    });
    return run;
  }

  /** Leaves the run to the server. */
  close(): void {
    this.#isClosed = true;
    this.run?.detach();
    this.feed.refresh();
  }

  thread(update: ThreadUpdate): void {
    const isNews = this.confirmed.take(update);
    this.#noteLiveRun();
    if (!isNews || this.#isClosed) return;
    // A quick run can be over before its stream is open, and its own page must still hear its events.
    const missed = this.#missed;
    if (missed && !this.feed.cursor) {
      this.feed.cursor = { lease: missed.lease, position: 0 };
      this.feed.refresh();
    }
    this.host.updated();
  }

  output(position: number, data: string): void {
    if (this.#backlog) return void this.#backlog.push(() => this.output(position, data));
    if (position > 0) return this.run?.read(data);
    const header = JSON.parse(data) as OutputHeader;
    const { requestId, parentId, resumed } = header;
    if (this.run?.requestId !== requestId) this.#settle();
    if (this.#played.has(requestId) || this.#isClosed) return;
    const history = this.confirmed.historyOf(parentId);
    const messages = resumed ? [...history, resumed] : history;
    if (this.run?.requestId === requestId) return this.run.begin(header, messages);
    const backlog = [(): void => run.begin(header, messages)];
    const catchUp = async (): Promise<void> => {
      if (this.#backlog !== backlog) return;
      this.#backlog = undefined;
      for (const step of backlog) step();
    };
    const activeRun = this.host.adopt(header, messages, catchUp);
    // The next stream begins at the start of the run again.
    if (!activeRun) return void (this.feed.cursor = undefined);
    this.#backlog = backlog;
    const run = this.show(requestId, activeRun);
    void activeRun.done.then(catchUp);
  }

  drained(ended = this.confirmed.latest.ended): void {
    if (this.#backlog) return void this.#backlog.push(() => this.drained(ended));
    this.#settle();
    if (ended) this.#played.add(ended.requestId);
    if (!this.#isClosed) this.host.updated();
  }

  failed(failure: RequestFailure): void {
    this.host.failed(failure);
    this.run?.fail(failure);
  }

  connection(state: ChatState["connection"]): void {
    if (state === this.connectionState || this.#isClosed) return;
    this.connectionState = state;
    this.host.updated();
  }

  awaitsOutput(): boolean {
    return (!!this.run && !this.run.activeRun.result) || !!this.#missed;
  }

  isWanted(): boolean {
    const { deleted, running = "", queue } = this.confirmed.latest;
    if (this.#isClosed || deleted) return false;
    const runIds = [running, this.run?.requestId ?? "", ...queue.map(({ requestId }) => requestId)];
    return this.host.isWatching() || !!this.#missed || runIds.some((id) => this.own.has(id));
  }

  /** This page's own run, if it has ended and has not been shown. */
  get #missed(): ThreadUpdate["ended"] {
    const { ended } = this.confirmed.latest;
    return ended && this.own.has(ended.requestId) && !this.#played.has(ended.requestId)
      ? ended
      : undefined;
  }

  /** A run that was seen live is shown, even if it is over by the time that the stream is open. */
  #noteLiveRun(): void {
    const { lease } = this.confirmed.latest;
    if (lease) this.feed.cursor ??= { lease, position: 0 };
  }

  /** Ends the turn on show, for which no more output will come. */
  #settle(): void {
    const { run } = this;
    const { ended, deleted } = this.confirmed.latest;
    if (!run || run.activeRun.result) return;
    const status = ended?.requestId === run.requestId ? ended.status : "complete";
    run.settle(deleted ? "aborted" : status);
  }

  /** An edit keeps the files of its original, which need not be uploaded again. */
  #withFileReferences(message: Message): Message {
    const parts = message.parts.map((part): typeof part | FileReference => {
      if (part.type !== "file") return part;
      for (const node of this.confirmed.state.tree.nodes.values()) {
        const index = node.message.parts.findIndex(
          (one) => one.type === "file" && one.filename === part.filename && one.url === part.url,
        );
        if (index >= 0) return { type: "file", sameAs: [node.message.id, index] };
      }
      return part;
    });
    return { ...message, parts } as Message;
  }
}
