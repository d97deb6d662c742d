import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { root } from "./paths.mjs";

const named = process.env.PROVIDER_CORPUS;
const folder = resolve(root, named || "../shared/corpus/providers");

/**
 * The folder of public provider recordings, or undefined where there is none. One that is named
 * counts even if it is missing, so that a wrong name fails the tests. tests/corpus.rs has the same rule.
 */
export const providerCorpus = named || existsSync(folder) ? folder : undefined;
