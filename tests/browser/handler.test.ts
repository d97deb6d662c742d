import { createHandler } from "millrace/server";
import { turn } from "millrace/testing";
import { expect, onTestFinished, test } from "vitest";
import { setUp, simpleTool } from "../support/agent.js";
import { bundleSite, useBrowser } from "../support/browser.js";
import { serve } from "../support/server.js";

const open = useBrowser();

test("a page approves a server's tool through a handler, and sees the reply as it streams", async () => {
  const tools = { pay: simpleTool(() => "paid", { needsApproval: true }) };
  const { agent } = setUp([turn.toolCall("pay", {}, { id: "p" }), turn.hold("So far")], { tools });
  const handler = createHandler(agent, {
    secret: "a secret that is long enough to sign with",
    authorize: () => "user",
  });
  const site = await bundleSite(new URL("apps/handler.ts", import.meta.url));
  const server = await serve((request) => (request.method === "POST" ? handler : site)(request));
  onTestFinished(server.close);

  const page = await open(server.url);
  const shows = (text) =>
    expect.poll(() => page.textContent("main"), { timeout: 30_000 }).toBe(text);
  await page.evaluate(() => window.chat.sendMessage("Pay"));
  await shows("tool-pay: approval-requested");
  await page.evaluate(() => void window.chat.addToolApprovalResponse({ id: "p", approved: true }));
  await shows("tool-pay: paid | So far");
  await page.evaluate(() => window.chat.stop());
  expect(await page.evaluate(() => window.chat.getState().messages[1].status)).toBe("incomplete");
});
