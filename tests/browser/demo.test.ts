import { execFile } from "node:child_process";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { extname, join } from "node:path";
import { promisify } from "node:util";
import { mockModel, turn } from "millrace/testing";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { mastraEvents } from "../../www/events/mastra-events.js";
import { root } from "../../scripts/lib/paths.mjs";
import { useBrowser } from "../support/browser.js";
import { serve, startProgram, vacantUrl } from "../support/server.js";
import { button, eventually, expectAccessible, part, say, shows } from "./element/page.js";
import { viewIn } from "./mcp/site.js";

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
  const host = { fault: undefined };
  const server = await serve(async ({ url }) => {
    if (host.fault) return host.fault();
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
  return { page, host, stopServing };
}

const tell = (page, title) => page.locator(".choices").getByRole("button", { name: title }).click();
const reply = (page) => page.locator("[part~=assistant] > [part=markdown]").last();
const settled = (page) =>
  page.locator(".playground millrace-chat").evaluate(({ chat }) => chat.settled());

test("every story plays to its end, with the inspector beside it", async () => {
  const { page } = await openSite();

  await tell(page, "Two calls at once");
  await shows(reply(page), "lookUp(city), });");
  await shows(part(page, "tool"), "Done", "Done");
  await shows(page.getByRole("row"), "City", "Oslo", "Lima");
  await shows(
    part(page, "span").locator(".name"),
    "Oslo and Lima",
    "Step 1",
    "weather",
    "weather",
    "Step 2",
  );
  await settled(page);
  await shows(page.locator(".thread"), "Weather in Oslo and Lima");
  await shows(part(page, "suggestion"), "Kyoto", "researcher");
  await expectAccessible(page);

  await tell(page, "A question");
  await page.getByRole("button", { name: "Indoors" }).click();
  await shows(reply(page), "You chose: Indoors.");

  await tell(page, "A sub-agent");
  await shows(reply(page), "not its calls.");
  await shows(part(page, "subagent").getByRole("row"), "City", "Hanoi", "Cairo");

  await tell(page, "Background work");
  await shows(part(page, "task"), "of 20");
  await part(page, "task").getByRole("button", { name: "Cancel" }).click();
  await shows(part(page, "task"), "Cancelled");

  await tell(page, "Todos");
  await shows(reply(page), "the release is ready.");
  await shows(part(page, "todos"), "2 of 2");
  await shows(part(page, "terminal"), "search.test.ts");

  await tell(page, "Citations");
  await shows(part(page, "citation"), "1", "2", "2", "3", "1");
  await shows(
    part(page, "sources").getByRole("listitem"),
    "Site survey",
    "Water wheel",
    "Hydropower",
  );
  await shows(page.locator("millrace-chat .unseen[role=status]"), "a fall of 4.2 m.");
  await expectAccessible(page);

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

test("after a reload during a tool, a story reads the result", async () => {
  const { page } = await openSite();
  // The pause after each of the tool's suites never ends.
  await page.evaluate(() => {
    const wait = setTimeout;
    window.setTimeout = (callback, ms) => (ms === 250 ? 0 : wait(callback, ms));
  });
  await tell(page, "Todos");
  await shows(part(page, "terminal"), "cart.test.ts");

  await page.reload();
  await button(page, "Continue").click();

  await shows(reply(page), "The tests did not finish");
});

test("after Stop, the script goes on from where it was", async () => {
  const { page } = await openSite();
  await tell(page, "Two calls at once");
  await shows(reply(page), "Oslo");

  await page.locator(".playground millrace-chat").evaluate(({ chat }) => chat.stop());
  await page
    .locator(".playground millrace-chat")
    .evaluate(({ chat }) => chat.resumeStream({ continue: true }));

  await shows(reply(page), "lookUp(city), });");
  await shows(page.getByRole("row"), "City", "Oslo", "Lima");
});

test("a double click plays a story once", async () => {
  const { page } = await openSite();

  await page.locator(".choices").getByRole("button", { name: "A question" }).dblclick();
  await part(page, "question").waitFor();
  await settled(page);

  await shows(page.locator(".thread"), "table");
  await shows(part(page, "queue"));
});

/** A model on another origin, which anyone may call. */
async function serveModel(model) {
  const server = await serve(async (request) => {
    const response = request.method === "POST" ? await model(request) : new Response();
    response.headers.set("access-control-allow-origin", "*");
    response.headers.set("access-control-allow-headers", "*, authorization");
    return response;
  });
  onTestFinished(server.close);
  return server.url;
}

test("one's own server keeps its threads, settings and recording, but not its token", async () => {
  const model = mockModel(() => turn.text("<think>Hm.</think>Hello from elsewhere."), {
    strict: true,
  });
  const url = await serveModel(model);
  const { page } = await openSite("", [url]);
  const connect = async (token) => {
    await page.getByLabel("Bearer token").fill(token);
    await button(page, "Connect").click();
    await page.getByLabel("Base URL").waitFor({ state: "hidden" });
  };
  const replies = () => page.locator("[part~=assistant] > [part=markdown]");

  await page.getByText("Use your own server").click();
  await page.getByLabel("Base URL").fill(`${url}/v1/chat/completions`);
  await page.getByRole("textbox", { name: "Model" }).fill("mine");
  await page.getByLabel("think tags").check();
  await connect("typed-token");
  await say(page, "Hello?");
  await shows(replies(), "Hello from elsewhere.");
  await shows(part(page, "reasoning"), "Hm.");
  await settled(page);

  await page.reload();
  await shows(replies(), "Hello from elsewhere.");
  await shows(page.getByRole("alert"), "Enter it again");
  expect(await page.getByLabel("Base URL").inputValue()).toBe(`${url}/v1`);
  expect(await page.evaluate(() => JSON.stringify(localStorage))).not.toContain("typed-token");
  await connect("second-token");
  await say(page, "Still there?");
  await shows(replies(), "Hello", "Hello");
  await settled(page);
  expect(model.requests.at(-1)).toMatchObject({
    headers: { authorization: "Bearer second-token" },
    body: { model: "mine" },
  });

  const [download] = await Promise.all([
    page.waitForEvent("download"),
    button(page, "Save a recording").click(),
  ]);
  const saved = await readFile(await download.path(), "utf8");
  expect(saved).not.toMatch(/typed-token|second-token/);
  expect(JSON.parse(saved).exchanges).toHaveLength(2);
  const asked = model.requests.length;
  for (let times = 0; times < 2; times++) {
    await page.getByLabel("play a recording").setInputFiles(await download.path());
    expect(await page.getByLabel("play a recording").inputValue()).toBe("");
    await shows(part(page, "message"));
    await say(page, "Again");
    await shows(replies(), "Hello from elsewhere.");
  }
  expect(model.requests).toHaveLength(asked);
});

test("a recording holds only the chat on show, and a deleted chat's is erased", async () => {
  const url = await serveModel(mockModel(() => turn.text("Noted.")));
  const { page } = await openSite("", [url]);
  const act = (name) =>
    page.evaluate((name) => {
      const { chat } = document.querySelector("millrace-chat");
      return chat[name](name === "deleteThread" ? chat.getState().threadId : undefined);
    }, name);
  const stored = () =>
    page.evaluate(async () => {
      const done = (request) => new Promise((resolve) => (request.onsuccess = resolve));
      const { target } = await done(indexedDB.open("millrace-demo-recording"));
      const all = target.result.transaction("exchanges").objectStore("exchanges").getAll();
      return JSON.stringify((await done(all)).target.result);
    });
  await page.getByText("Use your own server").click();
  await page.getByLabel("Base URL").fill(`${url}/v1`);
  await page.getByRole("textbox", { name: "Model" }).fill("mine");
  await button(page, "Connect").click();
  await page.getByLabel("Base URL").waitFor({ state: "hidden" });
  for (const [text, next] of [
    ["Another", "newThread"],
    ["Shown", "newThread"],
    ["Deleted", "deleteThread"],
  ]) {
    await say(page, text);
    await shows(page.locator("[part~=assistant] > [part=markdown]"), "Noted.");
    await settled(page);
    await act(next);
  }
  await shows(part(page, "bubble"), "Shown");
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    button(page, "Save a recording").click(),
  ]);

  const saved = await readFile(await download.path(), "utf8");
  expect(saved.match(/Another|Shown|Deleted/g)).toEqual(["Shown"]);
  expect((await stored()).match(/Another|Shown|Deleted/g).sort()).toEqual(["Another", "Shown"]);
});

test("the form says what is wrong with an address, and stays open", async () => {
  const vacant = await vacantUrl();
  const { page } = await openSite("", [vacant]);
  await page.getByText("Use your own server").click();
  await page.getByRole("textbox", { name: "Model" }).fill("mine");

  for (const [address, problem] of [
    ["localhost:11434", "begins with http"],
    [`${vacant}/v1?key=abc`, "token's field"],
    [`${vacant}/v1`, "Nothing answers"],
  ]) {
    await page.getByLabel("Base URL").fill(address);
    await button(page, "Connect").click();
    await shows(page.getByRole("alert"), problem);
  }
  await shows(page.locator(".connection"), "Scripted model");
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

test("each framework's pane shows a call that a new message cancelled as cancelled", async () => {
  const { page } = await openSite("#frameworks");
  for (const name of ["React", "Vue", "Svelte"]) {
    const chat = page.getByRole("region", { name }).locator(".small-chat");
    await say(chat, "Plan a trip");
    await button(chat, "Approve").waitFor();

    await say(chat, "Never mind");

    await shows(chat.locator(".card").last(), "cancelled");
  }
});

test("the small chat works in React, Vue and Svelte, each with its source", async () => {
  const { page } = await openSite("#frameworks");

  await chatInEachFramework(page);
  for (const name of ["React", "Vue", "Svelte"]) {
    const chat = page.getByRole("region", { name }).locator(".small-chat");
    const card = chat.locator(".card").first();
    // Only the page can act between two deltas, and see every state of the card.
    const seen = chat.evaluate(async (root) => {
      const field = root.querySelector("textarea");
      const texts = new Set();
      const note = () => texts.add(root.querySelector(".card")?.textContent);
      new MutationObserver(note).observe(root, {
        subtree: true,
        childList: true,
        characterData: true,
      });
      for (const text of ["Plan a trip", "Thanks"]) {
        field.focus();
        document.execCommand("insertText", false, text);
        field.form.requestSubmit();
        await new Promise(requestAnimationFrame);
      }
      while (!root.textContent.includes("Approve")) await new Promise(requestAnimationFrame);
      return texts.size;
    });
    expect(await seen).toBeGreaterThan(3);
    await shows(card, "Fado after dark");
    await button(chat, "Queued: Thanks ×").waitFor();
    await button(chat, "Approve").click();
    await shows(chat.locator("li").last(), "You said “Thanks”");
    await shows(chat.locator(".card").last(), "LIS-4711");
  }

  await expectAccessible(page);
});

test("with its server failing, silent or gone, it still loads, and so do unopened pages", async () => {
  const { page, host, stopServing } = await openSite();
  await eventually(() => page.evaluate(() => navigator.serviceWorker.controller?.state)).toBe(
    "activated",
  );

  for (const fault of [
    () => new Response("Bad gateway", { status: 502 }),
    () => new Promise(() => {}),
  ]) {
    host.fault = fault;
    await page.reload();
    await part(page, "composer").waitFor();
  }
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

  await tell(page, "own view");
  await shows(reply(page), "Choose one above");
  await (await viewIn(page)).getByRole("slider").fill("20");
  await button(await viewIn(page), "Ask about this split").click();
  await button(part(page, "view"), "Send").click();
  await shows(reply(page), "€33.60 each, with a tip of 20%");
  await page.reload();
  await shows((await viewIn(page)).locator("output"), "€33.60 each");

  await page.getByRole("link", { name: "Frameworks" }).click();
  await chatInEachFramework(page);
});

test("with no proxy, a tool that has a view shows the usual card", async () => {
  const { page } = await openSite();
  await tell(page, "own view");
  await shows(reply(page), "€28.00 each, before the tip. This tool has a view");
  await shows(part(page, "tool"), "splitBill");
  expect(await page.locator("iframe").count()).toBe(0);
});

test("on the events page, every event has an effect, and an element that shows it", async () => {
  const { page } = await openSite("#events");
  const mastra = page.getByRole("region", { name: "Mastra" }).getByRole("button");
  await shows(mastra, ...mastraEvents.map(({ type }) => type));
  expect(mastraEvents).toHaveLength(54);
  await expectAccessible(page);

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
  // from when its input is whole, and metadata is the app's to draw.
  expect(drawnAlike).toEqual([
    "text.done",
    "tool.start",
    "subagent.done",
    "metadata",
    "tool_start",
    "subagent_end",
  ]);
});

test("the events page has the chosen event in its URL, filters in any case, and is a still", async () => {
  const { page } = await openSite("#events/mastra/tool_start");
  const heading = page.locator("article h2");
  await shows(heading, "tool_start");

  await page.getByLabel("Filter types").fill("TEXT.DEL");
  await button(page, "text.delta").click();
  expect(page.url()).toContain("#events/millrace/text.delta");
  expect(await page.locator("figure millrace-chat").evaluate((chat) => chat.inert)).toBe(true);
  await page.goBack();

  await shows(heading, "tool_start");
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

/** In the page: plays a story, stopped and continued at these counts of deltas. Gives what it came to. */
async function playCut([title, cuts]) {
  const { chat } = document.querySelector(".playground millrace-chat");
  let deltas = 0;
  const isCut = () => chat.getState().messages.at(-1).metadata?.millrace?.reason === "aborted";
  const stopListening = chat.listen(({ type }) => {
    if (/^(text|tool.input).delta$/.test(type) && cuts.includes(++deltas)) void chat.stop();
  });
  const begun = new Promise((resolve) =>
    chat.listen(({ type }) => type === "run.start" && resolve()),
  );
  [...document.querySelectorAll(".choices button")]
    .find((it) => it.textContent.includes(title))
    .click();
  await begun;
  await chat.settled();
  while (isCut()) await chat.resumeStream({ continue: true });
  stopListening();
  await chat.settled();
  for (let count = 0; count < 2; count++) await new Promise(requestAnimationFrame);
  const { shadowRoot } = document.querySelector(".playground millrace-chat");
  const shown = "[part~=assistant] > :is([part=markdown], [part=sources], [part=output]), .prompt";
  return [...shadowRoot.querySelectorAll(shown)].map((it) => it.textContent.replace(/\s+/g, " "));
}

test("every story comes to the same reply, wherever it is cut and continued", async () => {
  const { page } = await openSite();
  await part(page, "composer").waitFor();
  await page.evaluate(() => {
    const wait = setTimeout;
    window.setTimeout = (callback, ms) => wait(callback, ms === 18 ? 1 : ms);
  });

  for (const title of await page.locator(".choices b").allTextContents()) {
    const play = (cuts) => page.evaluate(playCut, [title, cuts]);
    const whole = await play([]);
    expect(whole.length, title).toBeGreaterThan(0);
    for (const cuts of [[2], [9, 14], [30]]) {
      const cut = (await play(cuts)).join();
      // A formula is typeset a moment after it is first shown.
      const plain = (text) => text.replace("P=ρgQh", "");
      expect.soft(plain(cut), `${title}, cut at ${cuts}`).toBe(plain(whole.join()));
    }
  }
}, 900_000);

test("after a reload in a story's sentence, Continue brings the approval", async () => {
  const { page } = await openSite();
  await part(page, "composer").waitFor();
  await page.locator(".playground millrace-chat").evaluate(({ chat }) => {
    chat.listen(({ type }) => type === "text.delta" && chat.stop());
  });
  await tell(page, "An approval");
  await button(page, "Continue").waitFor();
  await settled(page);

  await page.reload();
  await button(page, "Continue").click();
  await button(page, "Approve").click();

  await shows(reply(page), "on their way back");
});

async function saveAndPlay(page) {
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    button(page, "Save a recording").click(),
  ]);
  await page.getByLabel("play a recording").setInputFiles(await download.path());
  await shows(part(page, "message"));
}

async function connectTo(page, url, model, dialect = "") {
  if (await page.getByLabel("Base URL").isHidden())
    await page.getByText("Use your own server").click();
  await page.getByLabel("Base URL").fill(url);
  await page.getByRole("textbox", { name: "Model" }).fill(model);
  await page.getByLabel("Dialect").selectOption(dialect);
  await button(page, "Connect").click();
}

test("a recording plays through a stop, a reload and a change of dialect, and says when it ends", async () => {
  const turns = [turn.hold("Stopped here"), turn.text("From Gemini")];
  const url = await serveModel(mockModel(({ dialect }) => turns[Number(dialect === "gemini")]));
  const { page } = await openSite("", [url]);
  const replies = page.locator("[part~=assistant] > [part=markdown]");
  await connectTo(page, `${url}/v1`, "mine");
  await page.getByLabel("Base URL").waitFor({ state: "hidden" });
  await say(page, "One");
  await shows(replies, "Stopped here");
  await button(page, "Stop").click();
  await settled(page);
  await page.reload();
  await connectTo(page, `${url}/v1`, "mine", "gemini");
  await page.getByLabel("Base URL").waitFor({ state: "hidden" });
  await say(page, "Two");
  await shows(replies, "Stopped here", "From Gemini");
  await settled(page);

  await saveAndPlay(page);
  await button(page, "Play the next reply").click();
  await shows(part(page, "incomplete"), "Stopped");
  await button(page, "Play the next reply").click();

  await shows(part(page, "message"), "One", "Stopped here", "Two", "From Gemini");
  await page.locator("aside").getByText("The recording has ended.").waitFor();
});

test("the script can be recorded too", async () => {
  const { page } = await openSite();
  await tell(page, "Citations");
  await part(page, "sources").waitFor();
  await settled(page);

  await saveAndPlay(page);
  await say(page, "Anything");

  await shows(part(page, "citation"), "1", "2", "2", "3", "1");
});

test("Connect checks the model, and keeps the draft with its files", async () => {
  const { url, close } = await serve(({ url }) => {
    const headers = { "access-control-allow-origin": "*", "access-control-allow-headers": "*" };
    const isKnown = url.endsWith("/v1/models") || !url.includes("/models");
    return Response.json(
      { data: [{ id: "mine:latest" }] },
      { headers, status: isKnown ? 200 : 404 },
    );
  });
  onTestFinished(close);
  const { page } = await openSite("", [url]);
  await connectTo(page, `${url}/v2`, "mine");
  await shows(page.getByRole("alert"), "A test message failed");
  await connectTo(page, `${url}/v1`, "other");
  await shows(page.getByRole("alert"), "no model named other. It has: mine:latest.");
  await connectTo(page, `${url}/v1`, "mine");
  await page.getByLabel("Base URL").waitFor({ state: "hidden" });
  await settled(page);
  await part(page, "input").fill("Half a thought");
  const file = { name: "weir.txt", mimeType: "text/plain", buffer: Buffer.from("a") };
  await part(page, "composer").locator("[type=file]").setInputFiles(file);

  await connectTo(page, `${url}/v1`, "mine:latest");

  await shows(page.locator(".connection"), "mine:latest");
  await shows(part(page, "attachments"), "weir.txt");
  expect(await part(page, "input").inputValue()).toBe("Half a thought");
  await page.setViewportSize({ width: 360, height: 640 });
  const { y, height } = await part(page, "composer").boundingBox();
  expect(y + height).toBeLessThanOrEqual(640);
});

test("with storage blocked, the stories play, and the chat says that they are not saved", async () => {
  const { page } = await openSite();
  await page.addInitScript(() => {
    const get = () => {
      throw new DOMException("Blocked", "SecurityError");
    };
    for (const name of ["indexedDB", "localStorage", "sessionStorage"])
      Object.defineProperty(window, name, { get });
    Object.defineProperty(navigator, "serviceWorker", { get });
  });
  await page.reload();

  await tell(page, "Citations");
  await part(page, "sources").waitFor();
  await tell(page, "A question");

  await part(page, "question").waitFor();
  await shows(part(page, "notices"), "Not saved");
});

test("the inspector links a sub-agent's requests to their frames, and survives Clear in mid-reply", async () => {
  const { page } = await openSite();
  await tell(page, "A sub-agent");
  await shows(reply(page), "not its calls.");
  await settled(page);
  await page.getByRole("tab", { name: "Requests" }).click();
  const scouts = part(page, "request").filter({
    has: page.getByRole("button", { name: "frames" }),
  });
  await eventually(() => scouts.count()).toBeGreaterThanOrEqual(4);

  await page.getByRole("tab", { name: "Timeline" }).click();
  await page.evaluate(() => {
    const { chat, shadowRoot } = document.querySelector("millrace-inspector");
    const stop = chat.listen(({ type }) => {
      if (type !== "text.delta") return;
      stop();
      shadowRoot.querySelector("[title=Clear]").click();
    });
  });
  await tell(page, "Citations");
  await part(page, "sources").waitFor();

  await shows(part(page, "span"), "complete", "stop");
});

test("on the events page, Back returns to the first event, and a deleted thread leaves its picture", async () => {
  const { page } = await openSite("#events");
  for (const type of ["thread.deleted", "thread_deleted"]) {
    await button(page, type).click();
    const after = await page.locator("figure .thread").count();
    await button(page, "before").click();
    await eventually(() => page.locator("figure .thread").count()).toBe(after + 1);
  }

  await page.goBack();
  await page.goBack();

  await shows(page.locator("article h2"), "approval.requested");
});
