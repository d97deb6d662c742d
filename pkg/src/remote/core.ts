// The boundary to the remotes build: inputs go in, and effects come out.

import binary from "../../generated/remote-binary.js";
import createBindings from "../../generated/remote-bindings.js";
import type { Failure, Listening, Patch, Usage } from "../../generated/types.js";
import { type MillraceError, toFailure } from "../error.js";
import type { Message } from "../message.js";
import type { Display } from "../run/display.js";
import { applyPatches } from "../run/patches.js";
import type { ChatState, Thread } from "../run/state.js";
import type { Turn } from "../run/turn.js";
import type { BareEvent } from "../run/types.js";
import { type Instance, instanceLoader } from "../wasm/instance.js";
import type { ConnectOptions } from "./options.js";

type Exports = ReturnType<typeof createBindings>;
type Reader = InstanceType<Exports["RemoteReader"]>;
export type RemoteInstance = Instance<Exports>;

export const loadCore: () => Promise<RemoteInstance> = instanceLoader(
  "remote",
  createBindings,
  binary,
);

const MAX_FRAME_BYTES = 32 * 2 ** 20;

/** Opens a run. Each protocol may add fields of its own. */
export interface Beginning {
  messageId: string;
  resumed?: Message;
  /** Calls are still pending, so the run ends as paused at once. */
  isWaiting?: boolean;
  [field: string]: unknown;
}

interface Inputs {
  begin: Beginning;
  listen: Listening;
  secrets: string[];
  /** A response with this status begins. */
  head: number;
  /** The response is over, by this failure if there is one. */
  end: Failure | null;
  fail: Failure;
  /** `hasTail`: the rest of the stopped run will still arrive. */
  abort: { hasTail: boolean } | null;
  /** The request never left, so the calls that were marked for it have not started. */
  unsent: null;
  /** Frames wait from `block`, or the end of a run, until `proceed` or `begin`. */
  block: null;
  proceed: null;
  /** Drops the frames that wait. */
  forget: null;
  /** Ends a run that has nothing to do. */
  skip: null;

  // Mastra's own.
  /** The server has the user's decision about this call. */
  answered: string;
  /** A follow-up is being sent. */
  offer: Message;
  /** The session's stream has been opened. */
  opened: null;
  threads: Thread[];
  /** What the server has stored. */
  sync: { session: object; messages?: unknown[] };
  /** Something that a command's reply says, as the event that the stream would carry. */
  event: { type: string; [field: string]: unknown };
}

export type Effect =
  | { effect: "emit"; event: BareEvent }
  | { effect: "disconnect" }
  /** These patches build the stored conversation on an empty display. */
  | { effect: "history"; patches: Patch[] }
  /** The thread's total, after `history`. */
  | { effect: "loaded"; usage: Usage }
  /** The server has a run that we do not show. */
  | { effect: "adopt"; trigger: "send" | "resume" }
  | { effect: "reload" | "threadChanged" | "stopping" | "stopped" };

export interface CoreHost {
  /** Where patches go now. */
  display(): Display | undefined;
  carryOut(effect: Effect): void;
  /** The instance has trapped, and this core is gone. */
  crash(failure: Failure): void;
}

export class Core {
  #reader: Reader | undefined;
  /** Effects wait here while a listener that called back in is still running. */
  readonly #effects: (Effect | { effect: "changed"; isUrgent: boolean })[] = [];
  #isDraining = false;

  constructor(
    private readonly instance: RemoteInstance,
    { protocol, limits }: ConnectOptions,
    private readonly host: CoreHost,
  ) {
    const maxFrameBytes = Math.min(limits?.maxFrameBytes ?? MAX_FRAME_BYTES, 2 ** 30);
    this.#reader = new instance.exports.RemoteReader(protocol, maxFrameBytes);
    instance.trapListeners.add(this.#onTrap);
  }

  input<Name extends keyof Inputs>(name: Name, input: Inputs[Name]): void {
    const text = JSON.stringify(input);
    this.#perform(this.#call((reader) => reader.handle(name, text)));
  }

  read(bytes: Uint8Array): void {
    this.#perform(this.#call((reader) => reader.read(bytes)));
  }

  /** Names what is wrong with a response, or cleans a failure, leaving out any credential. */
  explain(problem: { status: number; body: string } | { failure: Failure }): Failure {
    const json = this.#call((reader) => reader.handle("explain", JSON.stringify(problem)));
    const [failure] = JSON.parse(json ?? "[]") as Failure[];
    return failure ?? { code: "network", message: "The connection is closed.", retryable: true };
  }

  free(): void {
    this.host.display()?.read();
    this.instance.trapListeners.delete(this.#onTrap);
    this.#call((reader) => reader.free());
    this.#reader = undefined;
  }

  #call<Value>(use: (reader: Reader) => Value): Value | undefined {
    try {
      return this.#reader && use(this.#reader);
    } catch (error) {
      this.instance.trap(error);
      return undefined;
    }
  }

  /** User code runs only from here on, when the call into the core has returned. */
  #perform(json: string | undefined): void {
    if (json === undefined) return;
    for (const effect of JSON.parse(json) as Effect[]) this.#effects.push(effect);
    if (this.#isDraining) return;
    this.#isDraining = true;
    for (const effect of this.#effects) {
      if (effect.effect !== "changed") this.host.carryOut(effect);
      else this.host.display()?.expect(this.#takePatches, effect.isUrgent);
    }
    this.#effects.length = 0;
    this.#isDraining = false;
  }

  readonly #takePatches = (state: ChatState): ChatState =>
    applyPatches(
      state,
      JSON.parse(this.#call((reader) => reader.takePatches()) ?? "[]") as Patch[],
    );

  readonly #onTrap = (error: MillraceError): void => {
    this.#reader = undefined;
    this.instance.trapListeners.delete(this.#onTrap);
    // The trap may have struck in the middle of reading the display.
    queueMicrotask(() => this.host.crash(toFailure(error, "wasm")));
  };
}

export function beginningOf({ display, messageId, resumed }: Turn): Beginning {
  const { messages, notices } = display.read();
  return { messageId, resumed: resumed && messages.at(-1), notices: notices.length };
}
