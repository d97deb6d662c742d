import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { compile } from "svelte/compiler";

/** A development build, which is the one that warns of mismatches. */
export async function bundle(contents: string, side: "client" | "server") {
  const svelte = async ({ path }) => {
    const options = { filename: path, generate: side, dev: side === "client" };
    const { js, warnings } = compile(await readFile(path, "utf8"), options);
    return { contents: js.code, errors: warnings.map(({ message }) => ({ text: message })) };
  };
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: fileURLToPath(new URL(".", import.meta.url)) },
    bundle: true,
    outdir: "site",
    ...(side === "server" ? { platform: "node" } : { format: "esm", splitting: true }),
    conditions: ["development"],
    define: {
      "process.env.NODE_ENV": '"development"',
      __VUE_OPTIONS_API__: "true",
      __VUE_PROD_DEVTOOLS__: "false",
      __VUE_PROD_HYDRATION_MISMATCH_DETAILS__: "true",
    },
    external: ["node:*", ...(side === "server" ? ["temml", "lowlight"] : [])],
    jsx: "automatic",
    plugins: [{ name: "svelte", setup: (it) => it.onLoad({ filter: /\.svelte$/ }, svelte) }],
    write: false,
  });
  return new Map(outputFiles.map(({ path, text }) => [`/${basename(path)}`, text]));
}

/** The files of a surface's page, whose script is `/stdin.js`. */
export function clientFiles(surface: string) {
  const script = `import { install } from "./common.js"; import { start } from "./${surface}"; install(start);`;
  return bundle(script, "client");
}

/** The HTML that Node gives, where there is no `document` and no `location`. */
export async function renderOnServer(surface: string, props): Promise<string> {
  const files = await bundle(`export { toHtml } from "./${surface}";`, "server");
  const module = { exports: {} };
  new Function("module", "require", files.get("/stdin.js"))(module, createRequire(import.meta.url));
  return module.exports.toHtml(props);
}
