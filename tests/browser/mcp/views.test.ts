import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { createHandler, memoryStore } from "millrace/server";
import { mockModel } from "millrace/testing";
import { mcpTools } from "millrace/tools";
import { expect, onTestFinished, test } from "vitest";
import { agentOn, deferred, never } from "../../support/agent.js";
import { button, eventually, expectAccessible, part, say, shows } from "../element/page.js";
import { failures, heard, obey, ownServer, rpc, served, useMcpPage, viewIn } from "./site.js";

const open = useMcpPage();

async function shown(server = ownServer(), options?) {
  const opened = await open({ own: server }, options);
  await say(opened.page, "call show");
  return { ...opened, view: await viewIn(opened.page) };
}

test("a view gets the input as it streams, then whole, then the result", async () => {
  const { readable, writable } = new TextEncoderStream();
  const writer = writable.getWriter();
  const send = (choice) =>
    writer.write(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`);
  const write = (fields) => send({ delta: { tool_calls: [{ index: 0, ...fields }] } });
  void write({ id: "c1", function: { name: "show", arguments: '{"city":"Os' } });
  const replies = [new Response(readable)];
  const { view } = await shown(ownServer(), {
    model: () => replies.shift() ?? new Response("", { status: 500 }),
  });
  await eventually(() => heard(view, "tool-input-partial")).toEqual([
    { arguments: { city: "Os" } },
  ]);

  await write({ function: { arguments: 'lo"}' } });
  await send({ delta: {}, finish_reason: "tool_calls" });
  await writer.close();
  await eventually(() => heard(view, "tool-result")).toMatchObject([
    { structuredContent: { n: 1 } },
  ]);
  expect(await heard(view, "tool-input")).toEqual([{ arguments: { city: "Oslo" } }]);
  expect(await view.evaluate(() => greeting)).toMatchObject({
    protocolVersion: "2026-01-26",
    hostContext: { theme: "light", displayMode: "inline", viewState: null, toolInfo: { id: "c1" } },
  });
});

test("a stop is told as a cancellation, and a failure as a result", async () => {
  const outcomes = [never, { content: [{ type: "text", text: "Sold out" }], isError: true }];
  const started = deferred();
  const { page, view } = await shown(
    ownServer({ tools: { show: () => (started.resolve(), outcomes.shift()) } }),
  );
  await started.promise;
  await page.evaluate(() => chat.stop());
  await eventually(() => heard(view, "tool-cancelled")).toHaveLength(1);

  await say(page, "call show");
  const second = await viewIn(page, 1);
  await eventually(() => heard(second, "tool-result")).toEqual([
    { content: [{ type: "text", text: "Sold out" }], isError: true },
  ]);
});

test("a view follows the theme, sets its height within a limit, and can fill the screen", async () => {
  const { page, view } = await shown();
  const height = () => page.locator("iframe").evaluate((frame) => frame.clientHeight);
  const changes = () => heard(view, "host-context-changed");
  await page.emulateMedia({ colorScheme: "dark" });
  await eventually(changes).toContainEqual({ theme: "dark" });
  for (const [asked, given] of [
    [1e9, 1200],
    [150, 150],
  ]) {
    await view.evaluate((height) => notify("ui/notifications/size-changed", { height }), asked);
    await eventually(height).toBe(given);
  }

  expect(await rpc(view, "ui/request-display-mode", { mode: "fullscreen" })).toEqual({
    mode: "inline",
  });
  await button(view, "Act").click();
  expect(await rpc(view, "ui/request-display-mode", { mode: "pip" })).toEqual({ mode: "inline" });
  expect(await rpc(view, "ui/request-display-mode", { mode: "fullscreen" })).toEqual({
    mode: "fullscreen",
  });
  expect(await height()).toBeGreaterThan(600);
  await button(page, "Exit full screen").click();
  await eventually(async () => (await changes()).findLast((it) => it.displayMode).displayMode).toBe(
    "inline",
  );
  expect(await height()).toBe(150);
});

test("state and model context return after a reload, and the model reads only the context", async () => {
  const { page, view, model, reload } = await shown();
  await page.evaluate(() => chat.settled());
  for (const text of ["Seat 1", "Seat 2"])
    await rpc(view, "ui/update-model-context", { content: [{ type: "text", text }] });
  expect(await rpc(view, "ui/set-view-state", { state: { zoom: "private" } })).toEqual({});
  await reload();

  expect(await (await viewIn(page)).evaluate(() => greeting.hostContext.viewState)).toEqual({
    zoom: "private",
  });
  await page.evaluate(() => chat.sendMessage("Which?"));
  const { messages } = model.requests.at(-1).body;
  expect(messages.find(({ role }) => role === "tool").content).toMatch(/^show\n\n.*\nSeat 2$/);
  expect(JSON.stringify(messages)).not.toContain("private");
});

test("with threads on the server, state and model context are kept there", async () => {
  const server = ownServer();
  const client = new Client(
    { name: "server", version: "1" },
    { versionNegotiation: { mode: "auto" } },
  );
  const fetch = (url, init) => server(new Request(url, init));
  await client.connect(new StreamableHTTPClientTransport(new URL("http://mcp.test/"), { fetch }));
  const model = mockModel(obey, { strict: true });
  const agent = agentOn(model, { tools: await mcpTools(client, { needsApproval: false }) });
  const handler = createHandler(agent, {
    secret: "a secret that is long enough to sign with",
    store: memoryStore(),
    authorize: () => "ann",
  });
  onTestFinished(() => handler.close());
  const { page, view, reload } = await shown(server, { handler, isOnServer: true });

  expect(await rpc(view, "ui/update-model-context", { structuredContent: { seat: 2 } })).toEqual(
    {},
  );
  expect(await rpc(view, "ui/set-view-state", { state: { zoom: 3 } })).toEqual({});
  await reload();
  expect(await (await viewIn(page)).evaluate(() => greeting.hostContext.viewState)).toEqual({
    zoom: 3,
  });
  await page.evaluate(() => chat.sendMessage("Which?"));
  const { messages } = model.requests.at(-1).body;
  expect(messages.find(({ role }) => role === "tool").content).toContain('{"seat":2}');
});

test("state that is saved while the reply runs is kept, from another tab too", async () => {
  const finish = deferred();
  const { page, view, start } = await shown(ownServer({ tools: { show: () => finish.promise } }));
  expect(await rpc(view, "ui/set-view-state", { state: { tab: 1 } })).toEqual({});
  const other = await page.context().newPage();
  await other.goto(page.url());
  await start(other);
  const second = await viewIn(other);
  expect(await second.evaluate(() => greeting.hostContext.viewState)).toEqual({ tab: 1 });

  await second.evaluate(
    () => void (window.saving = window.rpc("ui/set-view-state", { state: { tab: 2 } })),
  );
  await rpc(second, "ping");
  finish.resolve({ content: [] });
  expect(await second.evaluate(() => saving)).toEqual({});
  await eventually(() => page.evaluate(() => chat.getState().messages[1])).toMatchObject({
    status: "complete",
    metadata: { millrace: { views: { call_mock_1: { state: { tab: 2 } } } } },
  });
});

test("a view that leaves the element is asked to tear down, and waited for", async () => {
  const { page } = await shown();
  await page.evaluate(() => chat.settled());
  const { id } = await page.evaluate(() => chat.getState().messages[1]);
  await page.evaluate(() => chat.editMessage(chat.getState().messages[0].id, "Never mind"));
  await eventually(() => page.locator("iframe").count()).toBe(0);

  await page.evaluate((id) => chat.switchBranch(id), id);
  expect(await (await viewIn(page)).evaluate(() => greeting.hostContext.viewState)).toEqual({
    wasTornDown: true,
  });
});

test("mount draws a view in an app's own interface", async () => {
  const { page } = await open({ own: ownServer() });
  await page.evaluate(async () => {
    element.remove();
    await chat.sendMessage("call show");
    const { toolCallId } = chat.getState().messages[1].parts.find((part) => part.toolCallId);
    window.unmount = apps.mount(document.querySelector("main"), {
      chat,
      toolCallId,
      labels: { send: "Post" },
    });
  });
  const view = await viewIn(page);
  const sending = rpc(view, "ui/message", {
    role: "user",
    content: { type: "text", text: "One block" },
  });
  await eventually(() => button(page, "Post").isEnabled()).toBe(true);
  await expectAccessible(page);
  await button(page, "Post").click();
  expect(await sending).toEqual({});
  await eventually(() => page.evaluate(() => chat.getState().messages[2]?.parts[0].text)).toBe(
    "One block",
  );

  await page.evaluate(() => unmount());
  await eventually(() => page.locator("iframe").count()).toBe(0);
});

test.each([
  ["never answers", { text: "<p>Silent</p>" }, "did not answer", { timeoutMs: 1000 }],
  ["is of another type", { mimeType: "text/plain" }, "is not of the type", {}],
])("a view that %s leaves the usual card", async (_, resource, reason, options) => {
  const { page } = await open({ own: ownServer({ resource }) }, options);
  await say(page, "call show");
  await eventually(() => failures(page)).toEqual([expect.stringContaining(reason)]);
  await shows(part(page, "tool").locator("summary"), "Done");
  expect(await page.locator("iframe").count()).toBe(0);
});

test("a view's policy and display modes may be on its entry in the list, which it can read", async () => {
  const api = await served(
    () => new Response("Sunny", { headers: { "access-control-allow-origin": "*" } }),
  );
  const ui = { csp: { connectDomains: [api] }, availableDisplayModes: ["inline"] };
  const { view } = await shown(ownServer({ listed: { _meta: { ui } } }));
  expect(await view.evaluate(async (api) => (await fetch(api)).text(), api)).toBe("Sunny");
  await button(view, "Act").click();
  expect(await rpc(view, "ui/request-display-mode", { mode: "fullscreen" })).toEqual({
    mode: "inline",
  });
  expect(await rpc(view, "resources/list")).toMatchObject({
    resources: [{ uri: "ui://test/view.html" }],
  });
  expect(await rpc(view, "resources/templates/list")).toMatchObject({ resourceTemplates: [] });
});

test("a view uses images and workers of its own making, which reach no network", async () => {
  let requests = 0;
  const api = await served(() => new Response(`${++requests}`));
  const { view } = await shown();
  const outcome = await view.evaluate(async (api) => {
    const urlOf = (text, type) => URL.createObjectURL(new Blob([text], { type }));
    const image = new Image();
    image.src = urlOf('<svg xmlns="http://www.w3.org/2000/svg" width="7"/>', "image/svg+xml");
    await image.decode();
    const script = `fetch("${api}", { mode: "no-cors" }).then(() => "sent", () => "blocked").then(postMessage)`;
    const worker = new Worker(urlOf(script, "text/javascript"));
    return [
      image.width,
      await new Promise((done) => (worker.onmessage = ({ data }) => done(data))),
    ];
  }, api);
  expect([...outcome, requests]).toEqual([7, "blocked", 0]);
});
