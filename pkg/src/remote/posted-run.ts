import type { Failure } from "../../generated/types.js";
import { fatal } from "../error.js";
import type { Message } from "../message.js";
import type { Display } from "../run/display.js";
import { pendingOf } from "../run/pending.js";
import type { Engine, Turn } from "../run/turn.js";
import { approvedIn, markStarted, withoutApprovals } from "./approvals.js";
import { Call, type Request } from "./call.js";
import { showHistory } from "./history.js";
import { beginningOf, Core, type CoreHost, type Effect, type RemoteInstance } from "./core.js";
import type { ConnectOptions } from "./options.js";

const NO_CONTENT = 204;

export interface Plan extends Partial<Request> {
  /** What the protocol's decoder needs to know. */
  context?: object;
  onStatus?(status: number): void;
}

/** Says what to send for a turn, if anything. `body` holds the app's own fields. */
export type Planner = (turn: Turn, options: ConnectOptions, body: object) => Plan | undefined;

/** A run that is one request and its response. */
export class PostedRun implements Engine, CoreHost {
  #core: Core | undefined;
  #call: Call | undefined;

  constructor(
    private readonly turn: Turn,
    private readonly options: ConnectOptions,
    private readonly instance: RemoteInstance,
  ) {}

  async start(planner: Planner, body: object): Promise<void> {
    const { turn, options } = this;
    const { resumed } = turn;
    if (pendingOf(resumed).length > 0) return void this.#begin({ isWaiting: true });

    const plan = planner(turn, options, body);
    if (!plan) return this.#begin({ resumed: undefined }).input("skip", null);
    const marked = plan.body ? approvedIn(resumed) : [];
    if (resumed && marked.length > 0) replaceMessage(turn, markStarted(resumed));
    const isSaved = (await turn.request.checkpoint?.()) ?? true;
    if (resumed && marked.length > 0 && (turn.result || !isSaved)) {
      // After a reload the stored call would still be pending, and could be run again.
      replaceMessage(
        turn,
        withoutApprovals(resumed),
        (shown) => shown.status !== "incomplete" || !turn.result,
      );
      if (!turn.result) this.#begin({ isWaiting: true });
    }
    if (turn.result) return;

    const core = this.#begin({ ...plan.context, marked });
    if (turn.result) return;
    const request = { url: options.url, headers: turn.request.headers, isStream: true, ...plan };
    const call: Call = new Call(options, core, request, {
      head({ status }) {
        plan.onStatus?.(status);
        if (status === NO_CONTENT && !plan.body) core.input("skip", null);
        else core.input("head", status);
      },
      bytes: (bytes) => core.read(bytes),
      end(failure) {
        if (!call.isSent) core.input("unsent", null);
        core.input("end", failure ?? null);
      },
    });
    this.#call = call;
  }

  abort(): void {
    if (!this.#call?.isSent) this.#core?.input("unsent", null);
    this.#core?.input("abort", null);
  }

  relisten(): void {
    this.#core?.input("listen", this.turn.listening);
  }

  async steer(): Promise<boolean> {
    throw fatal("unsupported", `The ${this.options.protocol} protocol cannot steer a run.`);
  }

  display(): Display {
    return this.turn.display;
  }

  carryOut(effect: Effect): void {
    if (effect.effect === "disconnect") return this.#call?.close();
    if (effect.effect === "history")
      return showHistory(this.display(), effect.patches, this.turn.messageId);
    if (effect.effect !== "emit") return;
    const { event } = effect;
    if (event.type === "run.start") this.turn.messageId = event.messageId;
    if (event.type === "run.done") {
      this.#call?.close();
      this.#core?.free();
    }
    this.turn.emit(event);
  }

  crash(failure: Failure): void {
    this.#call?.close();
    this.turn.end("error", failure);
  }

  #begin(context: object): Core {
    const { turn } = this;
    const core = (this.#core = new Core(this.instance, this.options, this));
    turn.engine = this;
    this.relisten();
    core.input("begin", { ...beginningOf(turn), ...context });
    return core;
  }
}

export function replaceMessage(
  { display }: Turn,
  message: Message,
  isReplaceable: (shown: Message) => boolean = () => true,
): void {
  const messages = display
    .read()
    .messages.map((shown) => (shown.id === message.id && isReplaceable(shown) ? message : shown));
  display.update({ messages });
}
