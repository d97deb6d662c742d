// Builds an app for production, and serves it with a model and an AI SDK route on a loopback port.
import { once } from "node:events";
import { createServer } from "node:http";
import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { folder } from "../lib/harness.mjs";

const TOKENS_PER_SECOND = 60;
const PAGE = `<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">
<main></main><script type="module" src="/app.js"></script>`;
/** These give `performance.now()` its fine resolution. */
const ISOLATION = {
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-embedder-policy": "require-corp",
};

/** The records of a reply, by the path that it is asked of. */
const WIRES = {
  "/api/chat": {
    first: [{ type: "start" }, { type: "text-start", id: "0" }],
    delta: (delta) => ({ type: "text-delta", id: "0", delta }),
    last: [{ type: "text-end", id: "0" }, { type: "finish" }],
  },
  "/v1/chat/completions": {
    first: [],
    delta: (content) => ({ choices: [{ index: 0, delta: { content } }] }),
    last: [{ choices: [{ index: 0, delta: {}, finish_reason: "stop" }] }],
  },
};

/**
 * @param {string} app a file in apps/, less `.js`
 * @param {string[]} tokens of every reply
 */
export async function serveApp(app, tokens) {
  const files = await bundle(app);
  const server = createServer((request, response) => {
    const script = files.get(request.url);
    if (request.method === "POST") {
      request.resume().on("end", () => reply(response, WIRES[request.url], tokens));
    } else if (script) {
      const headers = { "content-type": "text/javascript", "content-encoding": "gzip" };
      response.writeHead(200, headers).end(script);
    } else {
      response.writeHead(200, { "content-type": "text/html", ...ISOLATION }).end(PAGE);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${server.address().port}/`, close: () => server.close() };
}

/** @param {string} app */
async function bundle(app) {
  const { outputFiles } = await build({
    absWorkingDir: folder,
    entryPoints: { app: `everyday/apps/${app}.js` },
    outdir: "out",
    bundle: true,
    splitting: true,
    minify: true,
    format: "esm",
    jsx: "automatic",
    write: false,
    logLevel: "error",
  });
  return new Map(
    outputFiles.map(({ path, contents }) => [`/${basename(path)}`, gzipSync(contents)]),
  );
}

/**
 * @param {import("node:http").ServerResponse} response
 * @param {(typeof WIRES)[keyof WIRES]} wire
 * @param {string[]} tokens
 */
async function reply(response, { first, delta, last }, tokens) {
  const send = (record) => response.write(`data: ${JSON.stringify(record)}\n\n`);
  response.writeHead(200, { "content-type": "text/event-stream" });
  first.forEach(send);
  for (const token of tokens) {
    send(delta(token));
    await sleep(1000 / TOKENS_PER_SECOND);
  }
  last.forEach(send);
  response.end("data: [DONE]\n\n");
}
