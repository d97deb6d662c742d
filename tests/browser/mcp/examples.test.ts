// The MCP Apps project's own example servers, mounted on loopback.

import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/server";
import { createServer as clock } from "@modelcontextprotocol/server-basic-vanillajs";
import { createServer as budget } from "@modelcontextprotocol/server-budget-allocator";
import { createServer as monitor } from "@modelcontextprotocol/server-system-monitor";
import { expect, test } from "vitest";
import { button, eventually, part, say, shows } from "../element/page.js";
import { failures, useMcpPage, viewIn } from "./site.js";

const open = useMcpPage();

const mounted = (createServer) => async (request) => {
  if (request.method !== "POST") return new Response(null, { status: 405 });
  const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
  await createServer().connect(transport);
  return transport.handleRequest(request);
};

test("the clock shows its result, calls its tool again, sends a message and follows the theme", async () => {
  const { page } = await open({ clock: mounted(clock) });
  await say(page, "call get-time");
  const view = await viewIn(page);
  const time = () => view.locator("#server-time").textContent();
  await eventually(time).toMatch(/^\d{4}-/);
  const first = await time();

  await button(view, "Get Server Time").click();
  await eventually(async () => (await time()) > first && time()).toMatch(/^\d{4}-/);

  await view.getByRole("textbox").first().fill("From the clock");
  await button(view, "Send Message").click();
  await button(part(page, "view"), "Send").click();
  await shows(part(page, "bubble"), "call get-time", "From the clock");

  await page.evaluate(() => element.setAttribute("theme", "dark"));
  await eventually(() => view.locator("html").getAttribute("data-theme")).toBe("dark");
  expect(await failures(page)).toEqual([]);
});

test("the budget draws its data, also after a reload", async () => {
  const { page, reload } = await open({ budget: mounted(budget) });
  await page.evaluate(() => chat.sendMessage("call get-budget-data"));
  await reload();
  const view = await viewIn(page);
  await eventually(() => view.getByRole("slider").count()).toBe(5);
});

test("the monitor polls a tool that the model is not offered, once that is approved", async () => {
  const { page, model } = await open(
    { monitor: mounted(monitor) },
    { asksFor: ["poll-system-stats"] },
  );
  await say(page, "call get-system-info");
  const view = await viewIn(page);
  await shows(page.getByRole("alertdialog"), "Allow poll-system-stats to run?");
  await button(page, "Always allow").click();

  await eventually(() => view.locator("#memory-percent").textContent()).toMatch(/^\d+%/);
  expect(model.requests[0].body.tools.map((tool) => tool.function.name)).toEqual([
    "get-system-info",
  ]);
});
