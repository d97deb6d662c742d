import { toFailure } from "../error.js";
import { gatherCredentials } from "../http/credentials.js";
import { Exchange, type Receiver } from "../http/exchange.js";
import type { Core } from "./core.js";
import type { ConnectOptions } from "./options.js";

export interface Request {
  url: string;
  /** By default `POST` with a body, and `GET` without. */
  method?: string;
  body?: object;
  headers?: HeadersInit;
  isStream?: boolean;
}

/** A request to a backend. After a 401 it is sent once more, if there is a token to refresh. */
export class Call {
  #exchange: Exchange | undefined;
  #isClosed = false;

  constructor(
    private readonly options: ConnectOptions,
    private readonly core: Core,
    private readonly request: Request,
    private readonly receiver: Receiver,
  ) {
    this.#send(false);
  }

  /** Whether the request may have reached the server. */
  get isSent(): boolean {
    return !!this.#exchange;
  }

  /** While held, silence is expected and nothing times out. */
  hold(isHeld: boolean): void {
    this.#exchange?.hold(isHeld);
  }

  close(): void {
    this.#isClosed = true;
    this.#exchange?.close();
  }

  #send(refresh: boolean): void {
    this.#exchange = undefined;
    this.#open(refresh).catch((error: unknown) => {
      if (!this.#isClosed) this.receiver.end(toFailure(error, "invalid_options"));
    });
  }

  async #open(refresh: boolean): Promise<void> {
    const { options, receiver } = this;
    const { url, body, method = body ? "POST" : "GET", isStream } = this.request;
    const { headers, secrets } = await gatherCredentials(
      options,
      url,
      refresh,
      this.request.headers,
    );
    if (this.#isClosed) return;
    this.core.input("secrets", secrets);
    const init: RequestInit = {
      method,
      // Some backends' CORS rules allow no other header. `accept` needs no permission.
      headers: {
        ...(isStream && { accept: "text/event-stream" }),
        ...(body && { "content-type": "application/json" }),
        ...headers,
      },
      ...(body && { body: JSON.stringify(body) }),
      ...(options.credentials && { credentials: options.credentials }),
    };
    const canRefresh = !refresh && typeof options.token === "function";
    const head = (response: Response): void => {
      if (response.status !== 401 || !canRefresh) return receiver.head(response);
      exchange.close();
      this.#send(true);
    };
    const exchange = (this.#exchange = new Exchange({ ...receiver, head }, options.timeouts));
    await exchange.open(options.fetch ?? fetch, url, init);
  }
}
