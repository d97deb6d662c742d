import { readFile } from "node:fs/promises";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { PGlite } from "@electric-sql/pglite";
import { build } from "esbuild";
import { createHandler, postgresStore } from "millrace/server";
import pg from "pg";
import { serve } from "srvx";
import { agentFor } from "./agent.mjs";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const { DATABASE_URL, DATA_DIR = here("data"), PORT = 3000 } = process.env;

const database = DATABASE_URL
  ? new pg.Pool({ connectionString: DATABASE_URL })
  : await PGlite.create(DATA_DIR);

const chat = createHandler((request, userId, { body }) => agentFor(userId, body.page), {
  secret: process.env.MILLRACE_SECRET ?? "a secret that is for this example only",
  store: postgresStore(database),
  // The example believes whoever the page says that it is. Check a real session here.
  authorize: (request) =>
    request.headers.get("x-customer") || new Response("Sign in first.", { status: 401 }),
  onError: (error) => console.error(error.message),
  onFinish: ({ userId, model, usage, result }) =>
    console.log(`Bill ${userId}: ${result.status}, ${model}, ${JSON.stringify(usage)}`),
});

const bundle = { bundle: true, splitting: true, format: "esm", outdir: "page", write: false };
const { outputFiles } = await build({ ...bundle, entryPoints: [here("page.js")] });
const scripts = new Map(outputFiles.map(({ path, text }) => [`/${basename(path)}`, text]));
const html = await readFile(here("index.html"), "utf8");

const server = serve({
  hostname: "127.0.0.1",
  port: PORT,
  gracefulShutdown: false,
  fetch(request) {
    const { pathname } = new URL(request.url);
    if (pathname === "/api/chat") return chat(request);
    const [body, type] = pathname === "/" ? [html, "html"] : [scripts.get(pathname), "javascript"];
    const headers = { "content-type": `text/${type}; charset=utf-8` };
    return new Response(body, { status: body ? 200 : 404, headers });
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
