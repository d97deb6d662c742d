// Installs what the benchmarks import.
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { ensurePackages, readJson } from "../../scripts/lib/packages.mjs";
import { root } from "../../scripts/lib/paths.mjs";

export const folder = join(root, "bench");

/**
 * Installs the peers, and beside them the package as it was last built. It is a copy, since through
 * a link it would import another React than the peers do.
 */
export function installHarness() {
  ensurePackages("bench");
  const target = join(folder, "node_modules/millrace");
  rmSync(target, { recursive: true, force: true });
  for (const path of ["package.json", ...readJson("package.json").files]) {
    cpSync(join(root, path), join(target, path), { recursive: true });
  }
}
