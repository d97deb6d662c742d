// JSON-RPC with one view over `postMessage`. Nothing gets past here unchecked for source, size and rate.

import { messageOf } from "../../shim/error.js";
import { isObject } from "../../shim/run/input.js";

const MAX_MESSAGE_LENGTH = 1024 * 1024;
/** A token bucket: how many messages may come at once, and how many a second after that. */
const BURST = 200;
const PER_SECOND = 100;
/** A request that goes on to the server counts as this many. */
const SERVER_COST = 5;
const FOR_SERVER = /^(tools|resources)\//;
/** A view that goes this far past its rate is closed. */
const MAX_EXCESS = 1000;
const MAX_OPEN_REQUESTS = 32;

const REFUSED = -32000;
const METHOD_NOT_FOUND = -32601;

export type Params = Record<string, unknown>;
export type Handlers = Record<string, (params: Params) => unknown>;

export class Channel {
  readonly #awaited = new Map<unknown, () => void>();
  #tokens = BURST;
  #excess = 0;
  #refilledAt = performance.now();
  #openRequests = 0;
  #nextId = 0;

  constructor(
    private readonly frame: HTMLIFrameElement,
    private readonly origin: string,
    private readonly handlers: Handlers,
    private readonly onFlood: () => void,
    private readonly signal: AbortSignal,
  ) {
    addEventListener("message", (event) => this.#receive(event), { signal });
  }

  notify(method: string, params: unknown): void {
    this.#post({ method, params });
  }

  /** Resolves at any answer, an error included. */
  request(method: string, params: unknown): Promise<void> {
    const id = `host-${this.#nextId++}`;
    this.#post({ id, method, params });
    return new Promise((resolve) => this.#awaited.set(id, resolve));
  }

  #post(fields: object): void {
    if (this.signal.aborted) return;
    this.frame.contentWindow?.postMessage({ jsonrpc: "2.0", ...fields }, this.origin);
  }

  #receive({ source, origin, data }: MessageEvent): void {
    if (!source || source !== this.frame.contentWindow || origin !== this.origin) return;
    const { jsonrpc, id, method, params } = Object(data) as Params;
    const isInRate = this.#spend(typeof method === "string" && FOR_SERVER.test(method));
    if (jsonrpc !== "2.0") return;
    if (typeof method !== "string") return this.#awaited.get(id)?.();

    const isRequest = typeof id === "number" || typeof id === "string";
    const refuse = (message: string, code = REFUSED): void => {
      if (isRequest) this.#post({ id, error: { code, message } });
    };
    if (!isInRate || (isRequest && this.#openRequests >= MAX_OPEN_REQUESTS)) {
      return refuse("There are too many requests.");
    }
    const handler = Object.hasOwn(this.handlers, method) ? this.handlers[method] : undefined;
    if (!handler) return refuse("Method not found", METHOD_NOT_FOUND);

    const answer = async (): Promise<unknown> => handler(asJson(params));
    this.#openRequests++;
    answer()
      .then((result) => isRequest && this.#post({ id, result: result ?? {} }))
      .catch((error: unknown) => refuse(messageOf(error)))
      .finally(() => this.#openRequests--);
  }

  #spend(reachesServer: boolean): boolean {
    const now = performance.now();
    const earned = ((now - this.#refilledAt) / 1000) * PER_SECOND;
    this.#refilledAt = now;
    this.#tokens = Math.min(BURST, this.#tokens + earned);
    this.#excess = Math.max(0, this.#excess - earned);
    const cost = reachesServer ? SERVER_COST : 1;
    const isInRate = this.#tokens >= cost;
    if (isInRate) this.#tokens -= cost;
    else if (++this.#excess > MAX_EXCESS) this.onFlood();
    return isInRate;
  }
}

/**
 * `postMessage` also carries what JSON cannot. It keeps shared references too, so that a small
 * message may have an enormous JSON form: the count stops that early.
 */
function asJson(params: unknown): Params {
  const tooLarge = (): Error => new Error(`A message may have ${MAX_MESSAGE_LENGTH} characters.`);
  let least = 0;
  const text = JSON.stringify(isObject(params) ? params : {}, function (key, value: unknown) {
    least += 1 + (Array.isArray(this) ? 0 : key.length);
    if (typeof value === "string") least += value.length;
    if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer)
      throw new Error("A message must be JSON.");
    if (least > MAX_MESSAGE_LENGTH) throw tooLarge();
    return value;
  });
  if (text.length > MAX_MESSAGE_LENGTH) throw tooLarge();
  return JSON.parse(text) as Params;
}
