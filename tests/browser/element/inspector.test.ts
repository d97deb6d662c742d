import { expect, test } from "vitest";
import { button, eventually, expectAccessible, part, shows, useElementPage } from "./page.js";

const open = useElementPage();

async function inspectRun() {
  const page = await open({ isStrict: true });
  await page.evaluate(async () => {
    const helper = subagent({
      agent: agentOn(mockModel([turn.text("Found")], { strict: true })),
      description: "Finds",
    });
    const turns = [turn.toolCall("helper", { task: "Find" }), turn.text("<b>Sunny")];
    await mount(turns, { agent: { tools: { helper }, token: "secret-token", price: () => 0.25 } });
    window.inspector = Object.assign(document.createElement("millrace-inspector"), { chat });
    element.replaceWith(inspector);
    await chat.sendMessage("Go");
  });
  return page;
}

test("the timeline has runs, steps and tools, with time to first token and usage", async () => {
  const page = await inspectRun();

  await shows(
    part(page, "span").locator(".name"),
    "Go",
    "Step 1",
    "helper",
    "Sub-agent",
    "Step 1",
    "Step 2",
  );
  const texts = await part(page, "span").locator(".facts").allTextContents();
  const facts = texts.map((text) => text.replace(/\s+/g, " ").trim());
  expect(facts[0]).toMatch(/^complete · first token [\d.]+ m?s · 30 in, 15 out · cost 0\.75$/);
  expect(facts[1]).toMatch(/^tool-calls · first token [\d.]+ m?s · 10 in, 5 out · cost 0\.25$/);
  expect(
    await page
      .locator(".bar")
      .first()
      .evaluate((bar) => bar.style.width),
  ).toBe("100%");
  await expectAccessible(page);

  await button(page, "Clear").click();
  await shows(part(page, "span"));
});

test("events can be filtered, and stand beside the frames that caused them", async () => {
  const page = await inspectRun();
  await page.getByRole("tab", { name: "Events" }).click();
  await shows(part(page, "entry").first(), "run.start");

  await page.getByLabel("Filter events").fill("<B>S");

  await shows(
    part(page, "entry").first().locator("details"),
    "text: <b>S",
    '…"delta":{"content":"<b>S"',
  );
  await shows(part(page, "event"), "text.delta", "text.done");
  await part(page, "frame").first().click();
  await shows(page.locator("pre"), '"choices": [');
  await expectAccessible(page);
});

test("requests have their URL, body and status, no credential, and a link to their frames", async () => {
  const page = await inspectRun();
  await page.getByRole("tab", { name: "Requests" }).click();
  await shows(part(page, "request"), "1 POST/v1/chat/completions 200", "2 POST", "3 POST");

  await page.getByLabel("Filter requests").fill("FOUND");
  await shows(part(page, "request"), "3 POST");
  await part(page, "body").click();
  await shows(page.locator("pre"), '"content": "Found"');
  expect(await page.locator(".frame").innerText()).not.toContain("secret-token");
  await expectAccessible(page);
  await page.getByRole("button", { name: /frames$/ }).click();

  await shows(part(page, "event").filter({ hasText: "text: <b>S" }).first(), "text.delta");
  await shows(part(page, "event").filter({ hasText: "tool.input" }));
  await button(page, "Request 3").first().click();
  await shows(part(page, "request"), "3 POST");
});

test("a run's clock goes on while the server is silent", async () => {
  const page = await open();
  await page.evaluate(async () => {
    await mount([], { agent: { fetch: () => new Promise(() => {}) } });
    element.replaceWith(Object.assign(document.createElement("millrace-inspector"), { chat }));
    void chat.sendMessage("Anyone there?");
  });
  await shows(part(page, "span"), "Anyone there?", "Step 1");
  const seen = new Set();

  const read = async () => seen.add(await page.locator(".time").first().textContent()).size;

  await eventually(read).toBeGreaterThan(5);
});

test("the state is current, and is reached by the arrow keys", async () => {
  const page = await inspectRun();
  await page.getByRole("tab", { name: "Timeline" }).press("ArrowLeft");
  const messages = part(page, "field").filter({ hasText: "messages" });
  await shows(messages, "[2]");

  await page.evaluate(() => chat.setMessages([]));

  await shows(messages, "[0]");
});
