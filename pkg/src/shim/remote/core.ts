// The boundary to the remotes build: inputs go in, and effects come out.

import type createBindings from "../../../generated/remote-bindings.js";
import type { Failure, RemoteEffect, RemoteInput, RunSetup } from "../../../generated/types.js";
import { type EffectHost, EffectPump } from "../run/effect-pump.js";
import type { DriverHost } from "../run/host.js";
import type { ActiveRun } from "../run/active-run.js";
import type { Instance } from "../wasm/instance.js";
import type { ConnectOptions } from "./options.js";

type Exports = ReturnType<typeof createBindings>;
export type RemoteInstance = Instance<Exports>;
export type CoreHost = EffectHost<RemoteEffect> & Pick<DriverHost, "requestListener">;

const MAX_FRAME_BYTES = 32 * 2 ** 20;
const CLOSED: Failure = { code: "network", message: "The connection is closed.", retryable: true };

export class RemoteCore extends EffectPump<InstanceType<Exports["RemoteReader"]>, RemoteEffect> {
  constructor(
    instance: RemoteInstance,
    { protocol, limits }: ConnectOptions,
    readonly owner: CoreHost,
  ) {
    const maxFrameBytes = Math.min(limits?.maxFrameBytes ?? MAX_FRAME_BYTES, 2 ** 30);
    super(instance, new instance.exports.RemoteReader(protocol, maxFrameBytes), owner);
  }

  input(input: RemoteInput): void {
    const text = JSON.stringify(input);
    this.perform(JSON.parse(this.call((reader) => reader.handle(text)) ?? "[]"));
  }

  read(bytes: Uint8Array): void {
    const effects = this.call((reader) => reader.read(bytes));
    if (effects) this.perform(JSON.parse(effects));
  }

  /** The response is over, by this failure if there is one. */
  end(failure?: Failure): void {
    this.input(failure ? { disconnected: failure } : "bodyEnd");
  }

  begin({ display, messageId, resumed }: ActiveRun, setup?: Partial<RunSetup>): void {
    const { messages, notices } = display.read();
    const reply = { messageId, resumed: resumed && messages.at(-1), notices: notices.length };
    this.input({ begin: { ...reply, ...setup } });
  }

  /** Names what is wrong with a whole response, leaving out any credential. */
  explain(status: number, body: string): Failure {
    return this.call((reader) => JSON.parse(reader.explain(status, body)) as Failure) ?? CLOSED;
  }

  /** Takes any credential out of a failure's message. */
  clean({ code, message, retryable }: Failure): Failure {
    return this.call((reader) => ({ code, message: reader.clean(message), retryable })) ?? CLOSED;
  }
}
