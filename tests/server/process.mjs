// A server process on PostgreSQL. Its model and tools are the test's, which it reaches over HTTP.
import { createAgent, tool } from "millrace";
import { createHandler, postgresStore } from "millrace/server";
import pg from "pg";
import { serve } from "srvx";

const [connectionString, world, leaseMs] = process.argv.slice(2);
const reach = (user, point, body) =>
  fetch(`${world}/${user}/${process.pid}/${point}`, { method: "POST", body: JSON.stringify(body) });

function agentFor(_, user) {
  const acting = (name, options) =>
    tool({
      inputSchema: { type: "object" },
      execute: async () => (await reach(user, name), `${name} done`),
      ...options,
    });
  const hook = (name) => (context) => reach(user, `${name}-${context.toolName}`);
  return createAgent({
    model: "test",
    baseURL: `${world}/${user}/${process.pid}`,
    retry: false,
    maxSteps: 41,
    tools: {
      look: acting("look", { idempotent: true }),
      work: acting("work", {
        execute: async (_, { toolCallId }) => void (await reach(user, toolCallId)),
      }),
      pay: acting("pay", { needsApproval: true }),
    },
    hooks: { beforeTool: hook("before"), afterTool: hook("after") },
  });
}

const handler = createHandler(agentFor, {
  secret: "a secret that is long enough to sign with",
  store: postgresStore(new pg.Pool({ connectionString })),
  leaseMs: Number(leaseMs),
  authorize: (request) => request.headers.get("x-user"),
  onFinish: ({ userId, runId, usage, result }) =>
    reach(userId, `finish-${result.status}`, { runId, usage }),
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
