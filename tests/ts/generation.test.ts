// useObject and useCompletion, through React. The browser tests run them in all three frameworks.

import { useCompletion, useObject } from "millrace/react";
import { connect } from "millrace/remote";
import { createHandler } from "millrace/server";
import { turn } from "millrace/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { DIALECTS, failure, setUp, simpleTool } from "../support/agent.js";
import { fetchOf } from "../support/handler.js";
import { renderHook } from "../support/hooks.js";

const schema = z.object({
  stops: z.array(z.object({ city: z.string() })),
  days: z.number().default(1),
});
const trip = { stops: [{ city: "Oslo" }, { city: "São Paulo 😀" }] };
const records = (...chunks) =>
  chunks.map((it) => `data: ${typeof it === "string" ? it : JSON.stringify(it)}\r\n\r\n`).join("");
const delta = (text) => ({ type: "text-delta", id: "0", delta: text });

/** A route whose replies the test writes. */
function route() {
  const posts = [];
  const fetch = async (url, init) =>
    new Response(new ReadableStream({ start: (stream) => posts.push({ url, ...init, stream }) }));
  async function write(index, text, isLast = false) {
    await expect.poll(() => posts[index]).toBeDefined();
    for (const byte of new TextEncoder().encode(text))
      posts[index].stream.enqueue(Uint8Array.of(byte));
    if (isLast) posts[index].stream.close();
  }
  return { fetch, posts, write };
}

function mount(useHook, options) {
  const [onFinish, onError] = [vi.fn(), vi.fn()];
  const hook = renderHook((props) => useHook({ onFinish, onError, ...options, ...props }));
  const shows = (fields) =>
    expect.poll(() => hook.current, { timeout: 30_000 }).toMatchObject(fields);
  return Object.assign(hook, { onFinish, onError, shows });
}

const answering = (body, init?) => async () => new Response(body, init);
const behindHandler = (agent) => {
  const handler = createHandler(agent, { secret: "s".repeat(32), authorize: () => "user" });
  const fetch = fetchOf(handler);
  return connect({ protocol: "millrace", url: "http://app.test/chat", fetch });
};

describe("useObject", () => {
  test("posts the input with the latest settings, and shows the object as it grows", async () => {
    const { fetch, posts, write } = route();
    const initialValue = { stops: [] };
    const hook = mount(useObject, {
      api: "/trip",
      schema,
      fetch,
      initialValue,
      credentials: "include",
    });
    expect(hook.current.object).toBe(initialValue);
    hook.render({ headers: async () => ({ team: "new" }) });

    const done = hook.current.submit({ month: 5 });
    await hook.shows({ object: undefined, isLoading: true });
    await write(0, '{"stops":[{"city":"Oslo"},{"city":"Sã');
    await hook.shows({ object: { stops: [{ city: "Oslo" }, { city: "Sã" }] } });
    const [oslo] = hook.current.object.stops;
    await write(0, 'o Paulo 😀"}]}', true);
    await done;

    await hook.shows({ object: trip, isLoading: false, error: undefined });
    expect(hook.current.object.stops[0]).toBe(oslo);
    expect(hook.onFinish.mock.calls).toEqual([
      [{ object: { ...trip, days: 1 }, error: undefined }],
    ]);
    const headers = { "content-type": "application/json", team: "new" };
    expect(posts).toMatchObject([
      { url: "/trip", body: '{"month":5}', headers, credentials: "include" },
    ]);
  });

  test("stop keeps what came, a new submit ends the last, and clear drops it all", async () => {
    const { fetch, posts, write } = route();
    const hook = mount(useObject, { api: "/trip", schema, fetch, initialValue: { days: 9 } });
    void hook.current.submit("one");
    await write(0, '{"days":1');
    await hook.shows({ object: { days: 1 } });
    const second = hook.current.submit("two");
    await write(1, '{"days":2');
    await hook.shows({ object: { days: 2 }, isLoading: true });
    hook.current.stop();
    await second;
    await hook.shows({ object: { days: 2 }, isLoading: false, error: undefined });
    expect(posts.map(({ signal }) => signal.aborted)).toEqual([true, true]);
    expect([hook.onFinish.mock.calls, hook.onError.mock.calls]).toEqual([[], []]);
    hook.current.clear();
    await hook.shows({ object: undefined });
  });

  test.for([
    ['{"stops":3}', schema, "invalid_output"],
    ['{"stops":3}', { properties: { stops: { type: "array" } } }, "invalid_output"],
    ['{"stops":[{"city":"Os', schema, "truncated"],
    ["", schema, "truncated"],
    ["<!doctype html>", schema, "invalid_output"],
  ])("the reply %j is no success", async ([body, given, code]) => {
    const hook = mount(useObject, { api: "/trip", schema: given, fetch: answering(body) });
    await hook.current.submit("Go");
    await hook.shows({ isLoading: false, error: { code } });
    expect(hook.onFinish.mock.calls).toEqual([[{ object: undefined, error: hook.current.error }]]);
  });

  test("a refusal has the route's words, less the credentials, after one fresh token", async () => {
    const token = vi.fn(({ refresh }) => (refresh ? "second-token" : "first-token"));
    const fetch = async (_, { headers }) =>
      new Response(`No ${headers.authorization}`, { status: 401 });
    const hook = mount(useObject, { api: "/trip", schema, fetch, token });
    await hook.current.submit("Go");
    const error = { code: "unauthorized", status: 401, message: "No Bearer [redacted]" };
    await hook.shows({ isLoading: false, error });
    expect(token).toHaveBeenCalledTimes(2);
    expect([hook.onFinish.mock.calls, hook.onError.mock.calls]).toEqual([
      [],
      [[hook.current.error]],
    ]);
  });

  test.each([400, 401, 402, 403, 404, 408, 409, 413, 422, 429, 500, 503])(
    "status %i has the code that it has in a chat",
    async (status) => {
      const fetch = async () => new Response("No", { status });
      const agent = connect({ protocol: "ai-sdk", url: "/trip", fetch });
      const { code, retryable } = await failure(agent.send("Go"));
      const hook = mount(useObject, { api: "/trip", schema, fetch });
      await hook.current.submit("Go");
      await hook.shows({ error: { code, retryable, status } });
    },
  );

  test("hooks with one id share their state, and another id has its own", async () => {
    const options = { api: "/trip", schema, id: "shared", fetch: answering(JSON.stringify(trip)) };
    const [one, other] = [mount(useObject, options), mount(useObject, options)];
    await one.current.submit("Go");
    await other.shows({ object: trip });
    other.render({ id: "own" });
    expect(other.current.object).toBeUndefined();
  });

  test.for(DIALECTS)(
    "a local %s agent is given the schema, and retries a miss",
    async (dialect) => {
      const turns = [turn.text('{"stops":3}'), turn.text(JSON.stringify(trip))];
      const { agent, requests } = setUp(turns, { dialect });
      const hook = mount(useObject, { agent, schema });
      await hook.current.submit({ month: "May" });
      await hook.shows({ object: trip, isLoading: false, error: undefined });
      expect(hook.onFinish.mock.calls).toEqual([
        [{ object: { ...trip, days: 1 }, error: undefined }],
      ]);
      expect(JSON.stringify(requests[0].body)).toMatch(/(?=.*stops)(?=.*month.*May)/);
    },
  );

  test("an agent's object shows before it is whole", async () => {
    const { agent } = setUp([turn.hold('{"stops":[{"city":"Oslo"},{"city":"Li')]);
    const hook = mount(useObject, { agent, schema });
    void hook.current.submit("Go");
    await hook.shows({ object: { stops: [{ city: "Oslo" }, { city: "Li" }] }, isLoading: true });
    hook.current.stop();
  });

  test.for([
    ["writes JSON", [turn.text(JSON.stringify(trip))], undefined],
    ["speaks first", [turn.text("Two stops."), turn.text(JSON.stringify(trip))], { schema }],
  ])("a backend that %s gives the object", async ([, turns, output]) => {
    const hook = mount(useObject, { agent: behindHandler(setUp(turns, { output }).agent), schema });
    await hook.current.submit("Go");
    await hook.shows({ object: trip, error: undefined });
    expect(hook.onFinish.mock.calls[0][0].object).toEqual({ ...trip, days: 1 });
  });

  test.for([{ schema }, { api: "/trip" }, { agent: {}, schema }])(
    "bad options are named",
    async (options) => {
      const hook = mount(useObject, options);
      await hook.current.submit("Go");
      await hook.shows({
        error: { code: "invalid_options", message: expect.stringMatching(/^`\w+` must/) },
      });
    },
  );
});

describe("useCompletion", () => {
  test("submits its input to the default route, and reads a UI message stream", async () => {
    const { fetch, posts, write } = route();
    const hook = mount(useCompletion, { fetch, body: { tone: "dry" }, initialCompletion: "…" });
    expect(hook.current.completion).toBe("…");
    hook.current.handleInputChange({ target: { value: "A poem" } });
    await hook.shows({ input: "A poem" });
    hook.current.handleSubmit();
    await write(
      0,
      ": ping\n\n" + records({ type: "reasoning-delta", delta: "Hm" }, delta("Rosés")),
    );
    await hook.shows({ completion: "Rosés", input: "", isLoading: true });
    await write(0, records(delta(" are"), { type: "finish" }, "[DONE]"), true);
    await hook.shows({ completion: "Rosés are", isLoading: false });
    expect(hook.onFinish.mock.calls).toEqual([["A poem", "Rosés are"]]);
    expect(posts).toMatchObject([
      { url: "/api/completion", body: '{"prompt":"A poem","tone":"dry"}' },
    ]);
  });

  test("the latest request is shown, an earlier one still resolves, and a stopped one gives null", async () => {
    const { fetch, posts, write } = route();
    const hook = mount(useCompletion, {
      fetch,
      streamProtocol: "text",
      headers: { a: "1", b: "1" },
    });
    const first = hook.current.complete("One", { headers: { b: "2" }, body: { n: 1 } });
    const second = hook.current.complete("Two");
    await write(1, "new");
    await write(0, "old", true);
    expect(await first).toBe("old");
    await hook.shows({ completion: "new", isLoading: true });
    hook.current.stop();
    expect(await second).toBeNull();
    await hook.shows({ completion: "new", isLoading: false });
    expect(posts[0]).toMatchObject({ headers: { a: "1", b: "2" }, body: '{"prompt":"One","n":1}' });
    hook.current.setCompletion("mine");
    await hook.shows({ completion: "mine" });
  });

  test.for([
    [records(delta("Half"), { type: "error", errorText: "Overloaded" }), "provider_error", "Half"],
    [records(delta("Half")), "truncated", "Half"],
    [records(delta("Half"), "{oops"), "invalid_response", "Half"],
    ["Plain text", "invalid_response", ""],
  ])("%j fails, and keeps its text", async ([body, code, completion]) => {
    const hook = mount(useCompletion, { fetch: answering(body) });
    expect(await hook.current.complete("Go")).toBeUndefined();
    await hook.shows({ completion, isLoading: false, error: { code } });
    expect([hook.onFinish.mock.calls.length, hook.onError.mock.calls.length]).toEqual([0, 1]);
  });

  test.for(["local", "remote"])("a %s agent runs its tools, and keeps no history", async (kind) => {
    const turns = [
      turn.toolCall("look", {}, { text: "So: " }),
      turn.text("rain"),
      turn.text("Bye"),
    ];
    const { agent, requests } = setUp(turns, { tools: { look: simpleTool(() => 1) } });
    const hook = mount(useCompletion, { agent: kind === "local" ? agent : behindHandler(agent) });
    expect(await hook.current.complete("Weather?")).toBe("So: rain");
    expect(await hook.current.complete("Thanks")).toBe("Bye");
    expect(requests[2].body.messages).toHaveLength(1);
  });

  test.for([
    ["a block", { output: [{ name: "no", check: () => false }] }, "", "forbidden"],
    [
      "a rewrite",
      { output: [{ name: "mask", check: () => ({ rewrite: "***" }) }] },
      "***",
      undefined,
    ],
  ])("text does not outlast %s", async ([, guardrails, completion, code]) => {
    const hook = mount(useCompletion, {
      agent: setUp([turn.text("Secret")], { guardrails }).agent,
    });
    await hook.current.complete("Go");
    await hook.shows({ completion, isLoading: false, error: code && { code } });
  });

  test("a pause is an error, since nothing here can answer it", async () => {
    const { agent } = setUp([turn.toolCall("ask")], { tools: { ask: simpleTool(undefined) } });
    const hook = mount(useCompletion, { agent });
    await hook.current.complete("Go");
    await hook.shows({ error: { code: "unsupported", message: expect.stringContaining('"ask"') } });
  });
});
