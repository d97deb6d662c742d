import { describe, expect, test } from "vitest";
import { probe, which } from "../../../scripts/lib/commands.mjs";
import { ensureTool, fromCondaForge } from "../../../scripts/lib/install.mjs";
import { readJson } from "../../../scripts/lib/packages.mjs";
import { expectStreamFromHandler, reply, startGateway } from "../support/gateway.js";
import { testNode } from "../support/node.js";
import { useOfflineEnvironment } from "../support/offline.js";
import { useProject } from "../support/project.js";
import { startWorkerd } from "../support/workerd.js";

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
    const gateway = await startGateway();
    const env = { GATEWAY_URL: gateway.baseURL };
    const server = await startWorkerd(project, { main: "worker.js", env, offline });

    await expectStreamFromHandler(`${server.url}/chat`, gateway);
    expect(await (await fetch(`${server.url}/relay`)).text()).toBe(reply);
  });
});
