import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { asRoot } from "./browser.mjs";
import { which } from "./commands.mjs";
import { ensureTool, fromCondaForge } from "./install.mjs";

/** Debian keeps the server's programs off PATH. */
const DEBIAN = "/usr/lib/postgresql";
const NOBODY = 65534;

/** Installs PostgreSQL if need be, and returns the folder of its programs. */
export function ensurePostgres() {
  ensureTool({
    name: "postgresql",
    isUsable: () => Boolean(findPrograms()),
    installers: (prefix) => [
      { command: asRoot("apt-get update -q && apt-get install -qy postgresql") },
      fromCondaForge(prefix, "postgresql"),
    ],
  });
  return /** @type {string} */ (findPrograms());
}

/** Starts a new, empty PostgreSQL on a free loopback port. */
export async function startPostgres() {
  const programs = ensurePostgres();
  const folder = mkdtempSync(join(tmpdir(), "millrace-postgres-"));
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (user) chownSync(folder, NOBODY, NOBODY);
  const options = { ...user, cwd: folder };
  const cluster = ["-U", "millrace", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"];
  execFileSync(join(programs, "initdb"), ["-D", folder, ...cluster], options);
  const port = await freePort();

  /** @type {import("node:child_process").ChildProcess | undefined} */
  let server;
  async function start() {
    const flags = ["-D", folder, "-p", `${port}`, "-h", "127.0.0.1", "-k", folder];
    const child = (server = spawn(join(programs, "postgres"), flags, options));
    let log = "";
    await new Promise((resolve, reject) => {
      child.on("exit", () => reject(new Error(`PostgreSQL did not start:\n${log}`)));
      child.stderr.on("data", (text) => {
        if ((log = (log + text).slice(-4000)).includes("ready to accept connections")) resolve(0);
      });
    });
  }
  /** As a crash would: no checkpoint, and every connection cut. */
  async function stop() {
    const child = server;
    server = undefined;
    if (child?.kill("SIGQUIT")) await once(child, "exit");
  }
  await start();
  return {
    url: `postgres://millrace@127.0.0.1:${port}/postgres`,
    pid: () => server?.pid,
    start,
    stop,
    close: () => stop().then(() => rmSync(folder, { recursive: true, force: true })),
  };
}

function findPrograms() {
  const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN) : [];
  const candidates = [which("initdb"), ...versions.map((name) => join(DEBIAN, name, "bin/initdb"))];
  const found = candidates.find((path) => path && existsSync(path));
  return found && dirname(found);
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  await once(server.close(), "close");
  return port;
}
