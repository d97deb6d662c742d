import { createAgent } from "millrace";
import { mockModel, record, replay, turn } from "millrace/testing";
import { expect, onTestFinished, test } from "vitest";
import { serve, vacantUrl } from "../support/server.js";

const tools = { weather: { inputSchema: { type: "object" }, execute: () => "Sunny" } };
const saved = (recorder) => JSON.parse(JSON.stringify(recorder));
const agentOn = (fetch, options?) =>
  createAgent({ model: "m", baseURL: "/v1", fetch, tools, retry: false, ...options });

/** A fetch whose body comes a byte at a time, and then ends or fails. */
const trickle =
  (text, headers = {}, failure?) =>
  async () => {
    const bytes = [...new TextEncoder().encode(text)];
    const pull = (controller) => {
      if (bytes.length > 0) controller.enqueue(Uint8Array.of(bytes.shift()));
      else if (failure) controller.error(failure);
      else controller.close();
    };
    return new Response(new ReadableStream({ pull }, { highWaterMark: 0 }), { headers });
  };

test.each(["openai-chat", "openai-responses", "anthropic", "gemini", "bedrock"])(
  "an exchange over HTTP in %s plays again, with no server",
  async (dialect) => {
    const server = await serve(
      mockModel([turn.toolCall("weather", { city: "Tromsø" }), turn.text("Sunny ☀️")], {
        strict: true,
      }),
    );
    onTestFinished(server.close);
    const recorder = record();
    const live = await agentOn(recorder, {
      dialect,
      baseURL: server.url,
      token: "sk-live-token",
    }).send("Hi");

    const replayed = await agentOn(replay(saved(recorder)), { dialect }).send("Hi");

    expect(replayed.text).toBe("Sunny ☀️");
    expect(replayed.steps).toEqual(live.steps);
    expect(JSON.stringify(recorder)).not.toContain("sk-live-token");
  },
);

test("no credential is kept, even if it is echoed a byte at a time", async () => {
  const secrets = [
    "bearer-secret",
    "header/secret",
    "query-secret",
    "k1",
    "named-secret",
    "пароль-пароль",
  ];
  const echo = `${secrets.join(" ")} header\\/secret, but not k12 or 1 ☀️`;
  const headers = { "set-cookie": "cookie-secret", "content-type": "text/plain; bearer-secret" };
  const recorder = record(trickle(echo, headers), { secrets: secrets.slice(-2) });
  const response = await recorder("http://name:url-secret@localhost/v1/chat?key=query-secret", {
    method: "POST",
    headers: {
      authorization: "Bearer bearer-secret",
      "x-api-key": "header/secret",
      "x-key": "k1",
      "x-version": "1",
    },
    body: '{"note":"named-secret"}',
  });
  expect(await response.text()).toBe(echo);

  const replayed = await replay(saved(recorder))("/chat", { method: "POST" });

  expect(JSON.stringify(recorder)).not.toContain("secret");
  expect(await replayed.text()).toMatch(/^[* ]+, but not k12 or 1 ☀️$/);
});

test("a refusal keeps its status and the advice to wait", async () => {
  const recorder = record(
    mockModel([turn.error(429, { headers: { "retry-after": "7" } })], { strict: true }),
  );
  await expect(agentOn(recorder).send("Hi")).rejects.toThrow();

  const response = await replay(saved(recorder))("/chat/completions", { method: "POST" });

  expect([response.status, response.headers.get("retry-after")]).toEqual([429, "7"]);
});

test("a connection that is refused, or lost midway, fails again", async () => {
  const frame = `data: {"choices":[{"index":0,"delta":{"content":"Half"}}]}\n\n`;
  const cases = [
    [record(), ""],
    [record(trickle(frame, {}, new Error("Reset"))), "Half"],
  ];
  for (const [recorder, text] of cases) {
    await expect(agentOn(recorder, { baseURL: await vacantUrl() }).send("Hi")).rejects.toThrow();

    const replayed = agentOn(replay(saved(recorder))).send("Hi");

    await expect(replayed).rejects.toMatchObject({
      code: "network",
      result: { steps: [{ text }] },
    });
  }
});

test("a reply that was stopped stays open until it is stopped again", async () => {
  const stopAtText = async (fetch) => {
    const run = agentOn(fetch).stream("Hi");
    for await (const event of run) if (event.type === "text.delta") run.abort();
    return (await run.result).status;
  };
  const recorder = record(mockModel([turn.hold("So")], { strict: true }));
  await stopAtText(recorder);

  expect(saved(recorder).exchanges[0].end).toBe("open");
  expect(await stopAtText(replay(saved(recorder)))).toBe("aborted");
});

test("a request that was not recorded, and a value that is no recording, fail clearly", async () => {
  await expect(agentOn(replay(saved(record()))).send("Hi")).rejects.toThrow(
    "no exchange left for POST /completions",
  );
  expect(() => replay({})).toThrow("`recording` must be");
});

test.each([
  null,
  {},
  { request: { method: "POST", url: "/a" }, response: { status: 0, chunks: [] } },
  { request: { method: "POST", url: "/a" }, response: { status: 200, chunks: [{ base64: "%" }] } },
])("a damaged exchange is named before anything is played: %j", (exchange) => {
  expect(() => replay({ version: 1, exchanges: [exchange] })).toThrow("recording.exchanges[0]");
});
