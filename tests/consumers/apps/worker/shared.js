// One handler for all requests, as with a store that holds no connection.

import { env, waitUntil } from "cloudflare:workers";
import { createAgent } from "millrace";
import { createHandler, memoryStore } from "millrace/server";

let isAttended = true;

const handler = createHandler(createAgent({ model: "test", baseURL: env.MODEL_URL }), {
  secret: env.MILLRACE_SECRET,
  store: memoryStore(),
  authorize: ({ headers }) => headers.get("cookie")?.split("=")[1],
  leaseMs: 3_000,
  waitUntil: (run) => isAttended && waitUntil(run),
});

/** Begins a run that nothing keeps alive, and ends the request when its body ends. */
async function beginUnattended(request) {
  isAttended = false;
  await handler.thread("unattended", "t").send("Go");
  isAttended = true;
  await request.text();
  return new Response("Begun");
}

export default {
  fetch: (request) =>
    new URL(request.url).pathname === "/unattended" ? beginUnattended(request) : handler(request),
};
