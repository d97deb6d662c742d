// Measures what Chromium fetches of an app's production build.
import { mkdirSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { gzipSync } from "node:zlib";
import * as esbuild from "esbuild";
import { serve } from "srvx/node";
import * as vite from "vite";
import { ScriptError } from "./commands.mjs";
import { root } from "./paths.mjs";

/** @typedef {Map<string, string | Uint8Array>} Site each file, by its name. The entry is app.js. */

const REPLY = "Hello there.";
const PAGE =
  '<!doctype html><link rel="icon" href="data:,"><script type="module" src="/app.js"></script>';

/** @type {Record<string, (entry: string) => Promise<Site>>} */
export const bundlers = {
  async esbuild(entry) {
    const { outputFiles } = await esbuild.build({
      entryPoints: { app: entry },
      outdir: "site",
      bundle: true,
      splitting: true,
      format: "esm",
      minify: true,
      write: false,
    });
    return new Map(outputFiles.map(({ path, contents }) => [basename(path), contents]));
  },

  async vite(entry) {
    const { output } = await vite.build({
      root,
      configFile: false,
      logLevel: "error",
      build: {
        write: false,
        assetsDir: "",
        rolldownOptions: { input: entry, output: { entryFileNames: "app.js" } },
      },
    });
    return new Map(output.map((file) => [file.fileName, file.code ?? file.source]));
  },
};

/**
 * Writes an app inside the package, so that `millrace` resolves to its build.
 * @param {string} source
 */
export function writeApp(source) {
  const entry = join(root, "target/size-app.js");
  mkdirSync(join(root, "target"), { recursive: true });
  writeFileSync(entry, source);
  return entry;
}

/**
 * The gzipped size of each file that a page fetches, up to the end of a reply if one is wanted.
 * @param {import("playwright-core").Browser} browser
 * @param {Site} site an app that sets `globalThis.chat`
 * @param {{ query: string, reply?: boolean }} visit
 */
export async function fetchedSizes(browser, site, { query, reply }) {
  /** @type {number[]} */
  const sizes = [];
  /** @type {string[]} */
  const names = [];
  const backend = await mockBackend();
  const server = serve({
    hostname: "127.0.0.1",
    port: 0,
    silent: true,
    gracefulShutdown: false,
    fetch(request) {
      if (request.method === "POST") return backend(request);
      const name = new URL(request.url).pathname.slice(1);
      const file = site.get(name);
      if (!file) return new Response(PAGE, { headers: { "content-type": "text/html" } });
      names.push(name);
      sizes.push(gzipSync(file, { level: 9 }).length);
      return new Response(file, { headers: { "content-type": "text/javascript" } });
    },
  });
  const page = await browser.newPage();
  try {
    await server.ready();
    await page.goto(`${server.url}?${query}`);
    const text = await page.evaluate(reply ? askOnce : () => globalThis.chat.getState().status);
    if (text !== (reply ? REPLY : "ready")) throw new ScriptError(`The app gave: ${text}`);
    checkRoundTrips(site, names);
    return sizes;
  } finally {
    await page.close();
    await server.close(true);
  }
}

/**
 * A shared chunk that the entry does not name is asked for only once its lazy importer has come.
 * @param {Site} site
 * @param {string[]} fetched
 */
function checkRoundTrips(site, fetched) {
  const entry = Buffer.from(site.get("app.js") ?? "").toString();
  const late = fetched.filter((name) => name.startsWith("chunk-") && !entry.includes(name));
  if (late.length === 0) return;
  const advice = "See SELF_CONTAINED in scripts/lib/chunks.mjs.";
  throw new ScriptError(`A first reply waits a round trip for ${late.join(", ")}. ${advice}`);
}

/** Runs in the page. */
async function askOnce() {
  const { chat } = globalThis;
  chat.subscribe(() => {});
  await chat.sendMessage("Hello");
  const { error, messages } = chat.getState();
  return error?.message ?? messages.at(-1).parts.find(({ type }) => type === "text")?.text;
}

/** An AI SDK route at /api/chat, and a model of any dialect elsewhere. */
async function mockBackend() {
  const { mockModel, turn } = await import("millrace/testing");
  const model = mockModel(() => turn.text(REPLY));
  const chunks = [
    { type: "start" },
    { type: "text-start", id: "0" },
    { type: "text-delta", id: "0", delta: REPLY },
    { type: "text-end", id: "0" },
    { type: "finish" },
  ];
  const records = [...chunks.map((chunk) => JSON.stringify(chunk)), "[DONE]"];
  /** @param {Request} request */
  return async (request) =>
    request.url.endsWith("/api/chat")
      ? new Response(records.map((record) => `data: ${record}\n\n`).join(""))
      : model(request.url, { method: "POST", body: await request.text() });
}
