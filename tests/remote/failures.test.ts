import { connect } from "millrace/remote";
import { describe, expect, test } from "vitest";
import { backend, Feed, sse } from "./support.js";

const mastra = [
  { type: "message_update", id: "m", event: { type: "text-delta", delta: "Text" } },
  { type: "agent_end", reason: "complete" },
];
/** A delta that had no start, and the end of a run. */
const streams = {
  millrace: [
    { type: "text.delta", partId: "t", text: "Text" },
    { type: "run.done", result: { status: "complete" } },
  ],
  mastra,
  "mastra-turn": mastra,
  selectools: [
    { type: "chunk", content: "Text" },
    { type: "result", output: "Text" },
  ],
  "ai-sdk": [{ type: "text-delta", id: "t", delta: "Text" }, { type: "finish" }],
  "ag-ui": [
    { type: "TEXT_MESSAGE_CONTENT", messageId: "t", delta: "Text" },
    { type: "RUN_FINISHED" },
  ],
};

describe.for(Object.keys(streams) as (keyof typeof streams)[])("%s", (protocol) => {
  const [delta, end] = streams[protocol];
  const settings = { protocol, url: "http://backend.test/stream", resourceId: "me" };
  /** Answers the request for a stream, and acknowledges any other. */
  const streaming = (answer: () => string | Feed) =>
    backend(({ url }) => (url.endsWith("stream") ? answer() : "{}"));
  const failureOf = (options: object) =>
    connect({ ...settings, ...options })
      .send("Hi")
      .catch((error) => error);

  test("skips what it cannot read, and shows it to includeRaw", async () => {
    const junk = [
      "{broken",
      "[1]",
      "null",
      { type: "unheard_of" },
      { type: delta.type },
      { type: 5 },
      "[".repeat(999),
    ];
    const feed = new Feed().send({ type: "agent_start" }, delta, ...junk, end);
    const raw: unknown[] = [];
    const agent = connect({
      ...settings,
      ...streaming(() => (protocol === "mastra" ? feed : feed.end())),
    });
    const { status, messages } = await agent.send("Hi", {
      includeRaw: true,
      onEvent: (event) => event.type === "raw" && raw.push(event.data),
    });
    agent.dispose();
    expect(status).toBe("complete");
    expect(messages[1].parts.at(-1)).toMatchObject({ text: "Text", state: "done" });
    if (protocol !== "millrace")
      expect(raw).toEqual(expect.arrayContaining(["{broken", { type: "unheard_of" }]));
  });

  test("asks for a token once more after a 401, and repeats neither", async () => {
    const server = backend(({ headers }) =>
      Response.json({ error: `Bad ${headers.authorization}` }, { status: 401 }),
    );
    const error = await failureOf({
      ...server,
      token: ({ refresh }: { refresh: boolean }) => `secret-${refresh}`,
    });
    expect(error).toMatchObject({
      code: "unauthorized",
      message: "HTTP 401: Bad Bearer [redacted]",
    });
    expect(server.requests.map(({ headers }) => headers.authorization)).toEqual([
      "Bearer secret-false",
      "Bearer secret-true",
    ]);
  });

  test("names a wrong URL, a page and an unreachable server", async () => {
    const missing = backend(() => new Response("Nothing here", { status: 404 }));
    expect(await failureOf(missing)).toMatchObject({ code: "not_found", status: 404 });
    expect((await failureOf(backend(() => "<html><p>Log in</p>"))).message).toMatch(
      /HTML page.*Log in/,
    );
    expect(await failureOf(backend([]))).toMatchObject({ code: "network", retryable: true });
  });

  test("times out when it is silent, and refuses a record over the limit", async () => {
    const silent = streaming(() => new Feed().send(delta));
    const timeouts = { idleMs: 1 };
    // The session's commands are answered at once, before any timer can fire.
    expect(await failureOf({ ...silent, timeouts })).toMatchObject({ code: "timeout" });
    const huge = streaming(() => new Feed().send({ text: "x".repeat(200) }));
    expect(await failureOf({ ...huge, limits: { maxFrameBytes: 100 } })).toMatchObject({
      code: "limit",
    });
  });

  if (protocol !== "mastra") {
    test("fails when its stream ends mid-run, and keeps the text", async () => {
      const { code, result } = await failureOf(streaming(() => sse(delta)));
      expect(code).toBe("truncated");
      expect(result.messages[1].parts.at(-1)).toMatchObject({ text: "Text", state: "done" });
    });
  }
});

test.for([
  [{ protocol: "soap", url: "/a" }, "protocol"],
  [{ protocol: "ai-sdk" }, "url"],
  [{ protocol: "mastra", url: "/a" }, "resourceId"],
  [{ protocol: "ag-ui", url: "/a", tools: { a: {} } }, "tools.a"],
] as const)("connect refuses %j", ([options, field]) => {
  expect(() => connect(options as never)).toThrow(`\`${field}\` must be`);
});
