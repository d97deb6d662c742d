// What a run's factory needs of the request that asked for it. It may hold credentials, so it is
// stored encrypted, and only while a run, a retry, a queued message or a pause can still need it.

import { waitsForAnswer } from "../../conversation/thread/queue.js";
import { fatal } from "../../shim/error.js";
import type { Body, Permitted } from "../body.js";
import type { Principal } from "../caller.js";
import type { Signer } from "../signer.js";
import { REQUEST_PREFIX, type RequestItem, requestKey, type ThreadData } from "./format.js";
import type { StagedItems } from "./items.js";
import type { LoadedThread } from "./thread.js";

/** What a factory is given again, besides the author. */
export interface Unsealed {
  body: Body;
  url?: string;
  context?: unknown;
}

export class RequestSealer {
  constructor(private readonly signerFor: (userId: string) => Promise<Signer>) {}

  /** `caller` has no `request` if it is server code. */
  async seal(
    thread: LoadedThread,
    caller: Partial<Principal>,
    body: Body,
    choices: Permitted,
  ): Promise<RequestItem> {
    const { request, author, context, maxOutputTokens } = caller;
    const signer = await this.signerFor(thread.userId);
    const hide = (value: object): Promise<string> => signer.sign(claimOf(thread), undefined, value);
    const [sealed, sealedCaller] = await Promise.all([
      Object.keys(body).length > 0 ? hide(body) : undefined,
      hide({ url: request?.url, context }),
    ]);
    return {
      choices,
      sealed,
      author,
      caller: sealedCaller,
      isFromServer: !request || undefined,
      maxOutputTokens,
    };
  }

  async unseal(
    thread: LoadedThread,
    { sealed, caller, body = {} }: RequestItem,
  ): Promise<Unsealed> {
    return {
      ...(await this.#reveal(thread, caller)),
      body: await this.bodyOf(thread, { sealed, body }),
    };
  }

  async bodyOf(
    thread: LoadedThread,
    { sealed, body = {} }: Pick<RequestItem, "sealed" | "body">,
  ): Promise<Body> {
    return ((await this.#reveal(thread, sealed)) as Body | undefined) ?? body;
  }

  async #reveal(thread: LoadedThread, sealed: string | undefined): Promise<object | undefined> {
    if (!sealed) return undefined;
    const signer = await this.signerFor(thread.userId);
    const isValid = (await signer.verify(claimOf(thread), sealed)) === "valid";
    const revealed = isValid && (await signer.reveal(sealed));
    if (revealed) return revealed;
    throw fatal(
      "storage",
      "A stored `body` or `context` was encrypted with a `secret` that is no longer listed.",
    );
  }
}

/** Returns the ids that it was stored under. */
export function keepRequest(data: ThreadData, items: StagedItems, request: RequestItem): string[] {
  const json = JSON.stringify(request);
  const ids = [...neededIn(data)].filter(
    (id) => !data.requests?.some((stored) => stored.id === id),
  );
  for (const id of ids) {
    items.put(requestKey(id), request, json);
    data.requests?.push({ id, size: json.length });
  }
  return ids;
}

export function dropUnneededRequests(data: ThreadData, items: StagedItems): void {
  const needed = neededIn(data);
  for (const { id, size } of data.requests ?? []) {
    if (!needed.has(id)) items.erase(requestKey(id), size);
  }
  data.requests = data.requests?.filter(({ id }) => needed.has(id));
}

/** Version 1 kept every request, and listed none. */
export function listOldRequests(data: ThreadData, thread: LoadedThread): void {
  data.requests = [];
  for (const [key, { value, size }] of thread.items.since(0)) {
    if (!value || !key.startsWith(REQUEST_PREFIX)) continue;
    data.requests.push({ id: key.slice(REQUEST_PREFIX.length), size });
  }
  for (const { message } of thread.state.tree.nodes.values()) {
    const messageId = message.id;
    const requestId = thread.node(messageId)?.requestId;
    if (requestId && waitsForAnswer(message)) data.paused.push({ messageId, requestId });
  }
}

function neededIn({ run, retry, queue, paused, reminders = [], tasks }: ThreadData): Set<string> {
  const holders = [
    ...(run ? [run] : []),
    ...(retry ? [retry] : []),
    ...queue,
    ...paused,
    ...reminders,
  ];
  return new Set([...holders.map(({ requestId }) => requestId), ...(tasks?.requestIds ?? [])]);
}

function claimOf({ id }: LoadedThread): unknown {
  return ["request", id];
}
