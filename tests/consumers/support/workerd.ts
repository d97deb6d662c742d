import { readdirSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { onTestFinished } from "vitest";
import { ensureNewerNode } from "../../../scripts/lib/toolchain.mjs";
import { startProgram } from "../../support/server.js";

/** Bundles a Worker with Wrangler, and serves it. `wrangler dev` would do much the same, but also calls Cloudflare. */
export async function startWorkerd(project, { main, flags = [], env, offline }) {
  const wrangler = [ensureNewerNode(), project.path("node_modules/.bin/wrangler")];
  const compatibility = flags.map((flag) => `--compatibility-flags=${flag}`);
  rmSync(project.path("dist"), { recursive: true, force: true });
  await project.run([...wrangler, "deploy", main, "--dry-run", "--outdir=dist", ...compatibility], {
    ...offline,
    XDG_CONFIG_HOME: project.path("config"),
  });
  const modules = readdirSync(project.path("dist"))
    .filter((name) => name.endsWith(".wasm"))
    .map((name) => `(name = "${name}", wasm = embed "${name}")`);
  const bindings = Object.entries(env).map(
    ([name, text]) => `(name = "${name}", text = "${text}")`,
  );
  project.write(
    "dist/config.capnp",
    `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  sockets = [(name = "http", service = "chat")],
  services = [
    (name = "internet", network = (allow = ["127.0.0.1/32"])),
    (name = "chat", worker = (
      compatibilityDate = "2026-01-01",
      compatibilityFlags = ${JSON.stringify(flags)},
      modules = [(name = "${main}", esModule = embed "${main}"), ${modules.join()}],
      bindings = [${bindings.join()}],
    )),
  ],
);`,
  );
  const workerd = createRequire(project.path("package.json"))("workerd").default;
  const server = await startProgram(
    (port) => [
      workerd,
      "serve",
      project.path("dist/config.capnp"),
      `--socket-addr=http=127.0.0.1:${port}`,
    ],
    { healthPath: "/", anyStatus: true },
  );
  onTestFinished(server.close);
  return server;
}
