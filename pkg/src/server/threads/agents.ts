// Makes the agent of a stored run for whoever asked for that run, on whichever process runs it.

import { isStaff } from "../../conversation/thread/actors.js";
import { messageOf } from "../../shim/error.js";
import type { Port } from "../../shim/run/port.js";
import type { Caller, PortFactory } from "../caller.js";
import { FactoryRefusal } from "../gate.js";
import { threadKey } from "./cache.js";
import type { RequestItem } from "./format.js";
import type { RequestSealer } from "./requests.js";
import { Scope } from "./scope.js";
import type { LoadedThread } from "./thread.js";

/** Another process may run a queued message, so its request would otherwise be held for ever. */
const MAX_HELD = 1_000;
const NO_URL = "http://localhost/";

/** What has a process act on a thread: a page's request, a call of server code, or a sweep. */
export interface Occasion {
  /** When the host began to count this request's time. */
  startedAt: number;
  visit?: Visit;
  /** A timer's, which belongs to no request. */
  isUnrequested?: boolean;
}

/** A page's request, and its scope. */
export interface Visit {
  caller: Caller;
  scope: Scope;
}

/** The factory failed on a request with no headers, and may do better with a real one. */
export class NeedsRequest extends Error {
  constructor(cause: unknown) {
    super(
      `The run waits for its user to open the thread, as the factory failed without their request: ${messageOf(cause)}`,
    );
  }
}

export class Agents {
  /** By thread and request id, the requests of messages that were queued here. Oldest first. */
  readonly #held = new Map<string, Visit>();
  /** Of no request, so that a factory which asks its host for the headers gets nobody else's. */
  readonly #outside = new Scope();

  constructor(
    private readonly portFor: PortFactory,
    private readonly sealer: RequestSealer,
  ) {}

  hold(thread: LoadedThread, requestId: string, visit: Visit): void {
    this.#held.set(keyOf(thread, requestId), visit);
    for (const oldest of this.#held.keys()) {
      if (this.#held.size <= MAX_HELD) break;
      this.#held.delete(oldest);
    }
  }

  /** For a run that begins now, in the scope of `reader` if there is one. */
  makerFor(
    thread: LoadedThread,
    requestId: string,
    reader: Visit | undefined,
    isFollowUp: boolean,
  ): () => Promise<Port> {
    const own = this.#held.get(keyOf(thread, requestId));
    this.#held.delete(keyOf(thread, requestId));
    const request = requestOf(thread, requestId);
    if (!own) return () => this.#makeAnew(thread, request, reader?.caller, isFollowUp);
    return async () => {
      const body = await this.sealer.bodyOf(thread, request);
      const make = (): Promise<Port> =>
        this.portFor({ ...own.caller, isFollowUp }, body, thread.id);
      return own === reader ? make() : own.scope.run(make);
    };
  }

  async #makeAnew(
    thread: LoadedThread,
    stored: RequestItem,
    reader: Caller | undefined,
    isFollowUp: boolean,
  ): Promise<Port> {
    const { body, context, url = NO_URL } = await this.sealer.unseal(thread, stored);
    const { author, maxOutputTokens } = stored;
    const make = (request: Request): Promise<Port> =>
      this.portFor(
        { userId: thread.userId, author, context, maxOutputTokens, isFollowUp, request },
        body,
        thread.id,
      );
    const blank = new Request(url, { method: "POST" });
    const lent = reader && mayLend(reader, stored) ? reader.request : undefined;
    const making = lent ? make(blank) : this.#outside.run(() => make(blank));
    return making.catch((error: unknown) => {
      // A refusal stands, unless it is for want of the credentials that the real request has.
      if (error instanceof FactoryRefusal && error.status !== 401) throw error;
      if (lent) return make(lent);
      throw new NeedsRequest(error);
    });
  }
}

export function requestOf(thread: LoadedThread, requestId: string): RequestItem {
  // An imported message was queued by no request.
  return thread.request(requestId) ?? { choices: { canReset: true } };
}

/** A run may use the request of a reader who asked for it, or of the owner if server code did. */
export function mayLend({ userId, author, readOnly }: Caller, request: RequestItem): boolean {
  if (readOnly) return false;
  if (request.isFromServer && !isStaff(author, userId)) return true;
  return (author?.id ?? userId) === (request.author?.id ?? userId);
}

function keyOf({ userId, id }: LoadedThread, requestId: string): string {
  return `${threadKey(userId, id)}\n${requestId}`;
}
