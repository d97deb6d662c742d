// Shows a run that goes on at the server, whoever began it, as one turn of the page.

import type { Failure, RemoteEffect, RunStatus } from "../../../../generated/types.js";
import type { Message } from "../../../shim/message.js";
import type { OutputHeader } from "../../thread/protocol.js";
import type { ActiveRun, RunControl } from "../../../shim/run/active-run.js";
import type { BareEvent } from "../../../shim/run/types.js";
import { type CoreHost, RemoteCore } from "../../../shim/remote/core.js";
import { takeOffer } from "../../../shim/remote/choices.js";
import type { Client } from "./client.js";

/** How long a stop waits for the server's own end of the run, which has its final text and usage. */
const STOP_WAIT_MS = 1_000;

const encoder = new TextEncoder();

/** What a turn can ask of its run. A chat asks through its outbox instead. */
export interface RunCommands {
  stop?(): void;
  steer?(message: Message): Promise<boolean>;
}

export class ServerRun implements RunControl, CoreHost {
  #core: RemoteCore | undefined;
  #hasStarted = false;
  #stopTimer: ReturnType<typeof setTimeout> | undefined;
  /** The parts of the open step, as listeners know them. */
  #openParts = new Set<string>();
  #openStep: number | undefined;

  constructor(
    readonly requestId: string,
    readonly activeRun: ActiveRun,
    private readonly client: Client,
    private readonly commands: RunCommands,
  ) {
    activeRun.control = this;
    // The server may tell of a file that a tool has yet to give.
    activeRun.followFiles().catch(() => {});
  }

  /** The output of a lease begins, on these messages. After a takeover that happens again. */
  begin({ messageId, resumed }: OutputHeader, messages: Message[]): void {
    const { activeRun, client } = this;
    this.#core?.free();
    this.#closeCutStep();
    if (activeRun.result) return;
    activeRun.messageId = messageId;
    activeRun.display.update({ messages });
    const core = (this.#core = new RemoteCore(client.instance, client.options, this));
    this.relisten();
    core.begin(activeRun, { resumed: resumed as never });
    core.input({ response: 200 });
  }

  /** `data` has an event's JSON in each line. */
  read(data: string): void {
    this.#core?.read(encoder.encode(`data: ${data.replaceAll("\n", "\n\ndata: ")}\n\n`));
  }

  /** Ends the turn when no more output will come: the run is over, or the command began none. */
  settle(status: RunStatus): void {
    const result = { status, text: "", finishReason: "other" as const, usage: {}, steps: [] };
    if (this.#core) return this.read(JSON.stringify({ type: "run.done", result: { status } }));
    this.activeRun.emit({ type: "run.start", messageId: this.activeRun.messageId });
    if (status === "error") {
      const error = {
        code: "server_error",
        message: "The reply failed.",
        retryable: true,
      } as const;
      this.activeRun.emit({ type: "error", error });
    }
    this.#release();
    this.activeRun.emit({ type: "run.done", result });
  }

  fail(failure: Failure): void {
    this.#release();
    this.activeRun.end("error", failure);
  }

  abort(): void {
    this.commands.stop?.();
    this.#stopTimer = setTimeout(() => this.detach(), STOP_WAIT_MS);
  }

  detach(): void {
    if (this.#core) return this.#core.input("abort");
    this.#release();
    this.activeRun.end("aborted");
  }

  async steer(message: Message): Promise<boolean> {
    return this.commands.steer?.(message) ?? false;
  }

  relisten(): void {
    this.#core?.input({ listen: this.activeRun.listening });
  }

  display(): ActiveRun["display"] {
    return this.activeRun.display;
  }

  requestListener(): undefined {}

  carryOut(effect: RemoteEffect): void {
    if (effect.effect === "emit") this.#emit(effect.event as BareEvent);
    else if (effect.effect === "offer")
      takeOffer(effect.offer, this.client.options, this.activeRun.display);
  }

  crash(failure: Failure): void {
    this.fail(failure);
  }

  #emit(event: BareEvent): void {
    if (event.type === "run.start") {
      if (this.#hasStarted) return;
      this.#hasStarted = true;
    } else if (event.type === "run.done") {
      this.#release();
    } else if (event.type === "step.start" || event.type === "step.done") {
      this.#openStep = event.type === "step.start" ? event.step : undefined;
      this.#openParts.clear();
    } else if (event.type === "text.delta" || event.type === "reasoning.delta") {
      this.#openParts.add(event.partId);
    } else if (event.type === "tool.input.start") {
      this.#openParts.add(event.toolCallId);
    }
    this.activeRun.emit(event);
  }

  /** The new process asks for the step again, so a listener must drop what it has of it. */
  #closeCutStep(): void {
    const step = this.#openStep;
    const partIds = [...this.#openParts];
    if (step === undefined) return;
    if (partIds.length > 0) this.#emit({ type: "step.reset", step, partIds });
    this.#emit({ type: "step.done", step, finishReason: "other", usage: {}, cut: true });
  }

  #release(): void {
    clearTimeout(this.#stopTimer);
    this.#core?.free();
    this.#core = undefined;
  }
}
