// `durableChat`, with the stock chat of each version of the AI SDK, on a network that the test breaks.

import { durableChat } from "millrace/ai-sdk";
import { anonymous } from "millrace/server";
import { turn } from "millrace/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { deferred, never, simpleTool, weather } from "../support/agent.js";
import { AI, API, fetchVia, site, stockChat, textsOf } from "./clients.js";

const echo = ({ body }) => turn.text(`re ${body.messages.at(-1).content}`);
const shows = (chat, ...texts) => expect.poll(() => textsOf(chat.messages)).toEqual(texts);
const isReady = (chat) =>
  expect.poll(() => [chat.status, chat.error]).toEqual(["ready", undefined]);

/** `before` is awaited ahead of each request, and `cut` breaks every open response. */
function network(route) {
  const open = new Set<TransformStreamDefaultController>();
  let cookie = "";
  const net = {
    requests: [],
    before: undefined,
    cut: () => open.forEach((controller) => controller.error(new TypeError("network error"))),
    async fetch(url, init) {
      const headers = new Headers(init.headers);
      headers.set("cookie", cookie);
      net.requests.push({ url, headers, body: init.body });
      const answer = await net.before?.(url, init);
      if (answer instanceof Response) return answer;
      const response = await fetchVia(route)(url, { ...init, headers });
      cookie = response.headers.get("set-cookie")?.split(";")[0] ?? cookie;
      const breakable = new TransformStream({ start: (controller) => void open.add(controller) });
      return new Response(response.body?.pipeThrough(breakable), response);
    },
  };
  return net;
}

const down = () => Promise.reject(new TypeError("Failed to fetch"));

describe.each([5, 6, 7])("version %i", (version) => {
  function open(handler, net = network(handler.aiSdk), options = {}) {
    const durable = durableChat({ fetch: net.fetch });
    const chat = stockChat(version, undefined, { fetch: durable.fetch, ...options });
    const setMessages = (update) => (chat.messages = update(chat.messages));
    const { resumeStream, sendMessage } = chat;
    onTestFinished(durable.follow({ setMessages, resumeStream, sendMessage }));
    return { chat, net, stop: durable.stop };
  }
  const siteOf = (turns, agentOptions?, options?) =>
    site(turns, agentOptions, { aiSdkVersion: version, ...options });

  test("a load that fails is an error, until the server is back", async () => {
    const { handler } = siteOf(echo);
    await open(handler).chat.sendMessage({ text: "One" });
    const { chat, net } = open(handler);
    net.before = () => new Response("<h1>Bad gateway</h1>", { status: 502 });
    await expect.poll(() => chat.error?.status).toBe(502);
    net.before = undefined;

    await shows(chat, "One", "re One");
    await isReady(chat);
  });

  test("a message that is sent before the history arrives comes after it", async () => {
    const { handler } = siteOf(echo);
    await open(handler).chat.sendMessage({ text: "One" });
    const { chat, net } = open(handler);
    const slow = deferred();
    net.before = () => slow.promise;
    await expect.poll(() => net.requests.length).toBe(1);
    const sending = chat.sendMessage({ text: "Two" });
    await shows(chat, "Two");
    slow.resolve(undefined);
    await sending;

    expect(textsOf(chat.messages)).toEqual(["One", "re One", "Two", "re Two"]);
  });

  test("an edit in an outage arrives once, with its own body and headers", async () => {
    const { handler, stored, requests } = siteOf(echo);
    const { chat, net } = open(handler);
    await chat.sendMessage({ text: "One" });
    let failures = 0;
    net.before = () => (failures++ < 2 ? down() : undefined);
    const options = { body: { plan: "pro" }, headers: { "x-trace": "7" } };
    await chat.sendMessage({ text: "Un", messageId: chat.messages[0].id }, options);

    const { body, headers } = net.requests.at(-1);
    expect([JSON.parse(body).plan, headers.get("x-trace")]).toEqual(["pro", "7"]);
    expect([textsOf((await stored()).messages), requests.length]).toEqual([["Un", "re Un"], 2]);
  });

  describe("a message that waits for the server", () => {
    async function waiting() {
      const kept = new Map();
      vi.stubGlobal("localStorage", {
        getItem: (key) => kept.get(key),
        setItem: (key, value) => kept.set(key, value),
        removeItem: (key) => kept.delete(key),
      });
      onTestFinished(() => void vi.unstubAllGlobals());
      const signedIn = { user: "first" };
      const { handler, requests } = siteOf(echo, {}, { authorize: () => signedIn.user });
      const { chat, net } = open(handler);
      await chat.sendMessage({ text: "One" });
      const outage = deferred();
      net.before = () => outage.promise;
      const sending = chat.sendMessage({ text: "Two" });
      await expect.poll(() => kept.size).toBe(1);
      return { handler, requests, chat, signedIn, kept, sending, endOutage: outage.resolve };
    }

    test("is sent once after a reload", async () => {
      const { handler, requests, kept } = await waiting();
      const { chat } = open(handler);

      await shows(chat, "One", "re One", "Two", "re Two");
      expect([requests.length, kept.size]).toEqual([2, 0]);
    });

    test("is not sent as another user, and goes when its own is back", async () => {
      const { handler, requests, chat, signedIn, sending, endOutage } = await waiting();
      signedIn.user = "second";
      endOutage(undefined);
      await sending;
      expect(chat.error?.message).toBe("Another user is signed in now.");
      const other = open(handler).chat;
      await other.sendMessage({ text: "Mine" });
      expect([textsOf(other.messages), requests.length]).toEqual([["Mine", "re Mine"], 2]);

      signedIn.user = "first";
      await shows(open(handler).chat, "One", "re One", "Two", "re Two");
    });
  });

  test("a reply that breaks off is joined again, with nothing twice", async () => {
    const lookUp = turn.toolCall("weather", { city: "Oslo" }, { text: "Checking." });
    const { handler, requests } = siteOf([lookUp, turn.hold("So far")], { tools: { weather } });
    const { chat, net, stop } = open(handler);
    const sending = chat.sendMessage({ text: "Go" });
    await shows(chat, "Go", "Checking.So far");
    net.cut();
    await sending;
    expect(chat.error?.code).toBe("network");
    await expect.poll(() => chat.status).toBe("streaming");
    await stop();
    await isReady(chat);

    expect([textsOf(chat.messages), requests.length]).toEqual([["Go", "Checking.So far"], 2]);
  });

  test("a stop waits for its post, and for the end of an outage", async () => {
    const { handler, stored } = siteOf([turn.hold("So far")]);
    const { chat, net, stop } = open(handler);
    net.before = down;
    const sending = chat.sendMessage({ text: "Go" });
    await expect.poll(() => net.requests.length).toBeGreaterThan(0);
    const stopping = stop();
    net.before = undefined;
    await Promise.all([sending, stopping]);

    expect(textsOf((await stored()).messages)[0]).toBe("Go");
    expect([chat.status, chat.error]).toEqual(["ready", undefined]);
    expect((await fetchVia(handler.aiSdk)(`${API}/t/stream`)).status).toBe(204);
  });

  test("a stop during a tool is no error for a chat that posts results by itself", async () => {
    const began = deferred();
    const tools = { slow: simpleTool(() => (began.resolve(undefined), never)) };
    const { handler, requests } = siteOf([turn.toolCall("slow", {})], { tools });
    const sendAutomaticallyWhen = AI[version].lastAssistantMessageIsCompleteWithToolCalls;
    const { chat, stop } = open(handler, undefined, { sendAutomaticallyWhen });
    const sending = chat.sendMessage({ text: "Go" });
    await began.promise;
    await stop();
    await sending;

    expect([chat.status, chat.error, requests.length]).toEqual(["ready", undefined, 1]);
  });

  test("a visitor's long chat stays within the size limit, and a refusal is in words", async () => {
    const authorize = anonymous({ maxBodyBytes: 3_000 });
    const { handler, requests } = siteOf(echo, {}, { authorize });
    const { chat } = open(handler);
    for (const letter of "abcd") await chat.sendMessage({ text: letter.repeat(2_000) });
    await chat.sendMessage({ text: "e".repeat(4_000) });
    expect(chat.error).toMatchObject({ code: "limit", message: expect.stringMatching(/^The /) });
    await chat.sendMessage({ text: "Short" });

    expect([chat.error, requests.at(-1).body.messages.length]).toEqual([undefined, 9]);
  });
});
