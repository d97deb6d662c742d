import { readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { describe, expect, onTestFinished, test } from "vitest";
import { probe, which } from "../../../scripts/lib/commands.mjs";
import { ensureTool, fromCondaForge } from "../../../scripts/lib/install.mjs";
import { readJson } from "../../../scripts/lib/packages.mjs";
import { ensureNewerNode } from "../../../scripts/lib/toolchain.mjs";
import { startProgram } from "../../support/server.js";
import { expectStreamFromHandler, reply, startGateway } from "../support/gateway.js";
import { testNode } from "../support/node.js";
import { useOfflineEnvironment } from "../support/offline.js";
import { useProject } from "../support/project.js";

const offline = useOfflineEnvironment();
const oldest = readJson("package.json").engines.node.replace(">=", "");

describe(`Node ${oldest}`, () => {
  testNode(useProject("node"), () => {
    const before = process.env.PATH;
    ensureTool({
      name: `node-${oldest}`,
      isUsable: () => probe(["node", "--version"]).startsWith(`v${oldest}.`),
      installers: (prefix) => [
        fromCondaForge(prefix, `nodejs=${oldest}`),
        { command: ["npm", "install", "-g", "--prefix", prefix, `node@${oldest}`] },
      ],
    });
    const node = which("node");
    process.env.PATH = before;
    return node;
  });
});

describe("Jest", () => {
  const project = useProject("node", ["jest@30.5.2", "jest-environment-jsdom@30.5.2"]);

  test.each([
    ["its default environment", [], "undefined"],
    ["jsdom, given the web APIs that it lacks", ["--env=./jest-environment.js"], "object"],
  ])("streams a reply in %s", async (_, args, TYPEOF_DOCUMENT) => {
    const env = { NODE_OPTIONS: "--experimental-vm-modules", TYPEOF_DOCUMENT };

    const printed = await project.run([project.path("node_modules/.bin/jest"), ...args], env);

    expect(printed).toMatch(/Tests: +1 passed/);
  });
});

describe("workerd", () => {
  const project = useProject("worker");

  test("runs createHandler and connect, as Wrangler bundles them", async () => {
    const wrangler = [ensureNewerNode(), project.path("node_modules/.bin/wrangler")];
    const env = { ...offline, XDG_CONFIG_HOME: project.path("config") };
    await project.run([...wrangler, "deploy", "--dry-run", "--outdir=dist"], env);
    const gateway = await startGateway();
    const binaries = readdirSync(project.path("dist")).filter((name) => name.endsWith(".wasm"));
    project.write("dist/config.capnp", workerdConfig(binaries, gateway.baseURL));

    const workerd = createRequire(project.path("package.json"))("workerd").default;
    const server = await startProgram(
      (port) => [
        workerd,
        "serve",
        project.path("dist/config.capnp"),
        `--socket-addr=http=127.0.0.1:${port}`,
      ],
      { healthPath: "/" },
    );
    onTestFinished(server.close);

    await expectStreamFromHandler(`${server.url}/chat`, gateway);
    expect(await (await fetch(`${server.url}/relay`)).text()).toBe(reply);
  });
});

/** `wrangler dev` would write much the same, but also calls Cloudflare. */
function workerdConfig(binaries: string[], baseURL: string) {
  const modules = binaries.map((name) => `(name = "${name}", wasm = embed "${name}")`);
  return `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  sockets = [(name = "http", service = "chat")],
  services = [
    (name = "internet", network = (allow = ["127.0.0.1/32"])),
    (name = "chat", worker = (
      compatibilityDate = "2026-01-01",
      modules = [(name = "worker.js", esModule = embed "worker.js"), ${modules.join()}],
      bindings = [(name = "GATEWAY_URL", text = "${baseURL}")],
    )),
  ],
);`;
}
