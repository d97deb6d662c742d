import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { root } from "../../scripts/lib/paths.mjs";

/** Checks files with the project's own settings. `include` is relative to its root. */
export function expectToCompile(name: string, include: string, compilerOptions = {}) {
  const project = join(root, `target/${name}.tsconfig.json`);
  const config = { extends: "../tsconfig.json", include: [`../${include}`], exclude: [] };
  mkdirSync(join(root, "target"), { recursive: true });
  writeFileSync(project, JSON.stringify({ ...config, compilerOptions }));
  const tsc = join(root, "node_modules/typescript/bin/tsc");
  const { stdout, status } = spawnSync(process.execPath, [tsc, "-p", project], {
    encoding: "utf8",
  });
  expect({ stdout, status }).toEqual({ stdout: "", status: 0 });
}
