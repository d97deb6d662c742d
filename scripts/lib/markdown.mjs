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

/** markdown-it's list of rules, less the means to switch them off or to change them after a parse. */
const RULER = `class Ruler {
  #rules = [];
  #chains = {};
  #insert(beside, offset, replaced, name, rule, { alt = [] } = {}) {
    const index = this.#rules.findIndex((other) => other.name === beside);
    this.#rules.splice(index + offset, replaced, { name, rule, alt });
  }
  push(name, rule, options) { this.#rules.push({ name, rule, alt: [], ...options }); }
  at(name, ...added) { this.#insert(name, 0, 1, name, ...added); }
  before(name, ...added) { this.#insert(name, 0, 0, ...added); }
  after(name, ...added) { this.#insert(name, 1, 0, ...added); }
  getRules(chain) {
    return (this.#chains[chain] ??= this.#rules.filter(({ alt }) => !chain || alt.includes(chain)).map(({ rule }) => rule));
  }
}`;

/** The sections of markdown-it that write HTML or that our own rules replace, and what stands in for them. */
const REPLACED = {
  "ruler.ts": RULER,
  "renderer.ts": "",
  "rules_core/[\\w.]+": "",
  "parser_core.ts": "",
  "rules_block/table.ts": "var table;",
  "common/html_\\w+.ts": "",
  "rules_block/html_block.ts": "var html_block;",
  "rules_inline/html_inline.ts": "var html_inline;",
  "rules_inline/autolink.ts": "var autolink;",
  "rules_inline/entity.ts": "var entity;",
  "rules_inline/text.ts": "var text;",
  "rules_inline/linkify.ts": "var linkify;",
  "markdownit.ts": "",
  "index.ts": "",
};

/** Helpers that spell out what the language has built in, or whose result we do not read. */
const HELPERS = {
  fromCodePoint: "String.fromCodePoint",
  isSpace: "(code) => code === 9 || code === 32",
  isPunctChar: String.raw`(character) => /[\p{P}\p{S}]/u.test(character)`,
  // Every ASCII mark is also punctuation or a symbol in Unicode, which it tests next.
  isMdAsciiPunct: "() => false",
  isWhiteSpace: String.raw`(code) => /[\p{Zs}\t-\r]/u.test(String.fromCodePoint(code))`,
  isValidEntityCode: String.raw`(code) =>
    code < 0x110000 && !/(?![\t\n\f\r])[\p{Cc}\p{Cs}\p{NChar}]/u.test(String.fromCodePoint(code))`,
  markTightParagraphs: "() => {}",
};

/** Names that only markdown-it and our rules for it use. An app's minifier cannot know that. */
const PARSER_PROPERTIES =
  /^(?:[be]Marks|tShift|b?sCount|(?:blk|list)Indent|(?:line|pos)Max|parentType|(?:pending|link)Level|backticks(?:Scanned)?|hasFootnote|unescapeAll|helpers|markup|(?:_prev_)?delimiters|tokens_meta|skip(?:Chars|Spaces|EmptyLines|Token|HtmlSpecial)(?:Back)?|getLines|getRules|scanDelims|pushPending|can_(?:open|close|continue)|(?:maxN|n)esting|tokenize|postProcess|parseLink[A-Z]\w+|ruler2?|(?:normalize|validate)Link|attr(?:Get|Index))$/;

/** Methods that neither the parsers nor our rules call. */
const UNUSED = /^\t(attrPush|attrSet|attrJoin)\(.*?^\t\}/gms;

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
var ucmicro, mdurl;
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
  for (const [name, replacement] of Object.entries(HELPERS)) {
    const helper = new RegExp(`^function ${name}\\(.*?^\\}`, "ms");
    if (!helper.test(text)) throw new ScriptError(`markdown-it no longer has ${name}`);
    text = text.replace(helper, `const ${name} = ${replacement};`);
  }
  // Its helper for class fields is slower than an assignment, and it makes a token for every mark.
  text = text.replace(/_defineProperty\(\s*this,\s*(?:\/\*.*?\*\/\s*)?"(\w+)",/gs, "this.$1 = (");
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
    build.initialOptions.mangleProps = PARSER_PROPERTIES;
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
        css.replace(/\s*([{};,>])\s*|(:) |\b0(?=\.)/g, "$1$2").replaceAll(";}", "}"),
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
