// The `@example`s that an editor shows, read from the declarations that the package ships.

import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { compile } from "svelte/compiler";
import ts from "typescript";
import { expect, test } from "vitest";
import { compileScript, compileTemplate, parse } from "vue/compiler-sfc";
import { readJson } from "../../scripts/lib/packages.mjs";
import { root } from "../../scripts/lib/paths.mjs";
import { expectToCompile } from "../support/tsc.js";

/** What an example may use without defining it, besides the package's exports. */
const SCOPE = `
const model: string, baseURL: string, token: string, secret: string;
const userId: string, messageId: string;
const agent: Agent, chat: import("millrace").Chat, tools: Record<string, Tool>;
const messages: Message[], part: Extract<MessagePart, { type: "text" }>;
const storage: ChatStorage, store: ThreadStore, pool: Parameters<typeof postgresStore>[0];
const authorize: (request: Request) => Promise<string | false>;
const z: typeof import("zod").z;
const Client: typeof import("@modelcontextprotocol/client").Client;
const client: InstanceType<typeof Client>;
const aiSdkTool: import("@ai-sdk/provider-utils").Tool<{ query: string }, string[]>;
function test(name: string, run: () => unknown): void;
function readFile(path: string, encoding: "utf8"): Promise<string>;
function writeFile(path: string, text: string): Promise<void>;
`;

const frameworkOf = (path: string) => /\b(react|vue|svelte)\b/.exec(path)?.[1];

const types = join(root, "pkg/dist/types");
const entries = Object.entries(readJson("package.json").exports)
  .filter(([, target]) => target.types)
  .map(([name, target]) => ({ entry: `millrace${name.slice(1)}`, file: join(root, target.types) }));
const program = ts.createProgram(
  entries.map(({ file }) => file),
  { module: ts.ModuleKind.NodeNext, noLib: true, types: [] },
);
const checker = program.getTypeChecker();

const exported = entries.flatMap(({ entry, file }) =>
  checker
    .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)))
    .map((alias) => {
      const symbol = alias.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias;
      return { entry, name: alias.name, symbol, isValue: !!(symbol.flags & ts.SymbolFlags.Value) };
    }),
);

const examplesOf = (node: ts.Node) =>
  ts.getJSDocTags(node).filter(({ tagName }) => tagName.text === "example");

const examples = program
  .getSourceFiles()
  .filter(({ fileName }) => fileName.startsWith(types))
  .flatMap((file) => {
    const tags = new Set<ts.JSDocTag>();
    (function visit(node: ts.Node) {
      for (const tag of examplesOf(node)) tags.add(tag);
      ts.forEachChild(node, visit);
    })(file);
    return [...tags].map(({ comment }, index) => {
      const text = ts.getTextOfJSDocComment(comment) ?? "";
      const [, language = "tsx", code = text] = /^```(\w+)\n(.*)```$/s.exec(text) ?? [];
      return { name: `${relative(types, file.fileName)}-${index}`, language, code };
    });
  });

test("every exported function, class and constant has an example, on each overload", () => {
  const values = exported.filter(({ isValue }) => isValue);
  const lacking = values.filter(({ symbol }) =>
    symbol.declarations.some((declaration) => examplesOf(declaration).length === 0),
  );

  expect(new Set(values.map(({ entry }) => entry)).size).toBe(entries.length);
  expect(lacking.map(({ entry, name }) => `${name} of ${entry}`)).toEqual([]);
});

test("the examples compile", { timeout: 300_000 }, () => {
  // Inside the project, where `millrace` names the package itself.
  const folder = join(root, "target/editor-examples");
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });

  // Globals, so that an example may also declare one of these names itself.
  const globals = exported
    .filter(({ entry }) => !frameworkOf(entry))
    .filter(({ name }, index, all) => all.findIndex((one) => one.name === name) === index)
    .map(({ entry, name, isValue, symbol }) => {
      if (isValue) return `const ${name}: typeof import("${entry}").${name};`;
      const isPlain = symbol.declarations[0].typeParameters?.every((one) => one.default) ?? true;
      return isPlain ? `type ${name} = import("${entry}").${name};` : "";
    });
  // Not a .d.ts, whose errors `skipLibCheck` would turn into `any`.
  writeFileSync(join(folder, "scope.ts"), `declare global {${SCOPE}${globals.join("\n")}}`);

  for (const { name, language, code } of examples) {
    const imports = exported
      .filter(({ entry }) => frameworkOf(entry) && frameworkOf(entry) === frameworkOf(name))
      .map((one) => `import ${one.isValue ? "" : "type "}{ ${one.name} } from "${one.entry}";`);
    const isComponent = language === "vue" || language === "svelte";
    const script = isComponent ? (/<script.*?>(.*)<\/script>/s.exec(code)?.[1] ?? "") : code;
    const file = join(folder, `${name.replace(/\W/g, "-")}.tsx`);
    writeFileSync(file, [...imports, script, "export {};"].join("\n"));
  }

  expect(examples.length).toBeGreaterThan(exported.filter(({ isValue }) => isValue).length);
  expectToCompile("editor-examples", "target/editor-examples");
});

test.each(examples.filter(({ language }) => language === "vue"))(
  "Vue compiles $name",
  ({ code, name: id }) => {
    const { descriptor, errors } = parse(code);
    if (descriptor.scriptSetup) compileScript(descriptor, { id });
    const template = compileTemplate({ source: descriptor.template.content, filename: id, id });

    expect([...errors, ...template.errors]).toEqual([]);
  },
);

test.each(examples.filter(({ language }) => language === "svelte"))(
  "Svelte compiles $name",
  ({ code }) => expect(compile(code, {}).warnings).toEqual([]),
);
