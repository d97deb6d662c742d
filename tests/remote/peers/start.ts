import { execFile } from "node:child_process";
import * as fs from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { cache } from "../../../scripts/lib/paths.mjs";
import { ensureNewerNode } from "../../../scripts/lib/toolchain.mjs";
import { type Server, startProgram } from "../../support/server.js";

const here = dirname(fileURLToPath(import.meta.url));
const offline = {
  MASTRA_TELEMETRY_DISABLED: "1",
  MASTRA_OFFLINE: "1",
  MASTRA_AUTO_REFRESH_PROVIDERS: "false",
};

/** Installs the packages that the folder `name` lists, and gives the folder that has them. */
export async function installPeer(name: string): Promise<string> {
  const [node, folder] = [ensureNewerNode(), join(cache, "peers", name)];
  const manifest = await fs.readFile(join(here, name, "package.json"), "utf8");
  const stamp = join(folder, "installed.json");
  if (manifest !== (await fs.readFile(stamp, "utf8").catch(() => ""))) {
    await fs.mkdir(folder, { recursive: true });
    await fs.writeFile(join(folder, "package.json"), manifest);
    const env = { ...process.env, PATH: dirname(node) + delimiter + process.env.PATH };
    const options = [
      "--prefix",
      folder,
      "--ignore-scripts",
      "--no-audit",
      "--no-package-lock",
      "--prefer-offline",
    ];
    await promisify(execFile)("npm", ["install", ...options], { cwd: folder, env });
    await fs.writeFile(stamp, manifest);
  }
  return folder;
}

/** Runs a script beside those packages, which need a newer Node. */
export async function startPeer(name: string, script: string): Promise<Server> {
  const folder = await installPeer(name);
  await fs.copyFile(join(here, script), join(folder, script));
  return startProgram((port) => [ensureNewerNode(), join(folder, script), port], {
    healthPath: "/health",
    env: offline,
  });
}
