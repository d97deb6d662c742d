// A stateless handler, and ways to reach one with no socket between.

import { createHandler } from "millrace/server";
import { vi } from "vitest";
import { setUp } from "./agent.js";
import { clientOf } from "./surfaces.js";

export const secret = "a secret that is long enough to sign with";
export const user = (text, id = text) => ({ id, role: "user", parts: [{ type: "text", text }] });
export const fetchOf = (handler) => (url, init) => handler(new Request(url, init));

export function post(handler, body, init = {}) {
  const headers = { "content-type": "application/json" };
  const text = typeof body === "string" ? body : JSON.stringify(body);
  return fetchOf(handler)("http://app.test/chat", { method: "POST", headers, body: text, ...init });
}

/** Every request goes to a new copy of the handler, so no test can rest on its memory. */
export function served(turns, agentOptions = {}, handlerOptions = {}) {
  const { agent, requests } = setUp(turns, agentOptions);
  const handler = vi.fn((request) =>
    createHandler(agent, { secret, authorize: () => "user", ...handlerOptions })(request),
  );
  return { handler, requests, client: clientOf(handler) };
}
