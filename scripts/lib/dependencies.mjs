// Which dependencies the built package imports, and which it carries.
import { ScriptError } from "./commands.mjs";
import { readJson } from "./packages.mjs";

/** The packages that are left for the app to resolve. */
export function externalPackages() {
  const { dependencies, peerDependencies } = readJson("package.json");
  return Object.keys({ ...dependencies, ...peerDependencies });
}

/**
 * Throws if a bundle holds a package that an app's `npm audit` would not see.
 * @param {string[]} inputs the bundle's source files
 */
export function checkDeclared(inputs) {
  for (const [folder, { dev }] of Object.entries(readJson("package-lock.json").packages)) {
    if (dev && inputs.some((path) => path.startsWith(`${folder}/`))) {
      throw new ScriptError(`${folder} is bundled, so it must be in "dependencies".`);
    }
  }
}
