// What the Markdown renderer needs from the build.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { characterEntitiesHtml4 } from "character-entities-html4";
import { transformSync } from "esbuild";
import { ScriptError } from "./commands.mjs";
import { dist, root } from "./paths.mjs";

/** Its data is written into the parser, so the bundler does not list it as an input. */
export const ENTITIES = "node_modules/character-entities-html4/index.js";

/** The sections of markdown-it that write HTML or that our own rules replace, and what stands in for them. */
const REPLACED = {
  "renderer.ts": "",
  "rules_core/[\\w.]+": "",
  "parser_core.ts": "",
  "rules_block/table.ts": "var table;",
  "rules_inline/text.ts": "var text;",
  "rules_inline/linkify.ts": "var linkify;",
  "markdownit.ts": "",
  "index.ts": "",
};

/** Methods that neither the parsers nor our rules call. */
const UNUSED = /^\t(attrPush|attrSet|attrJoin|enable|enableOnly|disable)\(.*?^\t\}/gms;

/**
 * Takes the place of markdown-it's imports. HTML5's character references are 14 KB gzipped, so it
 * gets HTML4's, each with the distance of its code point from the one before.
 */
function head() {
  const entities = Object.entries({ ...characterEntitiesHtml4, apos: "'" })
    .map(([name, character]) => ({ name, code: character.charCodeAt(0) }))
    .sort((one, other) => one.code - other.code);
  const steps = entities.map(({ code }, index) => code - (entities[index - 1]?.code ?? 0));
  return `
var ucmicro = { P: /\\p{P}/u, S: /\\p{S}/u }, mdurl;
var entityNames = "${entities.map(({ name }) => name).join(" ")}".split(" ");
function decodeHTMLStrict(reference) {
  const steps = [${steps}].slice(0, entityNames.indexOf(reference.slice(1, -1)) + 1);
  return steps[0] ? String.fromCharCode(steps.reduce((sum, step) => sum + step)) : reference;
}`;
}

const TAIL = `
export default class {
  block = new ParserBlock();
  inline = new ParserInline();
  helpers = { parseLinkDestination, parseLinkLabel, parseLinkTitle };
  utils = { unescapeAll };
  constructor(options) { this.options = options; }
}`;

/**
 * markdown-it is one module of 42 KB gzipped, from which an app's bundler can drop nothing.
 * This keeps its block and inline parsers, which are a fifth of that.
 * @param {string} source
 */
function trimParser(source) {
  let text = source.replace(/^(import|export) .*/gm, "");
  for (const [name, replacement] of Object.entries(REPLACED)) {
    const section = new RegExp(`//#region src/${name}\\n.*?//#endregion`, "gs");
    if (!section.test(text)) throw new ScriptError(`markdown-it no longer has src/${name}`);
    text = text.replace(section, replacement);
  }
  // Its helper for class fields is slower than an assignment, and it makes a token for every mark.
  text = text.replace(/_defineProperty\(\s*this,\s*"(\w+)",/g, "this.$1 = (");
  return head() + text.replace(UNUSED, "") + TAIL;
}

/** @param {string} css */
function minify(css) {
  return transformSync(css, { loader: "css", minify: true }).code.trim();
}

/** @type {import("esbuild").Plugin} */
export const markdownPlugin = {
  name: "markdown",
  setup(build) {
    // It is bundled, and a dependency only so that `npm audit` knows of it.
    build.onResolve({ filter: /^markdown-it$/ }, ({ path }) => ({
      path: fileURLToPath(import.meta.resolve(path)),
    }));
    build.onLoad({ filter: /markdown-it\.mjs$/ }, ({ path }) => ({
      contents: trimParser(readFileSync(path, "utf8")),
    }));
    // An app's minifier leaves the space in a string.
    build.onLoad({ filter: /markdown.styles\.ts$/ }, ({ path }) => ({
      contents: readFileSync(path, "utf8").replace(/(?<=css \*\/ `)[^`]+/g, (css) =>
        css.replace(/\s*([{};,])\s*|(:) /g, "$1$2").replaceAll(";}", "}"),
      ),
      loader: "ts",
    }));
    build.onResolve({ filter: /^temml\/dist\// }, ({ path }) => ({
      path: fileURLToPath(import.meta.resolve(path)),
    }));
    build.onLoad({ filter: /Temml\.woff2$/ }, ({ path }) => ({
      contents: readFileSync(path),
      loader: "base64",
    }));
    // A font's URL would not lead anywhere from a string.
    build.onLoad({ filter: /Temml-Local\.css$/ }, ({ path }) => ({
      contents: minify(readFileSync(path, "utf8")).replace(/@font-face\{.*?\}/, ""),
      loader: "text",
    }));
    build.onResolve({ filter: /\.svelte$/ }, ({ path }) => ({ path, external: true }));
  },
};

const SVELTE = "pkg/src/interface/svelte/ui";

/** The modules that the Svelte components import, which must be entries to keep their names. */
export function svelteEntries() {
  const imports = svelteFiles().flatMap(
    (name) =>
      readFileSync(join(root, SVELTE, name), "utf8").match(/(?<="\.\/)[\w-]+(?=\.js")/g) ?? [],
  );
  return [...new Set(imports)].map((name) => `${SVELTE}/${name}.ts`);
}

/**
 * Svelte components are shipped as source, for the app's own compiler.
 * @returns {[target: string, contents: Buffer][]}
 */
export function svelteSources() {
  return svelteFiles().map((name) => [
    join(dist, "svelte/ui", name),
    readFileSync(join(root, SVELTE, name)),
  ]);
}

function svelteFiles() {
  return readdirSync(join(root, SVELTE)).filter((name) => name.endsWith(".svelte"));
}
