import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { announce, run } from "./commands.mjs";
import { root } from "./paths.mjs";

/**
 * Installs the locked npm packages if any is missing. Import npm packages only after this.
 * @param {string} [project] the folder of the lock file, relative to the repository
 */
export function ensurePackages(project = ".") {
  const { packages } = readJson(join(project, "package-lock.json"));
  const isCurrent = Object.entries(packages).every(([folder, { version, optional }]) => {
    const manifest = join(project, folder, "package.json");
    if (folder === "" || optional) return true;
    return existsSync(join(root, manifest)) && readJson(manifest).version === version;
  });
  if (isCurrent) return;
  announce("Installing npm packages");
  // With scripts, `prepare` would start a second build.
  run(["npm", "install", "--no-save", "--include=dev", "--ignore-scripts"], {
    cwd: join(root, project),
  });
}

/** @param {string} path relative to the repository */
export function readJson(path) {
  return JSON.parse(readFileSync(join(root, path), "utf8"));
}
