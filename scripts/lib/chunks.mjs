// Keeps modules that load together in one chunk.
//
// esbuild makes a chunk for each set of entries that share code, here and again in an app's build.
// Each is a request, and is gzipped by itself, which added a fifth to an app's first load.
import { readdirSync, readFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { ScriptError } from "./commands.mjs";
import { root } from "./paths.mjs";

const source = join(root, "pkg/src");
const files = [
  ...readdirSync(source, { recursive: true, encoding: "utf8" }),
  "../generated/types.ts",
];

/** Patterns for paths in pkg/src. A group imports only from itself and from those before it. */
const GROUPS = {
  "first-load": [
    /^shim\/(error|message|random|unique|files\/load|remote\/offers|wasm\/(lazy|configure)|agent\/tool)\.ts$/,
    /^shim\/run\/(?!call-notes|continu|effect-pump|estimate|goal|grants|pace|patches|stored-calls).*\.ts$/,
    /^conversation\/(thread\/(?!actors|apply|calls|protocol|resume|title|versions).*|chat\/(?!backends|extras|later|page-tasks|task-actions).*)\.ts$/,
  ],
  rules: [/^conversation\/thread\/(apply|resume|versions)\.ts$/],
  drivers: [
    /^shim\/(http\/(?!backoff|mask|refusal|report|sse).*|wasm\/(instance|unpack)|files\/holds)\.ts$/,
    /^shim\/run\/(continuation|continue-request|effect-pump|pace|patches)\.ts$/,
    /^\.\.\/generated\/types\.ts$/,
  ],
  remote: [/^shim\/remote\/(body|core|messages|request|turns)\.ts$/],
};

/**
 * A first reply waits for these lazy entries, so each has its own copy of all that it imports from
 * outside the first load. A chunk that it shared with others would cost another round trip, as
 * esbuild fetches one only when its importer has come.
 */
const SELF_CONTAINED = {
  "conversation/chat/later/index.ts": "?later",
  "shim/local/run.ts": "?loop",
  "shim/local/json-schema/index.ts": "?schemas",
  "shim/remote/ai-sdk-driver.ts": "?ai-sdk",
};

/** A variable, a collection or a symbol at the top of a module. */
const STATE = /^(export )?(let |const [^=]+= (\/\*.*\*\/ )?(new (Weak)?(Map|Set)\b|Symbol\())/m;
/** Their state is only a cache, so copies may each have their own. */
const CACHES = ["pkg/src/shim/agent/foreign.ts", "pkg/src/shim/local/schema.ts"];

/**
 * Code that loads apart from the loop gets its own copy of the loop's small modules that have no
 * state. A chunk that they shared could fail for good: a browser that remembers a failed import
 * can be given a new URL only for the entry, and WebKit never repeats a failed preload.
 */
const COPIED = {
  modules:
    /^shim\/(sequence|run\/(continuation|continue-request|grants|pace|patches)|agent\/plans|files\/holds|http\/(credentials|deadline)|local\/(bounded|copy-json|load-files|model|payloads))\.ts$/,
  into: /^(conversation\/(chat|storage|thread)|interface\/element)\/|^tools\/(plan|subagent)|^shim\/tasks\/|^shim\/(local|run)\/(ask|goals|summarize|title|files|paced-|tool|guardrails|output|rehearse|reply-writer)/,
};

/**
 * Whoever imports one module of a group is made to import them all. Unused code is still dropped.
 * @type {import("esbuild").Plugin}
 */
export const chunksPlugin = {
  name: "chunks",
  setup(build) {
    build.onResolve({ filter: /^\..*\.js$/, namespace: "file" }, (request) => {
      const { path, importer, kind } = request;
      const file = relative(source, resolve(importer, "..", path)).replace(/\.js$/, ".ts");
      const from = relative(source, importer);
      const group = groupOf(file);
      const owner = SELF_CONTAINED[from] ?? request.pluginData?.owner;
      if (owner && group !== "first-load" && kind !== "dynamic-import") {
        const copied = files.includes(file) ? join(source, file) : resolve(importer, "..", path);
        return { path: copied, suffix: owner };
      }
      if (COPIED.modules.test(file) && COPIED.into.test(from)) {
        return { path: join(source, file), suffix: "?copy" };
      }
      const isFromOutside = group && group !== groupOf(from);
      return isFromOutside ? { path: file, namespace: "member" } : undefined;
    });
    // `importer` has no suffix, so this tells a copy's imports whose they are.
    build.onLoad({ filter: /./, namespace: "file" }, ({ path, suffix }) => {
      if (!Object.values(SELF_CONTAINED).includes(suffix)) return undefined;
      return { contents: readFileSync(path), loader: "default", pluginData: { owner: suffix } };
    });
    build.onLoad({ filter: /./, namespace: "member" }, ({ path }) => ({
      contents: `import "group:${groupOf(path)}"; export * from "./${path}";`,
      resolveDir: source,
    }));
    build.onResolve({ filter: /^group:/ }, ({ path }) => ({
      path: path.slice("group:".length),
      namespace: "group",
    }));
    build.onLoad({ filter: /./, namespace: "group" }, ({ path }) => {
      const members = files.filter((file) => groupOf(file) === path);
      const contents = members.map((file) => `export * from "./${file}";`).join("\n");
      return { contents, resolveDir: source };
    });
  },
};

/**
 * Refuses a build that has two copies of a module with state, as they would not share it.
 * @param {string[]} inputs the build's modules, each with its suffix
 */
export function checkCopies(inputs) {
  const paths = inputs.filter((input) => input.startsWith("pkg/")).map((it) => it.split("?")[0]);
  const copied = paths.filter((path, at) => paths.indexOf(path) < at && !CACHES.includes(path));
  const stateful = copied.find((path) => STATE.test(readFileSync(join(root, path), "utf8")));
  if (!stateful) return;
  const advice = "Hand its exports to the other chunk, which must not import it.";
  throw new ScriptError(`${stateful} has state, and is copied into two chunks. ${advice}`);
}

/** @param {string} file relative to pkg/src */
function groupOf(file) {
  return Object.entries(GROUPS).find(([, paths]) => paths.some((path) => path.test(file)))?.[0];
}
