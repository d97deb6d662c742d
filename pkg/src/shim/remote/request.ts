import { fatal, toFailure } from "../error.js";
import { fixedCredentials, gatherCredentials } from "../http/credentials.js";
import { Exchange, type Receiver } from "../http/exchange.js";
import { platformFetch } from "../http/large-body.js";
import { observed } from "../http/observe.js";
import { importLazily } from "../wasm/lazy.js";
import { toJson } from "./body.js";
import type { RemoteCore } from "./core.js";
import type { ConnectOptions } from "./options.js";

const SIGN_IN = "The server redirected to its sign-in page. Sign in, and check `credentials`.";

const loadHandlerFetch = /* @__PURE__ */ importLazily(
  () => import("./handler-fetch.js"),
  "handlerFetch",
);

export interface RequestPlan {
  url: string;
  /** By default `POST` with a body, and `GET` without. */
  method?: string;
  body?: object;
  headers?: HeadersInit;
  isStream?: boolean;
  /** In place of the agent's own. */
  fetch?: ConnectOptions["fetch"];
  timeouts?: ConnectOptions["timeouts"];
}

/** A request to a backend. After a 401 it is sent once more, if there is a token to refresh. */
export class BackendRequest {
  #exchange: Exchange | undefined;
  #isClosed = false;

  constructor(
    private readonly options: ConnectOptions,
    private readonly core: Pick<RemoteCore, "input" | "owner">,
    private readonly request: RequestPlan,
    private readonly receiver: Receiver,
  ) {}

  /** With `isUrgent`, `fetch` is called before this returns, if nothing has to be waited for. */
  send({ isUrgent = false } = {}): void {
    this.#send(false, isUrgent);
  }

  /** Whether the request may have reached the server. */
  get isSent(): boolean {
    return !!this.#exchange;
  }

  /** While held, silence is expected and nothing times out. */
  hold(isHeld: boolean): void {
    this.#exchange?.hold(isHeld);
  }

  close(reason?: unknown): void {
    this.#isClosed = true;
    this.#exchange?.close(reason);
  }

  #send(refresh: boolean, isUrgent = false): void {
    this.#exchange = undefined;
    this.#open(refresh, isUrgent).catch((error: unknown) => {
      if (!this.#isClosed) this.receiver.end(toFailure(error, "invalid_options"));
    });
  }

  async #open(refresh: boolean, isUrgent: boolean): Promise<void> {
    const { options, receiver } = this;
    const { url, body, method = body ? "POST" : "GET", isStream } = this.request;
    let send = this.request.fetch;
    if (options.protocol === "millrace") send ??= (await loadHandlerFetch()).handlerFetch(options);
    const { headers, secrets } =
      (isUrgent && fixedCredentials(options, url, this.request.headers)) ||
      (await gatherCredentials(options, url, refresh, this.request.headers));
    if (this.#isClosed) return;
    this.core.input({ secrets });
    const init: RequestInit = {
      method,
      // Some backends' CORS rules allow no other header. `accept` needs no permission.
      headers: {
        ...(isStream && { accept: "text/event-stream" }),
        ...(body && { "content-type": "application/json" }),
        ...headers,
      },
      ...(body && { body: toJson(body) }),
      ...(options.credentials && { credentials: options.credentials }),
    };
    const canRefresh = !refresh && typeof options.token === "function";
    const head = (response: Response): void => {
      const isSignIn = leadsToSignIn(response);
      if (!isSignIn && (response.status !== 401 || !canRefresh)) return receiver.head(response);
      exchange.close();
      if (canRefresh) this.#send(true);
      else receiver.end(toFailure(fatal("unauthorized", SIGN_IN), "unauthorized"));
    };
    const exchange = (this.#exchange = new Exchange(
      { ...receiver, head },
      this.request.timeouts ?? options.timeouts,
    ));
    send ??= options.fetch ?? platformFetch();
    await exchange.open(observed(send, secrets, this.core.owner.requestListener()), url, init);
  }
}

function leadsToSignIn({ redirected, url, status, headers }: Response): boolean {
  const target = redirected ? url : status >= 300 && status < 400 && headers.get("location");
  return /\/(log|sign)[-_]?in\b/i.test(target || "");
}
