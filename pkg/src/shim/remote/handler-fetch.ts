// The `fetch` through which every request to our own handler goes.

import { platformFetch } from "../http/large-body.js";
import {
  OUTDATED,
  OUTDATED_STATUS,
  PROTOCOL_VERSION,
  VERSION_HEADER,
  VERSION_TYPE,
  VISITOR_FIELD,
  VISITOR_TYPE,
} from "./handshake.js";
import type { ConnectOptions } from "./options.js";

type Fetch = NonNullable<ConnectOptions["fetch"]>;

/** A second try carries the id from the first, and a third one that another tab has kept meanwhile. */
const MAX_TRIES = 3;
const NO_VISITOR = "The server refuses the id that it gave. Its processes need the same `secret`.";

/** Visitors' ids where there is no `localStorage`. Outside a page, each agent is a visitor. */
const remembered = /* @__PURE__ */ new WeakMap<object, Map<string, string>>();

/** It works below whatever reports requests, so a visitor's id reaches no event. */
export function handlerFetch(options: ConnectOptions): Fetch {
  const owner = globalThis.document ?? options;
  const key = `millrace:visitor:${options.url.replace(/[?#].*/, "")}`;
  return async (url, init) => {
    const { fetch: send = platformFetch() } = options;
    const given = init.headers as Record<string, string>;
    const accept = `${given.accept ?? "*/*"}, ${VERSION_TYPE}${PROTOCOL_VERSION}`;
    const headers = { ...given, accept };
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const visitor = readVisitor(owner, key);
      const body = visitor ? withVisitor(init.body as string, visitor) : init.body;
      const response = await send(url, { ...init, headers, body });
      const version = response.headers.get(VERSION_HEADER);
      if (version && Number(version) !== PROTOCOL_VERSION) {
        response.body?.cancel().catch(() => {});
        return refusal(OUTDATED_STATUS, "unsupported", OUTDATED);
      }
      if (!response.headers.get("content-type")?.startsWith(VISITOR_TYPE)) return response;
      const answer = (await response.json()) as { [VISITOR_FIELD]: string };
      // Of requests that went out together, the first to come back decides who the visitor is.
      if (readVisitor(owner, key) === visitor) keepVisitor(owner, key, answer[VISITOR_FIELD]);
    }
    return refusal(401, "unauthorized", NO_VISITOR);
  };
}

/** `json` is an object with at least one field. It may be large, so it is not written anew. */
function withVisitor(json: string, visitor: string): string {
  return `${json.slice(0, -1)},"${VISITOR_FIELD}":${JSON.stringify(visitor)}}`;
}

function refusal(status: number, code: string, message: string): Response {
  return new Response(JSON.stringify({ error: { code, message } }), { status });
}

function readVisitor(owner: object, key: string): string | undefined {
  try {
    return remembered.get(owner)?.get(key) ?? window.localStorage.getItem(key) ?? undefined;
  } catch {
    return undefined;
  }
}

function keepVisitor(owner: object, key: string, visitor: string): void {
  try {
    window.localStorage.setItem(key, visitor);
    remembered.get(owner)?.delete(key);
  } catch {
    // Storage is blocked or full, or this is no page.
    remembered.set(owner, (remembered.get(owner) ?? new Map()).set(key, visitor));
  }
}
