import { readFile } from "node:fs/promises";
import { basename, extname } from "node:path";
import { fileURLToPath } from "node:url";
import { build, type Plugin } from "esbuild";
import { chromium, type Browser, type BrowserContextOptions, type Page } from "playwright-core";
import { compile } from "svelte/compiler";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { ensureTestBrowser, quietFlags } from "../../scripts/lib/browser.mjs";
import type { Handler } from "./server.js";

/**
 * Gives the calling file a Chromium, and returns the function that opens a page in it.
 * An uncaught error in a page fails the test that opened it.
 */
export function useBrowser(
  launch = () => chromium.launch({ executablePath: ensureTestBrowser(), args: quietFlags }),
): (url: string, options?: BrowserContextOptions) => Promise<Page> {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launch();
  });
  afterAll(() => browser?.close());

  return async (url, options) => {
    const context = await browser.newContext(options);
    const page = await context.newPage();
    const errors: Error[] = [];
    page.on("pageerror", (error) => errors.push(error));
    onTestFinished(async () => {
      await context.close();
      expect(errors).toEqual([]);
    });
    await page.goto(url);
    return page;
  };
}

/** Bundles a script, and returns a handler that serves it in a page with an empty `<main>`. */
export async function bundleSite(entry: URL): Promise<Handler> {
  const { outputFiles } = await build({
    entryPoints: { app: fileURLToPath(entry) },
    outdir: "site",
    bundle: true,
    splitting: true,
    format: "esm",
    jsx: "automatic",
    plugins: [svelte],
    write: false,
  });
  const html = `<!doctype html><main></main><script type="module" src="/app.js"></script>`;
  const files = new Map(outputFiles.map(({ path, text }) => [`/${basename(path)}`, text]));
  files.set("/", html);

  return ({ url }) => {
    const { pathname } = new URL(url);
    return new Response(files.get(pathname), {
      status: files.has(pathname) ? 200 : 404,
      headers: { "content-type": extname(pathname) ? "text/javascript" : "text/html" },
    });
  };
}

const svelte: Plugin = {
  name: "svelte",
  setup(bundler) {
    bundler.onLoad({ filter: /\.svelte$/ }, async ({ path }) => ({
      contents: compile(await readFile(path, "utf8"), { filename: path }).js.code,
    }));
  },
};
