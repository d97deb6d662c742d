import { createChat } from "millrace";
import { createHandler } from "millrace/server";
import { turn } from "millrace/testing";
import { describe, expect, test, vi } from "vitest";
import {
  agentOn,
  collect,
  delta,
  DIALECTS,
  never,
  ofType,
  partsOf,
  setUp,
  simpleTool,
  streaming,
  weather,
} from "../support/agent.js";
import { clientOf } from "../support/surfaces.js";

const places = {
  locally: (agent) => agent,
  "through a handler": (agent) =>
    clientOf(
      createHandler(agent, {
        secret: "a secret that is long enough to sign with",
        authorize: () => "user",
      }),
    ),
};

describe.each(Object.entries(places))("%s", (_, place) => {
  test("hooks and tools add sources, metadata and data parts", async () => {
    const search = simpleTool((_, { emit, addSource, setMetadata }) => {
      emit("progress", 1, { id: "a" });
      emit("progress", 1, { id: "b" });
      emit("other", 1, { id: "a" });
      emit("progress", 2, { id: "a" });
      emit("toast", "Saved", { transient: true });
      addSource({ url: "https://help.test/refunds", title: "Refunds" });
      addSource({ title: "Terms", filename: "terms.pdf", mediaType: "application/pdf" });
      setMetadata({ ticket: 2 });
    });
    const beforeStep = ({ step, setMetadata }) => step === 1 && setMetadata({ ticket: 1, by: "x" });
    const { agent } = setUp([turn.toolCall("search"), turn.text("Done")], {
      tools: { search },
      hooks: { beforeStep },
    });
    const onData = vi.fn();
    const chat = createChat({ agent: place(agent), onData });
    await chat.sendMessage("Go");
    expect(partsOf(chat.getState()).slice(1)).toMatchObject([
      { type: "data-progress", id: "a", data: 2 },
      { type: "data-progress", id: "b", data: 1 },
      { type: "data-other", id: "a", data: 1 },
      { type: "source-url", url: "https://help.test/refunds", title: "Refunds" },
      { type: "source-document", title: "Terms", mediaType: "application/pdf" },
      { text: "Done" },
    ]);
    expect(chat.getState().messages[1].metadata).toMatchObject({ ticket: 2, by: "x" });
    expect(onData).toHaveBeenLastCalledWith({ type: "data-toast", data: "Saved", transient: true });
  });

  test("a hook knows a resumed run, and replaces a part from before the pause", async () => {
    const { agent } = setUp([turn.toolCall("pay", {}, { id: "p" }), turn.text("Done")], {
      tools: { pay: simpleTool(() => "paid", { needsApproval: true }) },
      hooks: { beforeStep: ({ emit, resumed }) => emit("run", { resumed }, { id: "r" }) },
    });
    const dataOf = (result) => partsOf(result).filter(({ type }) => type === "data-run");
    const paused = await place(agent).stream("Go").result;
    expect(dataOf(paused)).toMatchObject([{ data: { resumed: false } }]);
    const replies = [{ toolCallId: "p", approved: true }];
    const done = await place(agent).resume(paused.messages, { replies }).result;
    expect(dataOf(done)).toMatchObject([{ data: { resumed: true } }]);
  });
});

test.each([
  ["source", ({ addSource }) => addSource({ url: 1 })],
  ["source.span", ({ addSource }) => addSource({ url: "/a", span: { start: 2, end: 1 } })],
  ["source.span", ({ addSource }) => addSource({ url: "/a", span: { start: -1, end: 1.5 } })],
  ["metadata", ({ setMetadata }) => setMetadata({ millrace: {} })],
  ["id", ({ emit }) => emit("a", 1, { id: 1 })],
])("a bad %s is refused by name", async (name, beforeStep) => {
  const { error } = await collect(setUp([], { hooks: { beforeStep } }).agent.stream("Go"));
  expect(error.message).toContain(`\`${name}\` must be`);
});

test("afterStep is told the model that answered", async () => {
  const afterStep = vi.fn();
  const options = { fallbackModels: ["spare"], hooks: { afterStep } };
  await setUp([turn.error(500), turn.text("Hi")], options).agent.send("Go");
  expect(afterStep.mock.calls.map(([{ model }]) => model)).toEqual(["spare"]);
});

describe("usage", () => {
  const prompt = "word ".repeat(800);

  test.each(DIALECTS)("of a stopped step is estimated, on %s", async (dialect) => {
    const text = "x".repeat(400);
    const { agent } = setUp([turn.toolCall("weather", { city: "Oslo" }), turn.hold(text)], {
      dialect,
      tools: { weather },
    });
    const chat = createChat({ agent });
    const steps = [];
    let shown = "";
    chat.listen((event) => {
      if (event.type === "step.done") steps.push(event.usage);
      if (event.type === "text.delta" && (shown += event.text) === text) void chat.stop();
    });
    await chat.sendMessage(prompt);
    expect(steps[0]).not.toHaveProperty("estimated");
    expect(steps[1]).toMatchObject({ outputTokens: 100, estimated: true });
    expect(steps[1].inputTokens).toBeGreaterThan(0);
    expect(chat.getState().usage).toMatchObject({ outputTokens: 105, estimated: true });
  });

  test("of a cut step counts the text of its request, and a file as one image", async () => {
    const fetch = streaming(() => [delta({ content: "12345678" }), new Error("reset")]);
    const files = [{ mediaType: "image/png", url: `data:image/png;base64,${"A".repeat(1e6)}` }];
    const { result } = await collect(agentOn(fetch).stream({ text: prompt, files }));
    expect(result.usage).toMatchObject({ outputTokens: 2, estimated: true });
    expect(Math.round(result.usage.inputTokens / 500)).toBe(4);
  });

  test("of a step stopped before its first byte counts the request", async () => {
    const run = agentOn(() => (queueMicrotask(run.abort), never)).stream(prompt);
    const { usage } = await run.result;
    expect(usage).toMatchObject({ outputTokens: 0, estimated: true });
    expect(usage.inputTokens).toBeGreaterThan(1_000);
  });

  test.each([
    ["was refused", setUp([turn.error(500)]).agent],
    ["reached no server", agentOn(() => Promise.reject(new TypeError("Failed to fetch")))],
  ])("of a request that %s is empty", async (_, agent) => {
    const { events, result } = await collect(agent.stream(prompt));
    expect([ofType(events, "step.done")[0].usage, result.usage]).toEqual([{}, {}]);
  });
});
