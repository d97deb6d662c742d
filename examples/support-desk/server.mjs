import { readFile } from "node:fs/promises";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { PGlite } from "@electric-sql/pglite";
import { build } from "esbuild";
import { createHandler, postgresStore } from "millrace/server";
import pg from "pg";
import { serve } from "srvx";
import { agentFor } from "./agent.mjs";
import { openOrders } from "./orders.mjs";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const { DATABASE_URL, DATA_DIR = here("data"), PORT = 3000 } = process.env;

const database = DATABASE_URL
  ? new pg.Pool({ connectionString: DATABASE_URL, connectionTimeoutMillis: 5_000 })
  : await PGlite.create(DATA_DIR);
const orders = await openOrders(database);

/** The example believes whoever the page says that it is. Check a real session here. */
function authorize({ headers }) {
  const userId = headers.get("x-customer");
  const name = headers.get("x-staff");
  if (!userId) return false;
  return name ? { userId, author: { id: `staff:${name}`, name, role: "staff" } } : { userId };
}

const chat = createHandler(
  (request, userId, { threadId }) => agentFor(userId, chat.thread(userId, threadId), orders),
  {
    secret: process.env.MILLRACE_SECRET ?? "a secret that is for this example only",
    store: postgresStore(database),
    authorize,
    onError: (error, where) => console.error(error.message, where),
    onFinish: ({ userId, model, usage, result }) =>
      console.log(`Bill ${userId}: ${result.status}, ${model}, ${JSON.stringify(usage)}`),
  },
);

async function setAutoReply(request) {
  const { userId, author } = authorize(request);
  if (author?.role !== "staff") return new Response("This is for staff.", { status: 403 });
  const { threadId, autoReply } = await request.json();
  await chat.thread(userId, threadId).setAutoReply(autoReply);
  return new Response(null, { status: 204 });
}

/** Lists what waits for a supervisor, or takes a decision. Check a real session here too. */
async function approvals(request) {
  const name = request.headers.get("x-supervisor");
  if (!name) return new Response("This is for supervisors.", { status: 403 });
  if (request.method === "GET")
    return Response.json(await chat.pending({ approver: "supervisor" }));
  const { userId, threadId, toolCallId, approved } = await request.json();
  const author = { id: `supervisor:${name}`, name, role: "supervisor" };
  try {
    await chat.thread(userId, threadId).answer(toolCallId, { approved }, { author });
    return new Response(null, { status: 204 });
  } catch (error) {
    return new Response(error.message, { status: error.status ?? 400 });
  }
}

/** A real webhook checks its sender's signature first. */
async function shipped(request) {
  const { id, customer, order } = await request.json();
  const thread = chat.thread(encodeURIComponent(customer), `order-${order}`);
  const text = `Carrier: order ${order} has shipped. Tell the customer.`;
  // A carrier may deliver an event more than once.
  await thread.send(text, { hidden: true, key: id });
  return new Response(null, { status: 204 });
}

const routes = new Map([
  ["/api/chat", chat],
  ["/api/auto-reply", setAutoReply],
  ["/api/approvals", approvals],
  ["/webhooks/shipped", shipped],
]);

const bundle = { bundle: true, splitting: true, format: "esm", outdir: "page", write: false };
const { outputFiles } = await build({
  ...bundle,
  entryPoints: [here("page.js"), here("staff.js"), here("supervisor.js")],
});
const files = new Map([
  ["/", await readFile(here("index.html"), "utf8")],
  ["/staff", await readFile(here("staff.html"), "utf8")],
  ["/supervisor", await readFile(here("supervisor.html"), "utf8")],
  ...outputFiles.map(({ path, text }) => [`/${basename(path)}`, text]),
]);

const server = serve({
  hostname: "127.0.0.1",
  port: PORT,
  gracefulShutdown: false,
  fetch(request) {
    const { pathname } = new URL(request.url);
    if (routes.has(pathname)) return routes.get(pathname)(request);
    const type = pathname.endsWith(".js") ? "javascript" : "html";
    const headers = { "content-type": `text/${type}; charset=utf-8` };
    return new Response(files.get(pathname), { status: files.has(pathname) ? 200 : 404, headers });
  },
});

// Millrace installs no signal handlers, so the app says when its runs are to be handed over.
for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, async () => {
    await chat.close();
    await server.close(true);
    await (DATABASE_URL ? database.end() : database.close());
    process.exit();
  });
}
