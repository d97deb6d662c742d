import { pathToFileURL } from "node:url";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { useBrowser } from "../support/browser.js";
import { serve } from "../support/server.js";
import { expectScreen, expectStreamOnPage, send, startGateway } from "./support/gateway.js";
import { tool, useProject } from "./support/project.js";
import { staticFiles } from "./support/static.js";

const project = useProject("plain");
const open = useBrowser();

beforeAll(async () => {
  const esbuild = [tool("esbuild"), "main.js", "--bundle", "--log-level=warning"];
  expect(await project.run([...esbuild, "--outdir=dist"])).toBe("");
  expect(await project.run([...esbuild, "--outdir=split", "--splitting", "--format=esm"])).toBe("");
  const vite = [tool("vite"), "build", "--outDir=vite", "--base=./", "--logLevel=warn"];
  expect(await project.run(vite)).toBe("");
});

/** Opens one of the project's pages. `alter` may change or replace each response. */
async function visit(name, { query = {}, alter = (response) => response } = {}) {
  const gateway = await startGateway();
  const files = staticFiles(project.folder);
  const site = await serve(async (request) => alter(await files(request), request.url));
  onTestFinished(site.close);
  const search = new URLSearchParams({ baseURL: gateway.baseURL, ...query });
  return { gateway, page: await open(`${site.url}/${name}?${search}`) };
}

async function expectError(page, text) {
  await send(page);
  await expectScreen(page, { status: "error", error: expect.stringContaining(text) });
}

describe.each([
  ["a plain module script", "unbundled.html"],
  ["esbuild's split bundle", "split.html"],
  ["Vite's build", "vite/index.html"],
])("%s", (_, name) => {
  test("streams a reply", async () => {
    const { page, gateway } = await visit(name);

    await expectStreamOnPage(page, gateway);
  });

  test.for([
    ["fetches a chunk again after its download failed", false, true],
    ["asks under a new URL if the old one keeps failing, as it does in some browsers", true, true],
    ["fetches a dialect's part again, if only that failed", true, false],
  ])("%s", async ([, staysFailed, isCoreDown], { task, skip }) => {
    const isWebKit = task.file.projectName === "webkit";
    skip(staysFailed && isWebKit, "WebKit fetches the old URL again, and its error names none");
    let isDown = true;
    const alter = async (response, url) => {
      const code = await response.clone().text();
      // Binaries are base64 that begins as gzip does. The core's is by far the largest.
      const isCore = code.length > 60_000;
      const isAffected = code.includes("H4sI") && isCore === isCoreDown;
      const fails = isDown || (staysFailed && !url.includes("?"));
      return isAffected && fails ? new Response(null, { status: 503 }) : response;
    };
    const { page, gateway } = await visit(name, { alter });
    await expectError(page, "could not be downloaded");

    isDown = false;

    await expectStreamOnPage(page, gateway);
  });
});

test("a backend's client also asks for its core under a new URL", async ({ task, skip }) => {
  skip(task.file.projectName === "webkit", "WebKit fetches the old URL again, and names none");
  const flags = ["--bundle", "--outdir=remote", "--splitting", "--format=esm", "--log-level=error"];
  await project.run([tool("esbuild"), "remote.js", ...flags]);
  const frames = [
    { type: "text-start", id: "t" },
    { type: "text-delta", id: "t", delta: "No." },
    { type: "text-end", id: "t" },
    { type: "finish" },
  ];
  const stream = frames.map((frame) => `data: ${JSON.stringify(frame)}\n\n`).join("");
  const alter = async (response, url) => {
    if (url.endsWith("/chat"))
      return new Response(stream, { headers: { "content-type": "text/event-stream" } });
    const isCore = (await response.clone().text()).includes("H4sI");
    return isCore && !url.includes("?") ? new Response(null, { status: 503 }) : response;
  };
  const { page } = await visit("remote.html", { alter });

  expect(await page.evaluate(() => window.ask())).toContain("could not be downloaded");
  expect(await page.evaluate(() => window.ask())).toBe("No.");
});

describe("esbuild's single file", () => {
  test("streams a reply", async () => {
    const { page, gateway } = await visit("classic.html");

    await expectStreamOnPage(page, gateway);
  });

  test("streams a reply in a page opened from file://", async () => {
    const gateway = await startGateway();
    const page = await open(
      `${pathToFileURL(project.path("classic.html"))}?baseURL=${gateway.baseURL}`,
    );

    await expectStreamOnPage(page, gateway);
  });

  test("names wasm-unsafe-eval under a policy that blocks wasm", async () => {
    const alter = (response) => {
      response.headers.set("content-security-policy", "script-src 'self'");
      return response;
    };
    const { page } = await visit("classic.html", { alter });

    await expectError(page, "Add 'wasm-unsafe-eval'");
  });
});

describe("a self-hosted binary", () => {
  const wasm = "/node_modules/millrace/pkg/dist/agent.wasm";

  /** Serves what `change` makes of the binary's bytes. */
  function visitWith(change) {
    const alter = async (response, url) =>
      new URL(url).pathname === wasm ? change(Buffer.from(await response.arrayBuffer())) : response;
    return visit("classic.html", { query: { wasm }, alter });
  }

  test("loads even when it is labelled as HTML", async () => {
    let downloads = 0;
    const { page, gateway } = await visitWith((bytes) => {
      downloads++;
      return new Response(bytes, { headers: { "content-type": "text/html" } });
    });

    await expectStreamOnPage(page, gateway);
    expect(downloads).toBe(1);
  });

  test("that comes back as a page gives an error with its URL", async () => {
    const { page } = await visitWith(() => new Response("<!doctype html>"));

    await expectError(page, `${wasm}: the server sent something else, such as an HTML page`);
  });

  test("of another version gives an error with its URL", async () => {
    const { version } = (await import("millrace/package.json")).default;
    const other = version.replace(/\d/g, "9");
    const { page } = await visitWith(
      (bytes) =>
        new Response(Buffer.from(bytes.toString("latin1").replaceAll(version, other), "latin1")),
    );

    await expectError(page, `${wasm}: it is version ${other}`);
  });
});
