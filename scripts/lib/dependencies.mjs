// Which dependencies the built package imports, and which it carries.
import { ScriptError } from "./commands.mjs";
import { readJson } from "./packages.mjs";

/**
 * A page with no bundler maps only our entries, and could not import these by name. Their versions
 * are exact, so that `npm audit` reports on the copy that ships.
 */
const BUNDLED = ["@cfworker/json-schema", "@exodus/bytes", "file-type", "idb"];

/** The packages that are left for the app to resolve. */
export function externalPackages() {
  const { dependencies, peerDependencies } = readJson("package.json");
  const names = Object.keys({ ...dependencies, ...peerDependencies });
  return names.filter((name) => !BUNDLED.includes(name));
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
