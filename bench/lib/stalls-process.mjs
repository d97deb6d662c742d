// A handler that notes the longest turn of its event loop. Its arguments are those of a shape.
import { readFileSync } from "node:fs";
import { createAgent, tool } from "millrace";
import { createHandler, postgresStore } from "millrace/server";
import pg from "pg";
import { serve } from "srvx";
import { rows, SECRET, USER } from "./stalls-shapes.mjs";

const { baseURL, databaseURL, options } = JSON.parse(process.argv[2]);

const tools = {
  lookUp: tool({ inputSchema: { type: "object" }, execute: ({ count }) => rows(count) }),
  ask: tool({ inputSchema: { type: "object" } }),
};
const guardrails = { input: [{ name: "any", check: () => true }] };
const handler = createHandler(
  createAgent({ model: "gpt-4o", baseURL, retry: false, tools, guardrails, ...options }),
  {
    secret: SECRET,
    authorize: () => USER,
    store: databaseURL && postgresStore(new pg.Pool({ connectionString: databaseURL })),
  },
);

/** The main thread's own CPU time, so that other programs do not count. */
const cpuMs = () => parseInt(readFileSync("/proc/thread-self/schedstat", "utf8")) / 1e6;
let [last, longest] = [cpuMs(), 0];
function note() {
  const now = cpuMs();
  [last, longest] = [now, Math.max(longest, now - last)];
}
setInterval(note, 1);
process.on("message", () => {
  note();
  process.send(longest);
  longest = 0;
});

const server = serve({
  fetch: handler,
  port: 0,
  hostname: "127.0.0.1",
  silent: true,
  gracefulShutdown: false,
});
process.send((await server.ready()).url);
process.on("disconnect", () => process.exit());
