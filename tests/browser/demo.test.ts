import { join } from "node:path";
import { mockModel, turn } from "millrace/testing";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { root } from "../../scripts/lib/paths.mjs";
import { useBrowser } from "../support/browser.js";
import { serve, startProgram } from "../support/server.js";

const open = useBrowser();
let demo;
beforeAll(async () => {
  const start = join(root, "scripts/start.mjs");
  demo = await startProgram((port) => [process.execPath, start, "--port", port], {
    healthPath: "/",
    env: { NODE_ENV: "development" },
  });
});
afterAll(() => demo?.close());

async function send(page, text) {
  await page.getByLabel("Message").fill(text);
  await page.getByRole("button", { name: "Send" }).click();
}

const textOf = (locator) => expect.poll(() => locator.innerText(), { timeout: 30_000 });

test("the mock calls a tool for each city and reports the results", async () => {
  const page = await open(demo.url);

  await send(page, "Weather in Lima and Hanoi?");

  await textOf(page.getByRole("log")).toMatch(/Lima is \w+ at \d+ °C\. Hanoi is \w+ at \d+ °C\./);
  expect(await page.locator(".tool[data-state=output-available]").count()).toBe(2);
});

test("an error is shown", async () => {
  const page = await open(demo.url);

  await page.getByRole("button", { name: "Show me an error" }).click();

  await textOf(page.getByRole("alert")).toContain("The mock refused this request");
});

test("the form points the chat at another server", async () => {
  const model = mockModel([turn.text("Hello from elsewhere.")]);
  const server = await serve(async (request) => {
    const response = request.method === "POST" ? await model(request) : new Response();
    response.headers.set("access-control-allow-origin", demo.url);
    response.headers.set("access-control-allow-headers", "*, authorization");
    return response;
  });
  onTestFinished(server.close);
  const page = await open(demo.url);

  await page.getByLabel("Base URL").fill(`${server.url}/v1`);
  await page.getByRole("textbox", { name: "Model" }).fill("mine");
  await page.getByLabel("Dialect").selectOption("anthropic");
  await page.getByLabel("Bearer token").fill("typed-token");
  await page.getByRole("button", { name: "Connect" }).click();
  await send(page, "Hello?");

  await textOf(page.getByRole("log")).toContain("Hello from elsewhere.");
  expect(model.requests).toMatchObject([
    {
      dialect: "anthropic",
      headers: { authorization: "Bearer typed-token" },
      body: { model: "mine" },
    },
  ]);
});
