import { ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { turn } from "millrace/testing";
import { liveMcpTools, mcpTools } from "millrace/tools";
import { afterEach, describe, expect, test, vi } from "vitest";
import { callsOf, deferred, never, setUp } from "../support/agent.js";
import { connected, text } from "../support/mcp.js";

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
      "q3.pdf (file:///q3.pdf): The third quarter\nGröße,€\n\nPlain",
    );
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
