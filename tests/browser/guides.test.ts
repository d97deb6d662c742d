// The guides' programs that have a page, each started as its guide says.

import { turn } from "millrace/testing";
import { expect, onTestFinished, test } from "vitest";
import { startPostgres } from "../../scripts/lib/postgres.mjs";
import { installPeer } from "../remote/peers/start.js";
import { bundlePage, surviveStory } from "../routes/story.js";
import { useBrowser } from "../support/browser.js";
import { followGuides, serveModel, serveSessions } from "../support/guide.js";

const open = useBrowser();

const shown = (page, text) => page.getByText(text).first().waitFor();
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const lastSent = (request) => request.body.messages.at(-1).content;
const settled = (page, tag = "millrace-chat") =>
  page.locator(tag).evaluate(({ chat }) => chat.settled());

async function say(page, text) {
  await page.getByRole("textbox").fill(text);
  await page.keyboard.press("Enter");
}

test("a first chat answers in a page, and outlives a reload", async () => {
  const { env } = await serveModel([turn.text("Hello from the model.")]);
  const page = await open((await followGuides("first-chat").startVite(env)).url);

  await say(page, "Hi");
  await shown(page, "Hello from the model.");
  await settled(page);
  await page.reload();

  await shown(page, "Hello from the model.");
  expect(await page.locator("[part~=message]").count()).toBe(2);
});

test("tools read the page, and change it only after an approval", async () => {
  const { env, requests } = await serveModel([
    turn.toolCall("readTitle"),
    turn.toolCall("setTitle", { title: "CHAT" }),
    turn.text("Renamed."),
  ]);
  const guide = followGuides("first-chat", [
    "client-side-tools",
    "When the agent runs on a server",
  ]);
  const page = await open((await guide.startVite(env)).url);

  await say(page, "Put the title in capitals");
  await page.locator("[part~=approval]").waitFor();
  expect([lastSent(requests[1]), await page.title()]).toEqual(["Chat", "Chat"]);
  await press(page, "Approve");

  await shown(page, "Renamed.");
  expect(await page.title()).toBe("CHAT");
});

test("the page answers a tool of a server's agent", async () => {
  const { env, requests } = await serveModel([turn.toolCall("readTitle"), turn.text("I see it.")]);
  const guide = followGuides("first-chat", "client-side-tools");
  const { port: PORT } = new URL((await guide.startServer(env)).url);
  const page = await open((await guide.startVite({ PORT })).url);

  await say(page, "Where am I?");

  await shown(page, "I see it.");
  expect(lastSent(requests[1])).toBe("Chat");
});

test("retrieval marks the sentences that the passages found support, and no others", async () => {
  const sentences = [
    "Happy to help! ",
    "Unopened tea can be returned within thirty days. ",
    "Shipping is free over forty euros.",
  ];
  const { env, requests } = await serveModel([
    turn.toolCall("search", { query: "return" }),
    turn.text(sentences.join("")),
  ]);
  const guide = followGuides("first-chat", "retrieval-with-sources");
  const page = await open((await guide.startVite(env)).url);

  await say(page, "Can I return tea?");
  const marks = page.locator("[part~=citation]");
  await marks.first().waitFor();
  await settled(page);

  expect(JSON.parse(lastSent(requests[1]))).toMatchObject([{ title: "Returns" }]);
  expect(await marks.getByRole("link").getAttribute("href")).toBe("https://shop.example/returns");
  expect(await marks.evaluate((mark) => mark.previousSibling.textContent)).toMatch(
    /thirty days\.$/,
  );
  expect(await page.locator("[part~=sources]").textContent()).toContain("Returns");
});

test("a design of one's own attaches, fails, retries, follows and stops", async () => {
  const long = `**Read.**${"\n\nMore.".repeat(40)}\n\nThe end`;
  const { env, requests } = await serveModel([turn.error(401), turn.hold(long)]);
  const page = await open((await followGuides("first-chat", "custom-chat-ui").startVite(env)).url);

  const [chooser] = await Promise.all([
    page.waitForEvent("filechooser"),
    press(page, "Attach (0)"),
  ]);
  await chooser.setFiles({ name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from("Tea") });
  await page.getByRole("textbox").fill("Read this");
  await press(page, "Send");
  await press(page, "Retry");
  await shown(page, "The end");
  expect(JSON.stringify(lastSent(requests[1]))).toContain("Tea");
  expect(await page.locator(".user small, .assistant strong").allTextContents()).toEqual([
    "notes.txt",
    "Read.",
  ]);

  const scrolled = () => page.locator(".log").evaluate(({ scrollTop }) => scrollTop);
  await expect.poll(scrolled, { timeout: 30_000 }).toBeGreaterThan(0);
  await press(page, "Stop");
  await page.getByRole("button", { name: "Stop" }).waitFor({ state: "detached" });
});

test("a widget answers a starter, and stays open with the conversation on the next page", async () => {
  const { env, requests } = await serveModel([turn.text("From 9 to 17.")]);
  const page = await open((await followGuides("chat-widget").startServer(env)).url);

  await press(page, "Ask the shop");
  await press(page, "When are you open?");
  await shown(page, "From 9 to 17.");
  await settled(page);
  await page.reload();

  await shown(page, "From 9 to 17.");
  expect(requests.map(lastSent)).toEqual(["When are you open?"]);
});

test("a production server signs users in, and hands a reply over when it is stopped", async () => {
  const database = await startPostgres();
  onTestFinished(database.close);
  const model = await serveModel([turn.hold("We have"), turn.text("We have green tea.")]);
  const env = { ...model.env, ...(await serveSessions()), DATABASE_URL: database.url };
  const guide = followGuides("production-server");
  async function visit({ url }, user) {
    const page = await open("about:blank");
    await page.context().addCookies([{ name: "user", value: user, url }]);
    await page.goto(url);
    return page;
  }

  const old = await guide.startServer(env);
  expect((await fetch(`${old.url}/api/chat`, { method: "POST" })).status).toBe(401);
  const laptop = await visit(old, "a");
  await say(laptop, "What do you sell?");
  await shown(laptop, "We have");
  old.child.kill("SIGTERM");
  expect(await old.exited, old.output).toBe(0);

  const next = await guide.startServer(env);
  await shown(await visit(next, "a"), "We have green tea.");
  expect(model.requests[1].headers.authorization).toBe(`Bearer ${env.MODEL_KEY}`);

  const stranger = await visit(next, "b");
  await stranger.getByRole("textbox").waitFor();
  await settled(stranger);
  expect(await stranger.locator("[part~=message]").count()).toBe(0);
});

test("a stock useChat outlives reloads and killed servers, and refunds once", async () => {
  const guide = followGuides("durable-ai-sdk-chat");
  const packages = await installPeer("clients");
  const script = await bundlePage("use-chat.jsx", packages, { guide: `${guide.folder}/chat.js` });
  await surviveStory(open, script, guide.startServer, { reconnects: true });
}, 300_000);
