// Posts commands to a handler that keeps the threads.

import type { Failure } from "../../../../generated/types.js";
import { MillraceError, toFailure } from "../../../shim/error.js";
import { retryAfterMs } from "../../../shim/http/exchange.js";
import { gatherRefusal, isPage } from "../../../shim/http/refusal.js";
import type { Extras } from "../../thread/backend.js";
import type { CommandResult, StatelessCommand, ThreadCommand } from "../../thread/protocol.js";
import { type CoreHost, RemoteCore, type RemoteInstance } from "../../../shim/remote/core.js";
import { loadProtocols } from "../../../shim/remote/load-driver.js";
import type { ConnectOptions } from "../../../shim/remote/options.js";
import { BackendRequest } from "../../../shim/remote/request.js";
import { bodyOf } from "../../../shim/remote/turns.js";

/** The handler sends something every 15 seconds, so a longer silence is a dead connection. */
const TIMEOUTS = { firstByteMs: 60_000, idleMs: 40_000 };
const STREAMED = ["watch", "send", "resume"];
const NO_DISPLAY = { display: () => undefined, carryOut() {}, crash() {} };
/** Every command is safe to repeat, and another process or a new connection may take it. */
export const RETRY_DELAYS_MS: readonly number[] = [100, 400, 1_000];

export type RequestFailure = Failure & { retryAfterMs?: number };

type AnyCommand = ThreadCommand | StatelessCommand;

export interface Reader {
  text(text: string): void;
  /** Not called once the request has been closed. */
  end(failure?: RequestFailure): void;
}

export class Client {
  /** The core as of the latest request. One that has trapped is replaced at the next. */
  instance!: RemoteInstance;
  /** Once the handler has confirmed a user, it refuses this client's commands for any other. */
  user: string | undefined;

  constructor(
    readonly options: ConnectOptions,
    private readonly requestListener: CoreHost["requestListener"] = () => undefined,
  ) {}

  /** Returns what closes the request. */
  open(command: AnyCommand, extras: Extras | undefined, reader: Reader): () => void {
    const { options } = this;
    const timeouts = { ...TIMEOUTS, ...options.timeouts };
    const millrace = { ...command, user: this.user };
    const decoder = new TextDecoder();
    /** It reads no events. It learns the credentials, and words a refusal without them. */
    let core: RemoteCore | undefined;
    let request: BackendRequest | undefined;
    let isClosed = false;

    function close(): void {
      isClosed = true;
      request?.close();
      core?.free();
    }
    function end(failure: RequestFailure | undefined): void {
      if (isClosed) return;
      close();
      reader.end(failure);
    }
    const receiver = gatherRefusal({
      accepts: (response) => response.ok && !isPage(response),
      refused({ status, headers }, body) {
        const failure = (core as RemoteCore).explain(status, body);
        const wait = retryAfterMs(headers);
        end({ ...failure, ...(wait !== undefined && { retryAfterMs: wait }) });
      },
      bytes: (bytes) => reader.text(decoder.decode(bytes, { stream: true })),
      end: (cause) => end(cause && core?.clean(cause)),
    });
    const loading = loadProtocols().then(({ loadCore }) => loadCore(options));
    Promise.all([loading, bodyOf(options, extras)]).then(
      ([instance, body]) => {
        if (isClosed) return;
        core = new RemoteCore((this.instance = instance), options, {
          ...NO_DISPLAY,
          requestListener: this.requestListener,
        });
        const isStream = STREAMED.includes(command.op) && !("stream" in command);
        const plan = { url: options.url, headers: extras?.headers, isStream, timeouts };
        request = new BackendRequest(
          options,
          core,
          { ...plan, body: { ...body, millrace } },
          receiver,
        );
        request.send();
      },
      (error: unknown) => end(toFailure(error, "wasm")),
    );
    return close;
  }

  ask(command: AnyCommand, extras?: Extras): Promise<CommandResult> {
    return withRetries(() => this.askOnce(command, extras));
  }

  async askOnce(command: AnyCommand, extras?: Extras): Promise<CommandResult> {
    let text = "";
    const failure = await new Promise<RequestFailure | undefined>((end) => {
      this.open(command, extras, { text: (more) => (text += more), end });
    });
    if (failure) throw new RequestError(failure);
    return readResult(text);
  }
}

export class RequestError extends MillraceError {
  constructor(readonly failure: RequestFailure) {
    super(failure);
  }
}

export function failureOf(error: unknown): RequestFailure {
  return error instanceof RequestError ? error.failure : toFailure(error, "network");
}

export async function withRetries<Value>(post: () => Promise<Value>): Promise<Value> {
  for (const delay of RETRY_DELAYS_MS) {
    try {
      return await post();
    } catch (error) {
      if (!isPassing(failureOf(error))) throw error;
    }
    await new Promise((resolve) => setTimeout(resolve, delay));
  }
  return post();
}

/** Whether the server was not reached, or is one that is going away. */
export function isPassing({ status, retryable }: Failure): boolean {
  return status === undefined ? retryable : status >= 502 && status <= 504;
}

export const UNREADABLE: Failure = {
  code: "invalid_response",
  message: "The server's answer is not that of a handler with a `store`.",
  retryable: false,
};

function readResult(text: string): CommandResult {
  try {
    return { ...(JSON.parse(text) as CommandResult) };
  } catch {
    throw new MillraceError(UNREADABLE);
  }
}
