import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { announce, run } from "../../scripts/lib/commands.mjs";
import { cache } from "../../scripts/lib/paths.mjs";

/** The `bin` folder of a cached Python environment. `name` must change when the packages do. */
export function ensurePythonPackages(name: string, packages: string[]): string {
  const folder = join(cache, name);
  const stamp = join(folder, "installed");
  if (!existsSync(stamp)) {
    announce(`Installing ${packages.join(", ")}`);
    run(["python3", "-m", "venv", folder]);
    run([join(folder, "bin/pip"), "install", "--quiet", ...packages]);
    writeFileSync(stamp, "");
  }
  return join(folder, "bin");
}
