import { cpSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { root } from "../../../scripts/lib/paths.mjs";
import { ensureNewerNode } from "../../../scripts/lib/toolchain.mjs";
import { useBrowser } from "../../support/browser.js";
import { serve, startProgram } from "../../support/server.js";
import { expectStreamFromHandler, expectStreamOnPage, startGateway } from "../support/gateway.js";
import { useOfflineEnvironment } from "../support/offline.js";
import { useProject } from "../support/project.js";
import { staticFiles } from "../support/static.js";

const modes = ["development", "production"];
const open = useBrowser();
const offline = useOfflineEnvironment();

/** A command of the project's own packages, on the newer Node that SvelteKit asks for. */
function command(project, name, ...args) {
  return [ensureNewerNode(), project.path(`node_modules/.bin/${name}`), ...args];
}

async function start(project, commandFor, env) {
  const server = await startProgram(
    // A framework looks for its files in the working directory.
    (port) => ["sh", "-c", 'cd "$0" && exec "$@"', project.folder, ...commandFor(port)],
    { healthPath: "/", env: { ...offline, ...env } },
  );
  onTestFinished(server.close);
  return server.url;
}

async function startVite(project, NODE_ENV, env = {}) {
  const isBuilt = NODE_ENV === "production";
  if (isBuilt) await project.run(command(project, "vite", "build"), offline);
  const args = [isBuilt ? "preview" : "dev", "--host", "127.0.0.1", "--strictPort", "--port"];
  return start(project, (port) => command(project, "vite", ...args, port), { NODE_ENV, ...env });
}

async function startNext(project, NODE_ENV, env) {
  const isBuilt = NODE_ENV === "production";
  if (isBuilt) await project.run(command(project, "next", "build"), offline);
  const args = [isBuilt ? "start" : "dev", "--hostname", "127.0.0.1", "--port"];
  return start(project, (port) => command(project, "next", ...args, port), { NODE_ENV, ...env });
}

describe.each([
  ["React", "react.tsx", ["react@19.3.1", "react-dom@19.3.1"]],
  ["Vue", "vue.ts", ["vue@3.5.48"]],
])("Vite with %s", (_, entry, packages) => {
  const project = useProject("plain", ["vite@8.4.6", ...packages]);
  beforeAll(() => {
    cpSync(join(root, "tests/browser/apps"), project.path("src"), { recursive: true });
    const script = `<script type="module" src="/src/${entry}"></script>`;
    project.write("index.html", `<!doctype html><meta charset="utf-8"><main></main>${script}`);
  });

  test.each(modes)("streams a reply in %s", async (mode) => {
    const gateway = await startGateway();
    const url = await startVite(project, mode);

    await expectStreamOnPage(await open(`${url}/?baseURL=${gateway.baseURL}`), gateway);
  });
});

describe.each([
  ["SvelteKit", "sveltekit", startVite],
  ["Next.js", "next", startNext],
])("%s", (_, app, startApp) => {
  const project = useProject(app);

  test.each(modes)("renders on the server, and streams to page and route in %s", async (mode) => {
    const gateway = await startGateway();
    const url = await startApp(project, mode, { GATEWAY_URL: gateway.baseURL });
    expect(await (await fetch(url)).text()).toContain("<li>Ask away.</li>");

    const page = await open(url);
    await expectStreamOnPage(page, gateway);
    const printed = (await page.consoleMessages()).map((line) => line.text());
    expect(printed.filter((text) => /hydrat|millrace/i.test(text))).toEqual([]);

    await expectStreamFromHandler(`${url}/api/chat`, gateway);
  });
});

describe("webpack", () => {
  const project = useProject("plain", ["webpack@5.114.2", "webpack-cli@7.3.3"]);

  test.each(modes)("streams a reply in %s", async (mode) => {
    const printed = await project.run(command(project, "webpack", "./main.js", "--mode", mode));
    expect(printed).not.toMatch(/Critical dependency|Module not found/);
    const gateway = await startGateway();
    const site = await serve(staticFiles(project.folder));
    onTestFinished(site.close);

    const page = await open(`${site.url}/classic.html?baseURL=${gateway.baseURL}`);

    await expectStreamOnPage(page, gateway);
  });
});
