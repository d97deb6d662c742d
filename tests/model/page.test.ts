// The built demo runs SmolLM2 in Chromium. The model's file comes from a server of the test's own.

import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, openAsBlob, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { extname, join } from "node:path";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { ensureTestBrowser, quietFlags } from "../../scripts/lib/browser.mjs";
import { root } from "../../scripts/lib/paths.mjs";
import { button, expectAccessible, part, say, shows } from "../browser/element/page.js";
import { deferred } from "../support/agent.js";
import { serve } from "../support/server.js";
import { ensureModel } from "./llama-server.js";

const types = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css" };
const folder = mkdtempSync(join(tmpdir(), "millrace-page-model-"));
const built = join(folder, "site");

beforeAll(() => {
  const vite = join(root, "node_modules/vite/bin/vite.js");
  const env = { ...process.env, NODE_ENV: "production" };
  execFileSync(process.execPath, [vite, "build", "www", "--outDir", built], { cwd: root, env });
});
afterAll(() => rmSync(folder, { recursive: true }));

/** A private window has too little storage for a model, so the browser gets a profile. */
async function openDemo() {
  const site = await serve(({ url }) => {
    const path = join(built, new URL(url).pathname.slice(1) || "index.html");
    if (!existsSync(path)) return new Response(null, { status: 404 });
    const type = types[extname(path)] ?? "application/octet-stream";
    return new Response(readFileSync(path), { headers: { "content-type": type } });
  });
  const profile = mkdtempSync(join(folder, "profile-"));
  const options = { executablePath: ensureTestBrowser(), args: quietFlags };
  const context = await chromium.launchPersistentContext(profile, options);
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error));
  context.on("request", (request) => {
    if (!/^(blob:|data:|http:\/\/127\.0\.0\.1:)/.test(request.url())) faults.push(request.url());
  });
  let closing;
  const stopServing = () => (closing ??= site.close());
  onTestFinished(async () => {
    await context.close();
    await stopServing();
    expect(faults).toEqual([]);
  });
  await page.goto(site.url);
  await page.getByText("Run a small model in this page").click();
  return { page, stopServing };
}

const chatIn = (page) => page.locator(".playground millrace-chat");

/** The last message, once the run has ended. */
async function lastReply(page) {
  const { error, messages } = await chatIn(page).evaluate(async ({ chat }) => {
    await chat.settled();
    return chat.getState();
  });
  expect(error).toBeUndefined();
  const { parts, metadata } = messages.at(-1);
  const reply = {
    text: parts.map((part) => (part.type === "text" ? part.text : "")).join(""),
    calls: parts.filter((part) => part.toolCallId).map(({ input, output }) => ({ input, output })),
    reason: metadata?.millrace.reason,
  };
  console.log(JSON.stringify(reply));
  return reply;
}

async function ask(page, question) {
  await chatIn(page).evaluate(({ chat }) => chat.newThread());
  await say(page, question);
  await shows(part(page, "user"), question);
}

async function expectReply(page) {
  await ask(page, "Say hello.");
  expect(await lastReply(page)).toMatchObject({
    text: expect.stringMatching(/hello/i),
    reason: undefined,
  });
}

test("a model from the web: its size, a cancelled download, a reply, a tool, a stop, and offline", async () => {
  const file = await openAsBlob(ensureModel());
  const cancelled = deferred();
  let downloads = 0;
  const hub = await serve(({ method, url, signal }) => {
    const headers = { "access-control-allow-origin": "*" };
    if (!url.endsWith("/resolve/main/smollm2.gguf"))
      return new Response(null, { status: 404, headers });
    headers["content-length"] = String(file.size);
    if (method === "HEAD") return new Response(null, { headers });
    if (downloads++ > 0) return new Response(file, { headers });
    // The first download stalls after its start.
    signal.addEventListener("abort", cancelled.resolve);
    const start = async (stream) =>
      stream.enqueue(new Uint8Array(await file.slice(0, 2 ** 22).arrayBuffer()));
    return new Response(new ReadableStream({ start }), { headers });
  });
  const { page, stopServing } = await openDemo();

  await page.getByLabel("A GGUF file on Hugging Face").fill(`${hub.url}/blob/main/smollm2.gguf`);
  await button(page, "Check its size").click();
  await shows(page.locator(".page-model [role=status]"), "smollm2 is 145 MB");
  await button(page, "Use this model").click();
  expect(downloads).toBe(0);

  await ask(page, "Say hello.");
  await part(page, "progress").waitFor();
  await shows(part(page, "status"), "Loading the model…");
  await expectAccessible(page);
  await button(page, "Stop").click();
  await cancelled.promise;

  await expectReply(page);

  await ask(page, "What is the weather in Paris?");
  expect(await lastReply(page)).toMatchObject({
    calls: [{ input: { city: "Paris" }, output: { celsius: expect.any(Number) } }],
    text: expect.stringContaining("Paris"),
  });

  await ask(page, "Write a long story about a mill, in ten paragraphs.");
  const isWriting = ({ chat }) => chat.getState().status === "streaming";
  await expect.poll(() => chatIn(page).evaluate(isWriting), { timeout: 600_000 }).toBe(true);
  await button(page, "Stop").click();
  expect(await lastReply(page)).toMatchObject({ reason: "aborted" });
  await expectReply(page);

  await page.evaluate(() => navigator.serviceWorker.ready);
  await Promise.all([stopServing(), hub.close()]);
  await page.reload();
  await shows(page.locator(".connection"), "smollm2, in this page");
  await expectReply(page);
  expect(downloads).toBe(2);
});

test("a model from a file answers after a reload, and any other file is refused", async () => {
  const { page } = await openDemo();
  const picker = page.getByLabel("Or a GGUF file on this device");

  await picker.setInputFiles({
    name: "notes.gguf",
    mimeType: "text/plain",
    buffer: Buffer.from("Hi"),
  });
  await shows(page.locator(".page-model [role=alert]"), "notes.gguf is not a GGUF file.");
  await picker.setInputFiles(ensureModel());
  await shows(page.locator(".connection"), "in this page");
  await page.reload();
  await expectReply(page);
});
