// Builds the package. `--no-types` skips the declarations.
import { parseArgs } from "node:util";
import { main } from "./lib/commands.mjs";
import { ensurePackages } from "./lib/packages.mjs";

await main(async () => {
  const { values } = parseArgs({ options: { "no-types": { type: "boolean" } } });
  // Before version 11, `npm pack --ignore-scripts` runs `prepare` all the same.
  if (process.env.npm_command === "pack" && process.env.npm_config_ignore_scripts === "true")
    return;
  ensurePackages();
  const { buildRust } = await import("./lib/wasm.mjs");
  const { buildReaders } = await import("./lib/documents.mjs");
  const { bundle, emitDeclarations } = await import("./lib/bundle.mjs");
  await buildRust();
  await buildReaders();
  await bundle();
  if (!values["no-types"]) emitDeclarations();
});
