import { createAgent, createChat } from "millrace";
import { connect } from "millrace/remote";
import { createHandler, memoryStore } from "millrace/server";
import { memoryStorage } from "millrace/storage";
import { mockModel, turn } from "millrace/testing";
import { subagent } from "millrace/tools";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { fetchOf } from "../support/handler.js";
import { chatWith, said, shown, spyTool, texts, until } from "./chat-support.js";

const cut = (text) => turn.text(text, { finishReason: "length" });
const titlesOf = (chat) => chat.getState().threads.map(({ title }) => title);
const ratings = (chat) =>
  chat.getState().messages.map(({ metadata }) => metadata?.millrace?.rating);

function chatOver(protocol, fetch, options) {
  const url = "https://app.test/chat";
  const chat = createChat({ agent: connect({ protocol, url, fetch, ...options }) });
  onTestFinished(chat.dispose);
  return chat;
}

function handlerOn(model, options) {
  const agent = createAgent({
    model: "m",
    baseURL: "https://gateway.test/v1",
    token: "server-key",
    fetch: model,
  });
  const handler = createHandler(agent, {
    secret: "a secret that is long enough to sign with",
    authorize: () => "user",
    ...options,
  });
  return fetchOf(handler);
}

describe("Continue", () => {
  test.each([
    ["openai-chat", "gpt-4o"],
    ["openai-responses", "gpt-5"],
    ["anthropic", "claude-sonnet-4-6"],
    ["gemini", "gemini-2.5-pro"],
    ["bedrock", "anthropic.claude-sonnet-4-6"],
  ])(
    "on %s keeps the text after a stop and at the limit, with no prefill",
    async (dialect, model) => {
      const turns = [turn.hold("One"), cut(" two"), turn.text(" three"), turn.text("Next")];
      const { chat, requests, state } = chatWith(turns, { agent: { dialect, model } });
      void chat.sendMessage("Count");
      await shown(chat, "One");
      await chat.stop();

      await chat.resumeStream({ continue: true });
      await chat.resumeStream({ continue: true });

      expect(texts(chat)).toEqual(["Count", "One two three"]);
      expect(state().messages[1].status).toBe("complete");
      expect(state().branches[state().messages[1].id].count).toBe(1);
      for (const { body } of requests.slice(1)) {
        const history = body.messages ?? body.input ?? body.contents;
        expect(history.at(-1).role).toBe("user");
        expect(JSON.stringify(history.at(-1))).toContain("cut off");
        expect(JSON.stringify(history)).toContain("One");
      }
      await chat.sendMessage("Again");
      expect(texts(chat).at(-1)).toBe("Next");
    },
  );

  test("that fails keeps the text, and a retry continues", async () => {
    const { chat, state } = chatWith([cut("One"), turn.error(500), turn.text(" two")]);
    await chat.sendMessage("Count");

    await chat.resumeStream({ continue: true });
    expect([state().status, texts(chat)[1]]).toEqual(["error", "One"]);
    await chat.resumeStream();

    expect(texts(chat)).toEqual(["Count", "One two"]);
  });

  test("that was never answered asks for nothing in later turns", async () => {
    const { chat, requests } = chatWith([cut("One"), turn.error(500), turn.text("Ok")]);
    await chat.sendMessage("Count");
    await chat.resumeStream({ continue: true });

    await chat.sendMessage("Never mind");

    expect(said(requests[2])).toEqual(["Count", "One", "Never mind"]);
  });

  test("with no text to keep is a plain resume, and does nothing to a whole reply", async () => {
    const work = spyTool();
    const turns = [turn.toolCall("work", {}, { text: "Working" }), turn.text("Done")];
    const { chat, requests } = chatWith(turns, { agent: { tools: { work }, maxSteps: 1 } });
    await chat.sendMessage("Go");

    await chat.resumeStream({ continue: true });
    await chat.resumeStream({ continue: true });

    expect(requests.map(({ body }) => body.messages.at(-1).role)).toEqual(["user", "tool"]);
    expect(work.execute).toHaveBeenCalledOnce();
  });

  test("is a message to another library's backend", async () => {
    const bodies = [];
    const chat = chatOver("ai-sdk", async (_, { body }) => {
      const [delta, finishReason] =
        bodies.push(JSON.parse(body)) > 1 ? [" two", "stop"] : ["One", "length"];
      const chunks = [
        { type: "text-start", id: "t" },
        { type: "text-delta", id: "t", delta },
        { type: "text-end", id: "t" },
        { type: "finish", finishReason },
      ];
      return new Response(chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join(""));
    });
    await chat.sendMessage("Count");

    await chat.resumeStream({ continue: true });

    expect(texts(chat)).toEqual(["Count", "One", expect.stringContaining("cut off"), " two"]);
    expect(bodies[1].messages.at(-1).role).toBe("user");
  });
});

describe("rateMessage", () => {
  test("is kept with the message, on any branch, and can be taken back", async () => {
    const storage = memoryStorage();
    const { chat, state } = chatWith([turn.text("One"), turn.text("Two")], { storage });
    await chat.sendMessage("Go");
    const first = state().messages[1].id;
    await chat.regenerate();
    await chat.rateMessage(first, "down");
    await chat.rateMessage(state().messages[1].id, "up");
    await chat.rateMessage(state().messages[1].id, null);
    expect(state().messages[1].metadata.millrace).not.toHaveProperty("rating");

    const reloaded = chatWith([], { storage }).chat;
    await reloaded.settled();
    reloaded.switchBranch(first);

    expect(ratings(reloaded)).toEqual([undefined, "down"]);
  });

  test("leaves a run alone, and refuses what is no finished reply or no rating", async () => {
    const { chat, state } = chatWith([turn.text("One"), turn.hold("Two")]);
    await chat.sendMessage("Go");
    void chat.sendMessage("More");
    await shown(chat, "Two");
    const [prompt, reply, , running] = state().messages.map(({ id }) => id);

    await chat.rateMessage(reply, "up");

    expect([state().status, ratings(chat)[1]]).toEqual(["streaming", "up"]);
    for (const id of [prompt, running, "unknown"])
      await expect(chat.rateMessage(id, "up")).rejects.toThrow("a finished reply");
    await expect(chat.rateMessage(reply, 5)).rejects.toThrow("`rating`");
    await chat.stop();
    expect(ratings(chat)[1]).toBe("up");
  });
});

describe("titles", () => {
  test.each([
    ['"Mills and weirs."', "Mills and weirs"],
    ["**Title:** Mills\nI hope that helps", "Mills"],
    ["<think>Hm</think>\n# 水車", "水車"],
    ["word ".repeat(40), "Go"],
    ["", "Go"],
  ])("the answer %j names the thread %j", async (answer, title) => {
    const { chat } = chatWith([turn.text("Ok"), turn.text(answer)], { titles: true });

    await chat.sendMessage("Go");
    await chat.settled();

    expect(titlesOf(chat)).toEqual([title]);
  });

  test("are asked for once, of the chosen model, without the agent's tools or prompt", async () => {
    const turns = ["Ok", "Mills", "Other", "Fine"].map((text) => turn.text(text));
    const agent = { system: "Be brief.", tools: { work: spyTool() } };
    const storage = memoryStorage();
    const { chat, requests } = chatWith(turns, { agent, storage, titles: { model: "small" } });

    for (const act of [
      () => chat.sendMessage("Go"),
      chat.regenerate,
      () => chat.sendMessage("On"),
    ]) {
      await act();
      await chat.settled();
    }

    expect(requests.map(({ body }) => body.model)).toEqual(["test", "small", "test", "test"]);
    expect(JSON.stringify(requests[1].body)).not.toMatch(/Be brief|"tools"/);
    const reloaded = chatWith([], { storage }).chat;
    await reloaded.settled();
    expect(titlesOf(reloaded)).toEqual(["Mills"]);
  });

  test("fail silently", async () => {
    const [onError, onEvent] = [vi.fn(), vi.fn()];
    const { chat, state } = chatWith([turn.text("Ok"), turn.error(500)], {
      titles: true,
      onError,
      onEvent,
    });

    await chat.sendMessage("Go");
    await chat.settled();

    expect(state()).toMatchObject({ status: "ready", notices: [], threads: [{ title: "Go" }] });
    expect(onError).not.toHaveBeenCalled();
    expect(onEvent.mock.calls.map(([{ type }]) => type)).not.toContain("error");
  });

  test.each([
    ["a rename here wins", ({ chat, id }) => chat.renameThread(id, "Mine"), ["Mine"]],
    ["a rename in another tab wins", ({ other, id }) => other.renameThread(id, "Mine"), ["Mine"]],
    ["a deleted thread stays deleted", ({ chat, id }) => chat.deleteThread(id), []],
    ["the thread that was left is named", ({ chat }) => chat.newThread(), [undefined, "Mills"]],
  ])("while the model writes one, %s", async (_, act, titles) => {
    let answer;
    const fetch = vi.fn(() => new Promise((resolve) => (answer = resolve)));
    const storage = memoryStorage();
    const { chat, state } = chatWith([turn.text("Ok")], {
      storage,
      titles: { model: { model: "small", fetch } },
    });
    await chat.sendMessage("Go");
    await vi.waitUntil(() => answer, 30_000);

    await act({ chat, other: chatWith([], { storage }).chat, id: state().threadId });
    answer(await mockModel([turn.text("Mills")], { strict: true })(...fetch.mock.calls[0]));
    await chat.settled();

    expect(titlesOf(chat)).toEqual(titles);
  });
});

describe("request events", () => {
  const requestsIn = (events) => events.filter(({ type }) => /^(request|response)$/.test(type));

  test("tell each attempt's URL, body and status, without credentials, only to who asked", async () => {
    const [asked, others] = [[], []];
    const onEvent = (event) => others.push(event);
    const agent = {
      baseURL: "https://gateway.test/v1?api-key=query-secret",
      token: "bearer-secret",
      extraBody: { api_key: "body-secret", max_tokens: 50 },
      retry: { initialDelayMs: 0 },
      onEvent,
    };
    const { chat, requests } = chatWith([turn.error(503), turn.text("Ok")], {
      agent,
      onEvent,
      mock: { strict: false },
    });
    chat.listen((event) => asked.push(event), { includeRequests: true });
    chat.listen(onEvent, { includeRaw: true });

    await chat.sendMessage("My token is bearer-secret");

    const [first, refusal, second, success] = requestsIn(asked);
    expect(first).toMatchObject({
      method: "POST",
      url: expect.stringContaining("/chat/completions"),
    });
    expect(JSON.parse(second.body)).toEqual({
      ...requests[1].body,
      api_key: "***",
      messages: [{ role: "user", content: "My token is *************" }],
    });
    expect(refusal).toMatchObject({ requestId: first.requestId, status: 503 });
    expect(success).toMatchObject({ requestId: second.requestId, status: 200 });
    expect(JSON.stringify(requestsIn(asked))).not.toContain("-secret");
    expect(requestsIn(others)).toEqual([]);
  });

  test("of a sub-agent are its lead's, on stream() too", async () => {
    const on = (turns, more) =>
      createAgent({
        model: "m",
        baseURL: "/v1",
        fetch: mockModel(turns, { strict: true }),
        ...more,
      });
    const helper = subagent({ agent: on([turn.text("Found")]), description: "Finds" });
    const lead = on([turn.toolCall("helper", { task: "Find" }), turn.text("Ok")], {
      tools: { helper },
    });
    const events = [];

    for await (const event of lead.stream("Go", { includeRequests: true })) events.push(event);

    const sent = events.filter(({ type }) => type === "request");
    expect(sent.map(({ body }) => JSON.parse(body).messages[0].content)).toEqual([
      "Go",
      "Find",
      "Go",
    ]);
  });

  test("to a backend that never answers leave the run well formed", async () => {
    const chat = chatOver("ai-sdk", () => new Promise(() => {}), { token: "page-secret" });
    const types = [];
    chat.listen(({ type }) => types.push(type), { includeRequests: true });
    void chat.sendMessage("Go");
    await until(chat, ({ status }) => status === "submitted");
    await vi.waitUntil(() => types.includes("request"), 30_000);

    await chat.stop();

    expect(types).toEqual(["request", "run.start", "run.done"]);
  });
});

describe.each([
  ["a handler", () => ({}), {}],
  ["a handler that keeps the threads", () => ({ store: memoryStore() }), { threads: "server" }],
])("through %s", (_, storeOptions, connectOptions) => {
  function open(turns, options) {
    const model = mockModel(turns, { strict: true });
    const fetch = handlerOn(model, { authorize: () => "user", ...storeOptions(), ...options });
    return { chat: chatOver("millrace", fetch, connectOptions), requests: model.requests };
  }

  test("Continue keeps the text, at the limit and after a stop", async () => {
    const { chat, requests } = open([cut("One"), turn.hold(" two"), turn.text(" three")]);
    await chat.sendMessage("Count");

    void chat.resumeStream({ continue: true });
    await shown(chat, "One two");
    await chat.stop();
    await chat.resumeStream({ continue: true });

    expect(texts(chat)).toEqual(["Count", "One two three"]);
    const asked = expect.stringContaining("cut off");
    expect(said(requests[2])).toEqual(["Count", "One", asked, " two", asked]);
  });

  test("the handler's titles name the thread", async () => {
    const { chat } = open([turn.text("Ok"), turn.text("Mills")], { titles: true });

    await chat.sendMessage("Go");

    await vi.waitFor(() => expect(titlesOf(chat)).toEqual(["Mills"]), 30_000);
  });

  test("a rating reaches onFeedback", async () => {
    const onFeedback = vi.fn();
    const { chat } = open([turn.text("Ok")], { onFeedback });
    await chat.sendMessage("Go");
    const messageId = chat.getState().messages[1].id;

    await chat.rateMessage(messageId, "down");

    expect(onFeedback.mock.calls).toMatchObject([[{ userId: "user", messageId, rating: "down" }]]);
    expect(ratings(chat)).toEqual([undefined, "down"]);
  });

  test.each([
    [[], 0],
    [["includeRaw"], 0],
    [["requests"], 1],
  ])("with allow: %j, the page hears of %i requests to the model", async (allow, count) => {
    const { chat } = open([turn.text("Ok")], { allow });
    const events = [];
    chat.listen((event) => events.push(event), { includeRequests: true, includeRaw: true });

    await chat.sendMessage("Go");

    const to = (host) => events.filter(({ type, url }) => type === "request" && url.includes(host));
    expect(to("gateway.test")).toHaveLength(count);
    expect(to("app.test")).not.toHaveLength(0);
    expect(JSON.stringify(events)).not.toContain("server-key");
  });
});

test("a rating that does not reach the handler is taken back", async () => {
  const handler = handlerOn(mockModel([turn.text("Ok")], { strict: true }), { onFeedback() {} });
  let isDown = false;
  const chat = chatOver("millrace", async (...request) =>
    isDown ? new Response("", { status: 502 }) : handler(...request),
  );
  await chat.sendMessage("Go");
  isDown = true;

  await expect(chat.rateMessage(chat.getState().messages[1].id, "up")).rejects.toThrow();

  expect(ratings(chat)).toEqual([undefined, undefined]);
});
