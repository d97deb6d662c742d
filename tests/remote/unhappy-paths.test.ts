// Cut streams, reloads, guardrails and odd input, on the protocols that post each turn.

import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { createAgent, tool } from "millrace";
import { connect } from "millrace/remote";
import { createHandler } from "millrace/server";
import { mockModel, turn } from "millrace/testing";
import { describe, expect, test } from "vitest";
import { until } from "./mastra-server.js";
import { agUiRun } from "./streams.js";
import { backend, chatOn, Feed, partsOf, sse, transcriptOf } from "./support.js";

const url = "http://backend.test/api";
const call = { toolCallId: "c", toolName: "pay" };
const agUiCall = (more = {}) => [
  { type: "TOOL_CALL_START", toolCallId: "c", toolCallName: "pay", ...more },
  { type: "TOOL_CALL_ARGS", toolCallId: "c", delta: '{"n":1}', ...more },
  { type: "TOOL_CALL_END", toolCallId: "c", ...more },
];
const pageTools = { pay: { inputSchema: { type: "object" } } };
const closedAs = (closed) => ({ state: "output-error", toolMetadata: { millrace: { closed } } });

describe.for([
  {
    protocol: "ai-sdk",
    opening: [
      { type: "start", messageId: "m" },
      { type: "tool-input-available", ...call, input: { n: 1 } },
    ],
    rest: [{ type: "tool-output-available", ...call, output: 2 }, { type: "finish" }],
  },
  {
    protocol: "ag-ui",
    opening: agUiCall(),
    rest: [{ type: "TOOL_CALL_RESULT", toolCallId: "c", content: "2" }, { type: "RUN_FINISHED" }],
  },
])("a server's call on $protocol", ({ protocol, opening, rest }) => {
  async function calling() {
    const feed = new Feed().send(...opening);
    const chat = chatOn({ protocol, ...backend([feed]) });
    void chat.sendMessage("Pay");
    await until(() => partsOf(chat)[0]?.state === "input-available");
    return { chat, feed };
  }

  test.for(["cut", "stopped"])("has an unknown outcome when the stream is %s", async (end) => {
    const { chat, feed } = await calling();
    if (end === "cut") feed.end();
    else await chat.stop();
    await chat.settled();
    expect(partsOf(chat)).toMatchObject([closedAs("interrupted")]);
    expect(partsOf(chat)[0].errorText).toContain("unknown");
  });

  test.for([
    ["whole", [...opening, ...rest]],
    ["rest", rest],
  ])(
    "has one after a reload too, until the %s of the stream brings its result",
    async ([, sent]) => {
      const { messages } = (await calling()).chat.getState();
      const chat = chatOn({ protocol, ...backend([sse(...sent)]) }, { messages });
      expect(partsOf(chat)).toMatchObject([closedAs("interrupted")]);
      await chat.resumeStream();
      expect(partsOf(chat)).toMatchObject([{ state: "output-available", output: 2 }]);
      expect(JSON.stringify(chat.getState().messages)).not.toMatch(
        /closed|interrupted|backendRunning/,
      );
    },
  );

  test("each thread of a chat with an id posts its own", async () => {
    const server = backend(() => sse(...opening, ...rest));
    const chat = chatOn({ protocol, ...server }, { id: "support" });
    await chat.sendMessage("One");
    await chat.newThread();
    await chat.sendMessage("Two");
    const ids = server.requests.map(({ body }) => body.id ?? body.threadId);
    expect(ids).toEqual(["support", chat.getState().threadId]);
    expect(ids[1]).not.toBe("support");
  });
});

test.for(["millrace", "selectools", "ai-sdk", "ag-ui", "mastra-turn"])(
  "%s posts half an emoji as U+FFFD",
  async (protocol) => {
    const server = backend(() => "");
    await connect({ protocol, url, ...server })
      .send("a\ud83d b\udc00 👋 \\ud83d")
      .catch(() => {});
    expect(JSON.stringify(server.requests[0].body)).toContain('"a\ufffd b\ufffd 👋 \\\\ud83d"');
  },
);

test.for(["millrace", "mastra-turn"])(
  "send() on %s reads 100 MB of shell output in level memory",
  (protocol) => {
    // 256 pages are 17 MB.
    const caps = ["--max-old-space-size=64", "--wasm-max-mem-pages=256"];
    const script = fileURLToPath(new URL("../support/shell-flood.mjs", import.meta.url));
    const outcome = JSON.parse(execFileSync(process.execPath, [...caps, script, protocol]));
    expect(outcome).toMatchObject({ status: "complete", truncated: true });
    expect(outcome.kept).toSatisfy((length) => length > 250_000 && length <= 2 ** 18);
  },
);

test("a refusal says how long to wait", async () => {
  const refusal = new Response("Busy", { status: 429, headers: { "retry-after": "7" } });
  const agent = connect({ protocol: "ai-sdk", url, ...backend([refusal]) });
  await expect(agent.send("Hi")).rejects.toMatchObject({ retryAfterMs: 7000 });
});

describe("our handler", () => {
  function served(turns, tools = {}) {
    const model = mockModel(turns, { strict: true });
    const local = createAgent({ model: "gpt-4o", baseURL: "/v1", fetch: model, tools });
    const handler = createHandler(local, {
      secret: "x".repeat(40),
      authorize: () => "user",
      allow: ["includeRaw"],
    });
    const bodies = [];
    const fetch = (_, init) => (bodies.push(init.body), handler(new Request(url, init)));
    return { local, model, bodies, fetch, agent: connect({ protocol: "millrace", url, fetch }) };
  }

  test("gives the raw events of a local run, and no others", async () => {
    const { local, agent } = served([turn.text("Hello"), turn.text("Hello")]);
    const counts = [];
    for (const each of [local, agent]) {
      const events = [];
      await each.send("Hi", { includeRaw: true, onEvent: (event) => events.push(event) });
      counts.push(events.filter(({ type }) => type === "raw").length);
    }
    expect(counts[0]).toBeGreaterThan(2);
    expect(counts[1]).toBe(counts[0]);
  });

  test("shell output is kept in the call, is not posted, and spoils no signature", async () => {
    const execute = (_, { shell }) => (shell("built"), "ok");
    const tools = { run: tool({ inputSchema: { type: "object" }, execute }) };
    const { fetch, bodies, model } = served(
      [turn.toolCall("run"), turn.text("A"), turn.text("B")],
      tools,
    );
    const chat = chatOn({ protocol: "millrace", fetch });
    await chat.sendMessage("One");
    await chat.sendMessage("Two");
    const [{ toolCallId, toolMetadata }] = partsOf(chat, 1);
    expect(toolMetadata.millrace.shell).toEqual({ chunks: [{ stream: "stdout", text: "built" }] });
    expect(chat.getState().shell[toolCallId]).toEqual(toolMetadata.millrace.shell);
    expect(bodies[1] + JSON.stringify(model.requests)).not.toContain("built");
    expect(model.requests[2].body.messages).toContainEqual(
      expect.objectContaining({ role: "tool", content: "ok" }),
    );
  });

  test("keeps an output that is at the nesting limit", async () => {
    const output = JSON.parse("[".repeat(128) + "]".repeat(128));
    const tools = { deep: tool({ inputSchema: { type: "object" }, execute: () => output }) };
    const { messages } = await served([turn.toolCall("deep"), turn.text("A")], tools).agent.send(
      "Hi",
    );
    expect(messages[1].parts[1]).toMatchObject({ state: "output-available", output });
  });
});

describe("ai-sdk", () => {
  const protocol = "ai-sdk";

  test.for([
    [{ type: "tool-input-delta", ...call, inputTextDelta: '{"n' }],
    [{ type: "tool-input-error", ...call, input: "{bad", errorText: "Bad" }],
  ])("a call whose input never became an object is posted with an empty one", async ([chunk]) => {
    const server = backend(() => sse({ type: "tool-input-start", ...call }, chunk));
    const chat = chatOn({ protocol, ...server });
    await chat.sendMessage("One");
    await chat.sendMessage("Two");
    const [posted] = server.requests[1].body.messages[1].parts;
    expect([posted.state, posted.input, posted.rawInput]).toEqual(["output-error", undefined, {}]);
  });

  test.for(["stop", "dispose"])("the request's signal tells of %s()", async (action) => {
    let signal, finish;
    const feed = new Feed().send({ type: "text-delta", id: "t", delta: "So" });
    const fetch = async (_, init) => ((signal = init.signal), feed.response);
    const chat = chatOn({ protocol, fetch }, { onFinish: (it) => (finish = it) });
    void chat.sendMessage("Hi");
    await until(() => chat.getState().status === "streaming");
    await chat[action]();
    await until(() => finish);
    expect([signal.reason.name, signal.reason.message]).toEqual(["AbortError", action]);
    expect(finish.isAbort).toBe(true);
  });
});

describe("ag-ui", () => {
  const protocol = "ag-ui";
  const child = { subagentRunId: "s" };
  const inChild = [
    { type: "SUBAGENT_STARTED", name: "scout", ...child },
    ...agUiCall({ ...child, parentMessageId: "sm" }),
    { type: "SUBAGENT_FINISHED", ...child },
  ];

  test.for([
    ["an empty list", agUiCall(), []],
    ["a sub-agent's call that is listed", inChild, ["c"]],
    ["a sub-agent's call with no list", inChild, undefined],
  ])("pauses for %s, and posts the output", async ([, events, pendingToolCallIds]) => {
    const paused = agUiRun(events, { outcome: { type: "success", pendingToolCallIds } });
    const server = backend([sse(...paused), sse(...agUiRun([]))]);
    const chat = chatOn({ protocol, tools: pageTools, ...server });
    await chat.sendMessage("Hi");
    expect(chat.getState().pending).toMatchObject([{ ...call, input: { n: 1 } }]);
    expect(chat.getState().subagents.s?.tools ?? []).toEqual([]);
    await chat.addToolOutput({ toolCallId: "c", output: 2 });
    const origin = events === inChild ? child : {};
    expect(server.requests[1].body).toMatchObject({
      protocolVersion: "1.0",
      messages: [
        {},
        { toolCalls: [{ id: "c" }], ...origin },
        { toolCallId: "c", content: "2", ...origin },
      ],
    });
  });

  test("a call to a page's tool that is cut off has not run", async () => {
    const chat = chatOn({ protocol, tools: pageTools, ...backend([sse(...agUiCall())]) });
    await chat.sendMessage("Hi");
    expect(partsOf(chat)).toMatchObject([closedAs("not-run")]);
  });

  const delta = (...delta) => ({ type: "STATE_DELTA", delta });

  test("a delta copies only its own path, and each event has the state of its moment", async () => {
    const events = [
      delta({ op: "add", path: "/list/1", value: "b" }),
      delta({ op: "move", from: "/list/0", path: "/list/-" }),
      // All of it is undone, since its last operation does not apply.
      delta(
        { op: "remove", path: "/list/0" },
        { op: "add", path: "/new", value: 1 },
        { op: "replace", path: "/rest", value: 1 },
        { op: "test", path: "/new", value: 2 },
      ),
      delta(
        { op: "copy", from: "/list", path: "/copy" },
        { op: "test", path: "/rest/a", value: 1 },
      ),
    ];
    const body = { state: { list: ["a", "c"], rest: { a: 1 } } };
    const chat = chatOn({ protocol, body, ...backend([sse(...agUiRun(events))]) });
    await chat.sendMessage("Hi");
    const states = chat.events.flatMap((it) => (it.type === "state.changed" ? [it.state] : []));
    expect(states.map(({ list }) => list.join(""))).toEqual(["abc", "bca", "bca"]);
    expect(states[2].rest).toBe(states[0].rest);
    const list = ["b", "c", "a"];
    expect(chat.getState().appState).toEqual({ list, rest: { a: 1 }, copy: list });
  });
});

describe("selectools", () => {
  const protocol = "selectools";
  const synthesis = { type: "event", event: "structured_synthesis_start" };
  const reuse = { type: "event", event: "structured_reuse" };
  const object = { state: "complete", value: { a: "}" } };
  const json = '{"a": "}"}';

  test.for([
    ["a masked answer", ["Mail a@b.example."], "Mail [EMAIL].", ["Mail [EMAIL]."]],
    ["a shortened answer", ["One. Secret."], "One.", ["One."]],
    ["a masked object", ['{"a": "a@b.example"}', reuse], json, [object]],
    [
      "prose before giving up",
      ["Looking."],
      "Maximum iterations (6) reached.",
      ["Looking.", "Maximum iterations (6) reached."],
    ],
    ["prose before an object", ["Here it is", json], json, ["Here it is", object]],
    ["an attempt before an object", ['{"b": 1}', json], json, [object]],
    ["an object in a fence", [synthesis], `Use {x}:\n\`\`\`json\n${json}\n\`\`\`\n{y}`, [object]],
    ["an object before other braces", [synthesis], `It is ${json}, not {b}.`, [object]],
  ])("shows %s", async ([, streamed, output, shown]) => {
    const records = streamed.map((it) => (it.type ? it : { type: "chunk", content: it }));
    const chat = chatOn({ protocol, ...backend([sse(...records, { type: "result", output })]) });
    await chat.sendMessage("Hi");
    expect(partsOf(chat).map((part) => part.text ?? part.data)).toEqual(shown);
  });

  test("a 404 that is not about the session is an error, and is not sent again", async () => {
    const first = sse({ type: "result", output: "A", session_id: "abc123" });
    const unknown = Response.json({ error: { message: "Unknown agent" } }, { status: 404 });
    const chat = chatOn({ protocol, ...backend([first, unknown]) });
    await chat.sendMessage("One");
    await chat.sendMessage("Two");
    expect(chat.getState()).toMatchObject({ error: { code: "not_found" }, notices: [] });
    expect(transcriptOf(chat).at(-1)).toBe("user: Two");
  });

  test.for([
    new Response(null, { status: 302, headers: { location: "/login" } }),
    new Response('<html><input type="password" name="token"></html>'),
  ])("a sign-in page is unauthorized", async (response) => {
    const agent = connect({ protocol, url, ...backend([response]) });
    await expect(agent.send("Hi")).rejects.toMatchObject({ code: "unauthorized" });
  });
});
