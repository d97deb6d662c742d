import { execFile } from "node:child_process";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { extname, join } from "node:path";
import { promisify } from "node:util";
import axe from "axe-core";
import { mockModel, turn } from "millrace/testing";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { mastraEvents } from "../../pkg/src/remote/mastra-events.js";
import { root } from "../../scripts/lib/paths.mjs";
import { useBrowser } from "../support/browser.js";
import { serve, startProgram } from "../support/server.js";
import { button, eventually, expectAccessible, part, say, shows } from "./element/page.js";

const base = "/some/where/";
const types = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css" };

const open = useBrowser();
let built;
beforeAll(async () => {
  built = await mkdtemp(join(tmpdir(), "millrace-demo-"));
  const vite = join(root, "node_modules/vite/bin/vite.js");
  const env = { ...process.env, NODE_ENV: "production" };
  await promisify(execFile)(process.execPath, [vite, "build", "www", "--outDir", built], {
    cwd: root,
    env,
  });
});
afterAll(() => rm(built, { recursive: true }));

/** Opens the built site under a base path. A request to any other place fails the test. */
async function openSite(hash = "", allowed = []) {
  const server = await serve(async ({ url }) => {
    const name = new URL(url).pathname.slice(base.length) || "index.html";
    const body = await readFile(join(built, name)).catch(() => undefined);
    return new Response(body, {
      status: body ? 200 : 404,
      headers: { "content-type": types[extname(name)] },
    });
  });
  let closing;
  const stopServing = () => (closing ??= server.close());
  onTestFinished(stopServing);
  const page = await open("about:blank");
  const strays = [];
  page.context().on("request", (request) => {
    const isExpected = [server.url + base, "data:", ...allowed].some((start) =>
      request.url().startsWith(start),
    );
    if (!isExpected) strays.push(request.url());
  });
  onTestFinished(() => expect(strays).toEqual([]));
  await page.goto(server.url + base + hash);
  return { page, stopServing };
}

const tell = (page, title) => page.locator(".choices").getByRole("button", { name: title }).click();
const reply = (page) => page.locator("[part~=assistant] > [part=markdown]").last();
const settled = (page) =>
  page.locator(".playground millrace-chat").evaluate(({ chat }) => chat.settled());

async function expectAccessibleSite(page) {
  await page.evaluate(axe.source);
  await expectAccessible(page);
}

test("every story plays to its end, with the inspector beside it", async () => {
  const { page } = await openSite();

  await tell(page, "Two calls at once");
  await shows(reply(page), "lookUp(city), });");
  await shows(part(page, "tool"), "Done", "Done");
  await shows(page.getByRole("row"), "City", "Oslo", "Lima");
  await shows(part(page, "span").locator(".name"), "Run", "Step 1", "weather", "weather", "Step 2");
  await settled(page);
  await expectAccessibleSite(page);

  await tell(page, "A question");
  await page.getByRole("button", { name: "Indoors" }).click();
  await shows(reply(page), "You chose: Indoors.");

  await tell(page, "A sub-agent");
  await shows(reply(page), "not its calls.");
  await shows(part(page, "subagent").getByRole("row"), "City", "Hanoi", "Cairo");

  await tell(page, "Todos");
  await shows(reply(page), "the release is ready.");
  await shows(part(page, "todos"), "2 of 2");
  await shows(part(page, "terminal"), "search.test.ts");

  await tell(page, "Structured output");
  await shows(page.locator("[part=output][data-state=complete]"), '"place": "The waterfront"');

  await tell(page, "A dropped connection");
  await shows(reply(page), "among the events.");
  expect((await part(page, "assistant").textContent()).match(/A millrace is/g)).toHaveLength(1);
  await page.getByRole("tab", { name: "Events" }).click();
  await page.getByLabel("Filter events").fill("truncated");
  await shows(part(page, "event"), "provider.retry");

  await say(page, "Show me an error");
  await shows(page.getByRole("alert"), "The mock refused this request");
});

test("the approval survives a reload", async () => {
  const { page } = await openSite();
  await tell(page, "An approval");
  await part(page, "approval").waitFor();
  await settled(page);

  await page.reload();
  await button(page, "Approve").click();

  await shows(reply(page), "on their way back");
});

test("the form points it at a server, whose exchange can be saved and played", async () => {
  const model = mockModel([turn.text("Hello from elsewhere.")]);
  const server = await serve(async (request) => {
    const response = request.method === "POST" ? await model(request) : new Response();
    response.headers.set("access-control-allow-origin", "*");
    response.headers.set("access-control-allow-headers", "*, authorization");
    return response;
  });
  onTestFinished(server.close);
  const { page } = await openSite("", [server.url]);

  await page.getByText("Use your own server").click();
  await page.getByLabel("Base URL").fill(`${server.url}/v1`);
  await page.getByRole("textbox", { name: "Model" }).fill("mine");
  await page.getByLabel("Dialect").selectOption("anthropic");
  await page.getByLabel("Bearer token").fill("typed-token");
  await button(page, "Connect").click();
  await say(page, "Hello?");
  await shows(reply(page), "Hello from elsewhere.");
  await settled(page);

  const [download] = await Promise.all([
    page.waitForEvent("download"),
    button(page, "Save a recording").click(),
  ]);
  expect(await readFile(await download.path(), "utf8")).not.toContain("typed-token");
  await page.getByLabel("play a recording").setInputFiles(await download.path());
  await shows(part(page, "message"));
  await say(page, "Again");

  await shows(reply(page), "Hello from elsewhere.");
  expect(model.requests).toMatchObject([
    {
      dialect: "anthropic",
      headers: { authorization: "Bearer typed-token" },
      body: { model: "mine" },
    },
  ]);
});

async function chatInEachFramework(page) {
  for (const name of ["React", "Vue", "Svelte"]) {
    const section = page.getByRole("region", { name });
    await section.getByLabel("Message").fill(`Hello, ${name}`);
    await button(section, "Send").click();
    await shows(section.locator("li"), `Hello, ${name}`, `You said “Hello, ${name}”`);
    await shows(section.locator("pre"), `from "millrace/${name.toLowerCase()}"`);
  }
}

test("the small chat works in React, Vue and Svelte, each with its source", async () => {
  const { page } = await openSite("#frameworks");

  await chatInEachFramework(page);

  await expectAccessibleSite(page);
});

test("with its server gone, it still loads, and so do pages that were never opened", async () => {
  const { page, stopServing } = await openSite();
  await eventually(() => page.evaluate(() => navigator.serviceWorker.controller?.state)).toBe(
    "activated",
  );

  await stopServing();
  await page.reload();

  await tell(page, "Two calls at once");
  await shows(page.getByRole("row"), "City", "Oslo", "Lima");
  await page.getByRole("link", { name: "Frameworks" }).click();
  await chatInEachFramework(page);
});

test("npm start serves it", async () => {
  const start = join(root, "scripts/start.mjs");
  const demo = await startProgram((port) => [process.execPath, start, "--port", port], {
    healthPath: "/",
    env: { NODE_ENV: "development" },
  });
  onTestFinished(demo.close);
  const page = await open(demo.url);

  await say(page, "What is the weather in Lima?");

  await shows(page.getByRole("row"), "City", "Lima");
  await page.getByRole("link", { name: "Frameworks" }).click();
  await chatInEachFramework(page);
});

test("on the events page, every event has an effect, and an element that shows it", async () => {
  const { page } = await openSite("#events");
  const mastra = page.getByRole("region", { name: "Mastra" }).getByRole("button");
  await shows(mastra, ...mastraEvents.map(({ type }) => type));
  expect(mastraEvents).toHaveLength(54);
  await expectAccessibleSite(page);

  const { faults, drawnAlike } = await page.locator(".events").evaluate(async (root) => {
    const [faults, drawnAlike] = [[], []];
    for (const row of root.querySelectorAll("aside button")) {
      row.click();
      const type = row.textContent.trim();
      const fault = (text) => faults.push(`${type}: ${text}`);
      if (!root.querySelector("article")) {
        fault("never happened");
        continue;
      }
      if (JSON.parse(root.querySelector("article pre:last-child").textContent).type !== type)
        fault("wrong payload");
      const changes = root.querySelector(".changes")?.textContent;
      if (changes === "") fault("changes nothing");
      if (changes?.startsWith("messages.0: absent")) fault("takes credit for the user's message");

      const [, name] = root.querySelector("figcaption code").textContent.match(/\((.*)\)/);
      const drawing = async () => {
        const element = root.querySelector("figure > :last-child");
        await element.updateComplete;
        return [...element.shadowRoot.querySelectorAll(`[part~="${name}"]`)]
          .filter((part) => part.checkVisibility())
          .map((part) => [part.textContent, part.value].join())
          .join();
      };
      const after = await drawing();
      if (changes === undefined) {
        if (!after.includes(type.replace("raw", "frame"))) fault("is not in the inspector");
        continue;
      }
      root.querySelector("figcaption button").click();
      const before = await drawing();
      // Some events take their element away.
      if (!before && !after) fault(`no ${name} is shown`);
      if (before === after) drawnAlike.push(type);
    }
    return { faults, drawnAlike };
  });

  expect(faults).toEqual([]);
  // A text looks no different once it is whole, nor does a sub-agent's work. A call is "Running"
  // from when its input is whole.
  expect(drawnAlike).toEqual([
    "text.done",
    "tool.start",
    "subagent.done",
    "tool_start",
    "subagent_end",
  ]);
});

test("on a phone, the composer is on the first screen and no page scrolls sideways", async () => {
  const { page } = await openSite();
  await page.setViewportSize({ width: 360, height: 700 });

  const { y, height } = await part(page, "composer").boundingBox();
  expect(y + height).toBeLessThanOrEqual(700);
  for (const name of ["Playground", "Frameworks", "Events"]) {
    await page.getByRole("link", { name }).click();
    await page.locator(`.${name.toLowerCase()} button`).first().waitFor();
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
  }
});
