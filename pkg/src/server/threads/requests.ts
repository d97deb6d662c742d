// What a run's factory needs of the request that asked for it. It may hold credentials, so it is
// stored encrypted, and only while a run, a queued message or a pause can still need it.

import { waitsForAnswer } from "../../conversation/thread/queue.js";
import { fatal } from "../../shim/error.js";
import type { Body, Permitted } from "../body.js";
import type { Signer } from "../signer.js";
import { REQUEST_PREFIX, type RequestItem, requestKey, type ThreadData } from "./format.js";
import type { StagedItems } from "./items.js";
import type { LoadedThread } from "./thread.js";

export class RequestSealer {
  constructor(private readonly signerFor: (userId: string) => Promise<Signer>) {}

  async seal(thread: LoadedThread, body: Body, choices: Permitted): Promise<RequestItem> {
    if (Object.keys(body).length === 0) return { choices };
    const signer = await this.signerFor(thread.userId);
    return { choices, sealed: await signer.sign(claimOf(thread), undefined, body) };
  }

  async bodyOf(thread: LoadedThread, { sealed, body = {} }: RequestItem): Promise<Body> {
    if (!sealed) return body;
    const signer = await this.signerFor(thread.userId);
    const isValid = (await signer.verify(claimOf(thread), sealed)) === "valid";
    const revealed = isValid && (await signer.reveal(sealed));
    if (revealed) return revealed as Body;
    throw fatal(
      "storage",
      "A stored `body` was encrypted with a `secret` that is no longer listed.",
    );
  }
}

export function keepRequest(data: ThreadData, items: StagedItems, request: RequestItem): void {
  const json = JSON.stringify(request);
  for (const id of neededIn(data)) {
    if (data.requests?.some((stored) => stored.id === id)) continue;
    items.put(requestKey(id), request, json);
    data.requests?.push({ id, size: json.length });
  }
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
  for (const [key, { value, size }] of thread.items) {
    if (!value || !key.startsWith(REQUEST_PREFIX)) continue;
    data.requests.push({ id: key.slice(REQUEST_PREFIX.length), size });
  }
  for (const [messageId, { message }] of thread.state.tree.nodes) {
    const requestId = thread.node(messageId)?.requestId;
    if (requestId && waitsForAnswer(message)) data.paused.push({ messageId, requestId });
  }
}

function neededIn({ run, queue, paused }: ThreadData): Set<string> {
  return new Set([...(run ? [run] : []), ...queue, ...paused].map(({ requestId }) => requestId));
}

function claimOf({ id }: LoadedThread): unknown {
  return ["request", id];
}
