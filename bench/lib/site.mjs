// Bundles the contenders, and serves them and a paced reply on a loopback port.
import { once } from "node:events";
import { createServer } from "node:http";
import { basename, dirname } from "node:path";
import { build } from "esbuild";
import { folder } from "./harness.mjs";
import { generate, PACED } from "./workloads.js";

/** The Anthropic SDK under TanStack's adapter imports these lazily, and never in a browser. */
const NODE_ONLY = ["node:*", "*/agent-toolset/node.mjs"];

const PAGE_HEADERS = {
  "content-type": "text/html; charset=utf-8",
  // No contender can reach a real provider.
  "content-security-policy": "connect-src 'self'",
  // These two give performance.now() its fine resolution.
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-embedder-policy": "require-corp",
};

/**
 * One script with its lazy imports inlined, and any `.wasm` file that it imports.
 * @param {string} entry a path in bench/, less `.js`
 * @param {{ minify?: boolean, external?: string[] }} [options]
 */
export async function bundleEntry(entry, { minify = true, external = [] } = {}) {
  const { outputFiles } = await build({
    absWorkingDir: folder,
    entryPoints: [`${entry}.js`],
    outfile: `out/${entry}.js`,
    publicPath: `/${dirname(entry)}`,
    loader: { ".wasm": "file" },
    define: { "process.env.NODE_ENV": '"production"' },
    external: [...NODE_ONLY, ...external],
    bundle: true,
    minify,
    legalComments: "none",
    format: "esm",
    jsx: "automatic",
    write: false,
    logLevel: "error",
  });
  return outputFiles;
}

/**
 * Serves an empty page, and each entry at `/ENTRY.js`.
 * @param {string[]} entries
 * @param {boolean} minify
 */
export async function serveSite(entries, minify) {
  const files = new Map();
  for (const entry of entries) {
    for (const { path, contents } of await bundleEntry(entry, { minify })) {
      files.set(`/${dirname(entry)}/${basename(path)}`, contents);
    }
  }
  const server = createServer((request, response) => {
    const { pathname } = new URL(request.url, "http://127.0.0.1");
    request.resume();
    if (pathname.startsWith("/paced/")) return servePaced(response, pathname.split("/")[2]);
    if (files.has(pathname)) {
      const type = pathname.endsWith(".wasm") ? "application/wasm" : "text/javascript";
      return response.writeHead(200, { "content-type": type }).end(files.get(pathname));
    }
    if (pathname !== "/") return response.writeHead(404).end();
    response
      .writeHead(200, PAGE_HEADERS)
      .end('<!doctype html><link rel="icon" href="data:,"><body>');
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${server.address().port}/`, close: () => server.close() };
}

/**
 * Sends an event each millisecond.
 * @param {import("node:http").ServerResponse} response
 * @param {string} provider
 */
function servePaced(response, provider) {
  const { events } = generate(PACED, provider);
  response.writeHead(200, { "content-type": "text/event-stream" });
  const start = performance.now();
  let sent = 0;
  const timer = setInterval(() => {
    while (sent < events.length && sent <= performance.now() - start)
      response.write(events[sent++]);
    if (sent < events.length) return;
    clearInterval(timer);
    response.end();
  }, 1);
  response.on("close", () => clearInterval(timer));
}
