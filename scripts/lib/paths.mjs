import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const root = resolve(fileURLToPath(import.meta.url), "../../..");
export const generated = join(root, "pkg/generated");
export const dist = join(root, "pkg/dist");

/** Outside the repository, so that every clone and git install reuses what is in it. */
export const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "millrace");
