import { ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { createChat } from "millrace";
import { turn } from "millrace/testing";
import { liveMcpTools, mcpTools } from "millrace/tools";
import { afterEach, describe, expect, test, vi } from "vitest";
import { callsOf, collect, deferred, never, ofType, setUp } from "../support/agent.js";
import { connected, connectedRaw, connectedWithSessions, text } from "../support/mcp.js";

const free = { needsApproval: false };
const unknown = {
  errorText: expect.stringContaining("outcome is unknown"),
  toolMetadata: { millrace: { interrupted: true } },
};
const calling = (tools) => setUp([turn.toolCall("work"), turn.text("Done")], { tools });

afterEach(() => vi.useRealTimers());

describe.each([1, 2])("SDK %i", (version) => {
  /** A run whose tool has started, and ends when the test says. Time is the test's to advance. */
  async function working(options?) {
    const [started, finish, cancelled] = [deferred(), deferred(), deferred()];
    const { client, server } = await connected(version, {
      work({ signal, progress }) {
        signal.addEventListener("abort", cancelled.resolve);
        started.resolve(progress);
        return finish.promise;
      },
    });
    const { agent } = calling(await mcpTools(client, { ...free, ...options }));
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    const updates = [];
    const run = agent.stream("Go", {
      onEvent: (event) => event.type === "tool.update" && updates.push(event.output),
    });
    const progress = await started.promise;
    const call = async () => callsOf(await run.result)[0];
    return {
      run,
      call,
      progress,
      updates,
      server,
      finish: finish.resolve,
      cancelled: cancelled.promise,
    };
  }

  test("progress is reported, and a stop cancels the call", async () => {
    const { run, progress, updates, cancelled } = await working();
    await progress();
    await vi.advanceTimersByTimeAsync(0);
    expect(updates).toMatchObject([{ progress: 1 }]);
    run.abort();
    await cancelled;
  });

  test("a silent call lasts as long as timeoutMs allows", async () => {
    const { call, finish } = await working({ timeoutMs: 3_600_000 });
    await vi.advanceTimersByTimeAsync(3_599_000);
    finish(text("At last"));
    expect((await call()).output).toEqual(text("At last"));
  });

  test.each([
    [5000, 5000],
    [undefined, 60_000],
  ])(
    "with a timeoutMs of %s it is cancelled at %i ms, with an unknown outcome",
    async (timeoutMs, ms) => {
      const { call, cancelled } = await working({ timeoutMs });
      await vi.advanceTimersByTimeAsync(ms);
      await cancelled;
      expect(await call()).toMatchObject(unknown);
    },
  );

  test("with no timeoutMs, progress keeps a call alive", async () => {
    const { call, progress, finish } = await working();
    await vi.advanceTimersByTimeAsync(50_000);
    await progress();
    await vi.advanceTimersByTimeAsync(50_000);
    finish(text("At last"));
    expect((await call()).output).toEqual(text("At last"));
  });

  test("a connection that closes leaves the outcome unknown", async () => {
    const { call, server } = await working();
    await server.close();
    expect(await call()).toMatchObject(unknown);
  });

  test("the model is not offered a tool that is only for a view", async () => {
    const { client, add } = await connected(version, { plain: never });
    for (const visibility of [["app"], ["model"], ["model", "app"], []]) {
      add(["for", ...visibility].join("-"), never, { _meta: { ui: { visibility } } });
    }
    expect(Object.keys(await mcpTools(client))).toEqual(["plain", "for-model", "for-model-app"]);
  });

  test("live tools follow a list that changes in a run, and the app's handler still hears of it", async () => {
    const { client, add } = await connected(version, {
      work: () => (add("extra", never), text("Added")),
    });
    const heard = deferred();
    const method =
      version === 1 ? ToolListChangedNotificationSchema : "notifications/tools/list_changed";
    client.setNotificationHandler(method, heard.resolve);
    const { agent, requests } = calling(liveMcpTools(client, free));
    await agent.send("Go");
    await heard.promise;
    const offered = requests.map(({ body }) => body.tools.map((tool) => tool.function.name));
    expect(offered).toEqual([["work"], ["work", "extra"]]);
  });

  test("a link keeps its name and description, and a text resource is text", async () => {
    const blob = Buffer.from("Größe,€\n").toString("base64");
    const content = [
      {
        type: "resource_link",
        uri: "file:///q3.pdf",
        name: "q3.pdf",
        description: "The third quarter",
      },
      { type: "resource", resource: { uri: "file:///a.csv", mimeType: "text/csv", blob } },
      { type: "resource", resource: { uri: "file:///b.txt", text: "Plain" } },
    ];
    const { client } = await connected(version, { work: () => ({ content }) });
    const { agent, requests } = calling(await mcpTools(client, free));
    await agent.send("Go");
    expect(requests[1].body.messages.at(-1).content).toBe(
      "q3.pdf (file:///q3.pdf): The third quarter\n" +
        "Resource file:///a.csv:\nGröße,€\n\nResource file:///b.txt:\nPlain",
    );
  });

  test.each([-32000, -32001])("the model reads a server's own error of code %i", async (code) => {
    const client = await connectedRaw(version, () => ({ error: { code, message: "Sold out" } }));
    const [call] = callsOf(await calling(await mcpTools(client, free)).agent.send("Go"));
    expect(call.errorText).toContain("Sold out");
    expect(call.toolMetadata?.millrace?.interrupted).toBeUndefined();
  });

  test.each([
    ["accept", 2, { state: "output-available" }],
    ["decline", 1, { errorText: expect.stringContaining("declined") }],
  ])("a call that needs a sign-in asks with the link: %s", async (action, count, outcome) => {
    const url = "https://shop.example/sign-in";
    const data = { elicitations: [{ mode: "url", elicitationId: "e", url, message: "Sign in" }] };
    const calls = [];
    const client = await connectedRaw(version, (params) =>
      calls.push(params) === 1
        ? { error: { code: -32042, message: "Not signed in", data } }
        : { result: text("Ordered") },
    );
    const chat = createChat({ agent: calling(await mcpTools(client, free)).agent });
    await chat.sendMessage("Go");
    const [{ toolCallId, input }] = chat.getState().pending;
    expect(input).toMatchObject({ question: "Sign in", elicitation: { url } });
    await chat.addToolOutput({ toolCallId, output: { action } });
    expect(callsOf(chat.getState())).toMatchObject([outcome]);
    expect(calls).toHaveLength(count);
    expect(calls.at(-1).inputResponses).toBeUndefined();
  });

  async function callAndListen(tools) {
    const { events, result } = await collect(calling(tools).agent.stream("Go"));
    return { call: callsOf(result)[0], told: ofType(events, "notice").map((it) => it.text) };
  }

  test.each([404, 400])("calls that get %i for their session share a new one", async (status) => {
    const { client, site } = await connectedWithSessions(version, status);
    const tools = await mcpTools(client, free);
    site.sessions.clear();
    for (const { call, told } of await Promise.all([tools, tools].map(callAndListen))) {
      expect(call.output).toEqual(text("Worked"));
      expect(told).toEqual([expect.stringContaining("a new one was started")]);
    }
    expect([site.runs, site.sessions.size]).toEqual([2, 1]);
    site.sessions.clear();
    expect(await mcpTools(client)).toHaveProperty("work");
  });

  test("the app is told if no new session starts, and the next call tries again", async () => {
    const { client, site } = await connectedWithSessions(version, 404);
    const tools = await mcpTools(client, free);
    site.sessions.clear();
    site.isFull = true;
    const { call, told } = await callAndListen(tools);
    expect(told).toEqual([expect.stringContaining("could not be started")]);
    expect(call.errorText).toBe(told[0]);
    site.isFull = false;
    expect((await callAndListen(tools)).call.output).toEqual(text("Worked"));
  });

  test("a call whose answer a gateway lost is not made again", async () => {
    const { client, site } = await connectedWithSessions(version, 404);
    const tools = await mcpTools(client, free);
    site.losesAnswers = true;
    expect((await callAndListen(tools)).call).toMatchObject(unknown);
    expect(site.runs).toBe(1);
  });
});

test("a live name never passes to another tool, and a failed listing keeps the last", async () => {
  const lists = [["a.b", "a/b"], ["a/b"]];
  const listTools = async () => ({
    tools: lists.shift().map((name) => ({ name, inputSchema: {} })),
  });
  const tools = liveMcpTools({ listTools, callTool: never });
  expect(Object.keys(await tools())).toEqual(["a_b", "a_b_2"]);
  expect(Object.keys(await tools())).toEqual(["a_b_2"]);
  expect(Object.keys(await tools())).toEqual(["a_b_2"]);
  await expect(mcpTools({ listTools, callTool: never })).rejects.toThrow();
});

test("an empty cursor leads to the next page", async () => {
  const page = (name, nextCursor?) => ({ tools: [{ name, inputSchema: {} }], nextCursor });
  const listTools = async (params) => (params?.cursor === "" ? page("b") : page("a", ""));
  expect(Object.keys(await mcpTools({ listTools, callTool: never }))).toEqual(["a", "b"]);
});

const blobOf = (mimeType, bytes) => ({
  content: [
    { type: "resource", resource: { uri: "a:b", mimeType, blob: bytes.toString("base64") } },
  ],
});

test.each([
  [{ ...text(" "), structuredContent: { n: 1 } }, '{"n":1}'],
  [{ ...text("One"), structuredContent: { n: 1 } }, "One"],
  [{ ...blobOf("text/csv", Buffer.of()), structuredContent: [] }, "Resource a:b is empty.\n[]"],
  [blobOf("text/csv", Buffer.from("\ufeffcafé", "utf16le")), "Resource a:b:\ncafé"],
  [blobOf("text/csv; charset=latin1", Buffer.from("café", "latin1")), "Resource a:b:\ncafé"],
  [blobOf("text/csv", Buffer.from("café", "latin1")), /^Resource a:b is not shown/],
  [blobOf("text/csv", Buffer.from("cafe", "utf16le")), /^Resource a:b is not shown/],
  [blobOf("image/png", Buffer.of()), "Resource a:b is empty."],
  [{ content: [{ type: "image", mimeType: "image/png", data: "" }] }, /an empty image/],
])("what the model reads of a result, case %#", async (result, read) => {
  const listTools = async () => ({ tools: [{ name: "work", inputSchema: {} }] });
  const { work } = await mcpTools({ listTools, callTool: never });
  const expected = typeof read === "string" ? read : expect.stringMatching(read);
  expect(work.toModelOutput(result)).toEqual({ text: expected, files: [] });
});
