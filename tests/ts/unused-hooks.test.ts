import { build } from "vite";
import { expect, test } from "vitest";
import { root } from "../../scripts/lib/paths.mjs";

/** Words that only one feature's code has. */
const MARKS = {
  useObject: "Unexpected ${JSON.stringify(mark)}",
  generations: "isInitial",
  Chat: "millrace-chat",
  useComposer: "isDropping",
  useFollow: "details:not([open]) > summary",
  Markdown: "md-lines",
};

/** The features in an app that imports `name`, its lazy chunks included. */
async function featuresOf(name, entry) {
  const input = `${root}/app.js`;
  const app = {
    name: "app",
    resolveId: (id) => (id === input ? id : undefined),
    load: (id) => (id === input ? `export { ${name} } from "${entry}";` : undefined),
  };
  const [{ output }] = await build({
    root,
    configFile: false,
    logLevel: "error",
    plugins: [app],
    build: {
      write: false,
      minify: false,
      lib: { entry: input, formats: ["es"] },
      rolldownOptions: {
        external: (id) => /^(?!millrace)[a-z@]/.test(id) || id.endsWith(".svelte"),
      },
    },
  });
  const chunks = new Set(output.filter((chunk) => chunk.isEntry));
  for (const { imports, dynamicImports } of chunks) {
    for (const it of output)
      if ([...imports, ...dynamicImports].includes(it.fileName)) chunks.add(it);
  }
  const code = [...chunks].map((chunk) => chunk.code).join();
  return Object.keys(MARKS).filter((feature) => code.includes(MARKS[feature]));
}

test.for(["react", "vue", "svelte"])("%s: an app has only what it imports", async (name) => {
  const [hooks, ui] = [`millrace/${name}`, `millrace/${name}/ui`];
  expect(await featuresOf("useChat", hooks)).toEqual([]);
  expect(await featuresOf("useObject", hooks)).toEqual(["useObject", "generations"]);
  expect(await featuresOf("useComposer", ui)).toEqual(["useComposer"]);
  expect(await featuresOf("useFollow", ui)).toEqual(["useFollow"]);
  // Svelte's components are files of their own.
  if (name !== "svelte") expect(await featuresOf("Markdown", ui)).toEqual(["Markdown"]);
});
