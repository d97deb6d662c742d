import * as fs from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { checkCopies, chunksPlugin } from "./chunks.mjs";
import { announce, run } from "./commands.mjs";
import { config } from "./config.mjs";
import { checkDeclared, externalPackages } from "./dependencies.mjs";
import { READERS } from "./documents.mjs";
import { updateFolder } from "./folder.mjs";
import { ENTITIES, markdownPlugin, svelteEntries, svelteSources } from "./markdown.mjs";
import { packageNotices } from "./notices.mjs";
import { readJson } from "./packages.mjs";
import { dist, generated, root } from "./paths.mjs";

const types = join(dist, "types");
const standaloneEntry = "pkg/src/interface/standalone/index.ts";
/** pkg/dist has no folders for the parts that pkg/src is divided into. */
const PARTS = ["", "conversation/", "interface/"];
const PART = /^pkg\/src\/(conversation\/|interface\/)?/;

/** @type {import("esbuild").BuildOptions & { metafile: true, write: false }} */
const common = {
  absWorkingDir: root,
  bundle: true,
  splitting: true,
  format: "esm",
  target: "es2022",
  // It would break `require()` of the package, and has deadlocked bundlers' chunks.
  supported: { "top-level-await": false },
  plugins: [markdownPlugin],
  metafile: true,
  write: false,
};

/** Bundles pkg/src into pkg/dist, beside the raw binaries and the licence notices. */
export async function bundle() {
  announce("Bundling");
  const manifest = readJson("package.json");
  const { outputFiles, metafile } = await build({
    ...common,
    entryPoints: [...new Set([...entryPoints(manifest.exports), ...svelteEntries()])]
      .filter((path) => path !== standaloneEntry)
      .map((path) => ({ in: path, out: path.replace(PART, "").replace(/\.ts$/, "") })),
    // The workerd entries import the binaries that are copied below.
    external: [...externalPackages(), "*.wasm"],
    plugins: [markdownPlugin, chunksPlugin],
    outdir: dist,
    chunkNames: "chunks/[name]-[hash]",
  });
  checkCopies(Object.keys(metafile.inputs));
  // For a script tag: one folder that needs no other file, and no bundler to minify it.
  const standalone = await build({
    ...common,
    entryPoints: [standaloneEntry],
    outdir: join(dist, "standalone"),
    minify: true,
  });
  const inputs = [...Object.keys({ ...metafile.inputs, ...standalone.metafile.inputs }), ENTITIES];
  checkDeclared(inputs);

  /** @type {Map<string, string | Buffer>} */
  const files = new Map(svelteSources());
  for (const { path, text } of outputFiles) {
    // esbuild imports chunks just to order their side effects. Ours have none, so bundlers warn.
    files.set(path, text.replace(/^import "\S*chunk-\w+\.js";\n/gm, ""));
  }
  files.set(join(dist, "mcp-apps/proxy.html"), await proxyPage());
  for (const { path, text } of standalone.outputFiles) files.set(path, text);
  for (const name of [...Object.keys(config.builds), ...READERS]) {
    files.set(join(dist, `${name}.wasm`), fs.readFileSync(join(generated, `${name}.wasm`)));
  }
  files.set(
    join(dist, "THIRD-PARTY-NOTICES.txt"),
    packageNotices(inputs) +
      fs.readFileSync(join(generated, "notices.txt")) +
      fs.readFileSync(join(generated, "documents-notices.txt")),
  );
  updateFolder(dist, files, types);
}

/** The proxy of MCP views is one file, so that an app has only that to host. */
async function proxyPage() {
  const entryPoints = ["pkg/src/interface/mcp-apps/proxy.ts"];
  const { outputFiles } = await build({ ...common, entryPoints, splitting: false, format: "iife" });
  const page = fs.readFileSync(join(root, "pkg/src/interface/mcp-apps/proxy.html"), "utf8");
  const script = `<script>\n${outputFiles[0].text}</script>`;
  return page.replace("<script></script>", () => script);
}

/** Type-checks pkg/src and writes its declarations. */
export function emitDeclarations() {
  announce("Writing declarations");
  fs.rmSync(types, { recursive: true, force: true });
  run(["tsc", "--project", "tsconfig.build.json"]);
  // tsc does not copy the declaration files that it reads.
  for (const name of fs.readdirSync(generated).filter((name) => name.endsWith(".d.ts"))) {
    fs.cpSync(join(generated, name), join(types, "generated", name));
  }
}

/**
 * An export of ./pkg/dist/NAME.js is built from NAME.ts, in pkg/src or in one of its parts.
 * @param {Record<string, string | Record<string, string>>} exports
 */
function entryPoints(exports) {
  return Object.values(exports)
    .flatMap((target) => (typeof target === "string" ? target : Object.values(target)))
    .filter((path) => path.endsWith(".js"))
    .map((path) => path.replace(/^\.\/pkg\/dist\/(.+)\.js$/, "$1.ts"))
    .flatMap((name) => PARTS.map((part) => `pkg/src/${part}${name}`))
    .filter((path) => fs.existsSync(join(root, path)));
}
