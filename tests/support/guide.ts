import { execSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { mockModel } from "millrace/testing";
import { onTestFinished, vi } from "vitest";
import { root } from "../../scripts/lib/paths.mjs";
import { blocksOf, pages } from "./manual.js";
import { type Handler, serve, vacantUrl } from "./server.js";

type Env = Record<string, string>;

/**
 * Follows guides in an empty folder, as a reader would: saves their files, links the packages that
 * they install, and copies what they copy. A step is a guide's name, or `[name, heading]` to stop
 * before that heading.
 */
export function followGuides(...steps: (string | [string, string])[]) {
  const folder = mkdtempSync(join(tmpdir(), "millrace-guide-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const blocks = steps.flatMap((step) => {
    const [name, heading] = [step].flat();
    const { text } = pages.find(({ path }) => path === `docs/guides/${name}.md`);
    if (heading && !text.includes(`## ${heading}\n`)) throw new Error(`No heading "${heading}"`);
    return blocksOf(heading ? text.split(`## ${heading}\n`)[0] : text);
  });

  for (const { file, code } of blocks.filter(({ file }) => file)) {
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    writeFileSync(join(folder, file), code);
  }
  const commands = blocks.flatMap(({ language, code }) =>
    language === "sh" ? code.split("\n") : [],
  );
  const packages = commands.flatMap((line) => /^npm install (.+)/.exec(line)?.[1].split(" ") ?? []);
  mkdirSync(join(folder, "node_modules"));
  for (const name of new Set(packages)) {
    const source = name === "millrace" ? root : join(root, "node_modules", name);
    const link = join(folder, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(source, link);
  }
  for (const line of commands) if (line.startsWith("cp ")) execSync(line, { cwd: folder });

  /** Runs Node in the folder, until it exits or the test ends. */
  function node(args: string[], env: Env = {}) {
    const child = spawn(process.execPath, args, {
      cwd: folder,
      // srvx is silent where `TEST` is set, and listens on every interface unless `HOST` is.
      env: { ...process.env, NODE_ENV: undefined, TEST: undefined, HOST: "127.0.0.1", ...env },
    });
    const program = { child, output: "", exited: once(child, "close").then(([code]) => code) };
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (text) => (program.output += text));
    }
    onTestFinished(async () => void (child.kill("SIGKILL"), await program.exited));
    return program;
  }

  async function listen(start: (port: string) => ReturnType<typeof node>) {
    const url = await vacantUrl();
    const program = start(new URL(url).port);
    const hasExited = () => program.child.exitCode !== null;
    await vi.waitUntil(() => hasExited() || program.output.includes("http://"), 60_000);
    if (hasExited()) throw new Error(`The program did not start:\n${program.output}`);
    return Object.assign(program, { url });
  }

  return {
    folder,
    node,
    startServer: (env: Env) => listen((PORT) => node(["server.mjs"], { ...env, PORT })),
    startVite: (env: Env) =>
      listen((port) =>
        node(["node_modules/vite/bin/vite.js", "--host", "127.0.0.1", "--port", port], env),
      ),
  };
}

async function serveForTest(handler: Handler): Promise<string> {
  const { url, close } = await serve(handler);
  onTestFinished(close);
  return url;
}

/** A strict mock on loopback, and the variables that point a guide's program at it. */
export async function serveModel(turns: Parameters<typeof mockModel>[0]) {
  const model = mockModel(turns, { strict: true });
  const url = await serveForTest(model);
  const env = { MODEL_SERVER: url, MODEL_URL: `${url}/v1`, MODEL_KEY: "the-provider-key" };
  return { requests: model.requests, env: { ...env, MILLRACE_SECRET: "s".repeat(64) } };
}

/** An app's session endpoint, for which the cookie `user=NAME` is that user, and `role=NAME` their role. */
export async function serveSessions(): Promise<Env> {
  const SESSION_URL = await serveForTest(({ headers }) => {
    const id = /user=(\w+)/.exec(headers.get("cookie") ?? "")?.[1];
    const role = /role=(\w+)/.exec(headers.get("cookie") ?? "")?.[1];
    return id ? Response.json({ id, role }) : new Response(null, { status: 401 });
  });
  return { SESSION_URL };
}
