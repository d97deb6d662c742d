import { execFile } from "node:child_process";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { build } from "esbuild";
import { compile } from "svelte/compiler";

/** A development build, which is the one that warns of mismatches. */
async function bundle(contents: string, side: "client" | "server"): Promise<string> {
  const generateSvelte = async ({ path }) => ({
    contents: compile(await readFile(path, "utf8"), {
      filename: path,
      generate: side,
      dev: side === "client",
    }).js.code,
  });
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: fileURLToPath(new URL(".", import.meta.url)) },
    bundle: true,
    platform: side === "server" ? "node" : "browser",
    conditions: ["development"],
    define: {
      "process.env.NODE_ENV": '"development"',
      __VUE_OPTIONS_API__: "true",
      __VUE_PROD_DEVTOOLS__: "false",
      __VUE_PROD_HYDRATION_MISMATCH_DETAILS__: "true",
    },
    external: ["node:*"],
    jsx: "automatic",
    plugins: [
      {
        name: "svelte",
        setup: (bundler) => bundler.onLoad({ filter: /\.svelte$/ }, generateSvelte),
      },
    ],
    write: false,
  });
  return outputFiles[0].text;
}

export function clientScript(app: string): Promise<string> {
  const script = `
    import { createChat } from "millrace";
    import * as common from "./common.js";
    import { start } from "./${app}";
    const show = (source) => void (window.app = start(document.querySelector("main"), source));
    Object.assign(window, common, { createChat, show });`;
  return bundle(script, "client");
}

/** Renders each of the `eager` options in a Node of its own, noting any use of wasm or the network. */
export async function renderOnServer(app: string) {
  const script = `
    import { eager } from "./common.js";
    import { toHtml } from "./${app}";
    const report = { html: {}, used: [] };
    for (const name of ["WebAssembly", "fetch", "DecompressionStream"]) {
      Object.defineProperty(globalThis, name, { get: () => void report.used.push(name) });
    }
    process.on("exit", () => console.log(JSON.stringify(report)));
    for (const [name, options] of Object.entries(eager)) {
      Promise.resolve(toHtml(options())).then((html) => (report.html[name] = html));
    }`;
  const folder = await mkdtemp(join(tmpdir(), "millrace-"));
  try {
    const path = join(folder, "server.cjs");
    await writeFile(path, await bundle(script, "server"));
    return JSON.parse((await promisify(execFile)(process.execPath, [path])).stdout);
  } finally {
    await rm(folder, { recursive: true });
  }
}
