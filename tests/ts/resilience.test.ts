import { createChat } from "millrace";
import { mockModel, turn } from "millrace/testing";
import { afterEach, describe, expect, test, vi } from "vitest";
import {
  agentOn,
  collect,
  deferred,
  delta,
  failure,
  finish,
  joined,
  never,
  ofType,
  partsOf,
  record,
  sent,
  setUp,
  simpleTool,
  streaming,
  typesOf,
} from "../support/agent.js";

const atOnce = { retry: { initialDelayMs: 0 } };

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllGlobals();
});

/** Starts a run, and stops it in its first back-off. */
async function firstRetry(turns, options) {
  const run = setUp(turns, { retry: {}, ...options }).agent.stream("Hi");
  for await (const event of run) if (event.type === "provider.retry") return event;
}

describe("retries", () => {
  test.each([408, 409, 429, 500, 503, 529])("follow a %i", async (status) => {
    const { agent } = setUp([turn.error(status), turn.text("Hello")], atOnce);
    const { events, result } = await collect(agent.stream("Hi"));
    expect(ofType(events, "provider.retry")).toMatchObject([{ attempt: 1, error: { status } }]);
    expect(result).toMatchObject({ text: "Hello", steps: [{}], usage: { inputTokens: 10 } });
  });

  test("follow a connection or read failure, whatever it says", async () => {
    const model = mockModel([turn.text("Hello")], { strict: true });
    const attempts = [
      () => Promise.reject(new DOMException("Load failed", "AbortError")),
      streaming(() => [new RangeError("invalid api key")]),
      model,
    ];
    const result = await agentOn((...values) => attempts.shift()(...values), atOnce).send("Hi");
    expect(result.text).toBe("Hello");
  });

  test.each([
    [400, "Unknown field", "bad_request"],
    [422, "Unknown field", "bad_request"],
    [429, "insufficient_quota", "quota_exceeded"],
    [400, "prompt is too long: 300000 tokens", "context_overflow"],
    [500, "This model's maximum context length is 8192", "context_overflow"],
  ])("never follow a %i saying %j", async (status, message, code) => {
    const { agent, requests } = setUp([turn.error(status, { message })], atOnce);
    expect(await failure(agent.send("Hi"))).toMatchObject({ code, retryable: false });
    expect(requests).toHaveLength(1);
  });

  test("back off with jitter, up to the cap", async () => {
    const retry = { maxRetries: 5, initialDelayMs: 4, maxDelayMs: 16 };
    const { events } = await collect(setUp(() => turn.error(500), { retry }).agent.stream("Hi"));
    const delays = ofType(events, "provider.retry").map((event) => event.delayMs);
    [4, 8, 16, 16, 16].forEach((full, index) => {
      expect(delays[index]).toBeLessThanOrEqual(full);
      expect(delays[index]).toBeGreaterThanOrEqual(full * 0.75);
    });
    const firsts = await Promise.all(
      Array.from({ length: 12 }, () => firstRetry([turn.error(500)])),
    );
    expect(new Set(firsts.map((event) => event.delayMs)).size).toBeGreaterThan(1);
  });

  test.each([
    [{ "retry-after": "30" }, 30_000],
    [{ "retry-after": "30", "retry-after-ms": "1500" }, 1_500],
    [{ "retry-after": "Thu, 01 Jan 2026 00:00:20 GMT" }, 20_000],
  ])("honour %j, and a stop ends the wait at once", async (headers, delayMs) => {
    vi.useFakeTimers({ now: Date.UTC(2026, 0, 1), toFake: ["Date", "setTimeout", "clearTimeout"] });
    expect(await firstRetry([turn.error(429, { headers })])).toMatchObject({ delayMs });
    expect(vi.getTimerCount()).toBe(0);
  });

  test("are given up when the server asks for an hour", async () => {
    const turns = [turn.error(429, { headers: { "retry-after": "3600" } })];
    expect((await failure(setUp(turns, atOnce).agent.send("Hi"))).code).toBe("rate_limited");
  });
});

describe("a stream cut after deltas", () => {
  const cut = turn.text("Half an ans", { cut: true });

  test("is not retried for stream(), whose output would double", async () => {
    const { agent, requests } = setUp([cut], atOnce);
    expect((await collect(agent.stream("Hi"))).error.code).toBe("truncated");
    expect(requests).toHaveLength(1);
  });

  test("is taken back in a chat, and no tool runs twice", async () => {
    const execute = vi.fn();
    const turns = [
      turn.toolCall("t", {}, { id: "call_1", text: "Let me", cut: true }),
      turn.toolCall("t", {}, { id: "call_1" }),
      cut,
      turn.text("An answer"),
    ];
    const { agent, requests } = setUp(turns, { ...atOnce, tools: { t: simpleTool(execute) } });
    const events = [];
    const chat = createChat({ agent, onEvent: (event) => events.push(event) });
    await chat.sendMessage("Hi");
    expect(partsOf(chat.getState())).toMatchObject([
      { toolCallId: "call_1" },
      { text: "An answer" },
    ]);
    const reset = events.findLastIndex((event) => event.type === "step.reset");
    expect(joined(events.slice(reset))).toBe("An answer");
    expect(events[reset].partIds).toEqual([
      ofType(events.slice(0, reset), "text.delta").at(-1).partId,
    ]);
    expect(sent(requests[3])).toBe(sent(requests[2]));
    expect(execute).toHaveBeenCalledOnce();
  });

  test("keeps its text if the retries bring none", async () => {
    const chat = createChat({
      agent: setUp([cut, turn.error(500), turn.error(500)], atOnce).agent,
    });
    await chat.sendMessage("Hi");
    expect(chat.getState().error.code).toBe("server_error");
    expect(partsOf(chat.getState())).toMatchObject([{ text: "Half an ans", state: "done" }]);
  });
});

test("fallbacks follow the retries, and another origin gets none of the credentials", async () => {
  const fail = turn.error(503);
  const fetch = vi.fn(
    mockModel([fail, fail, fail, fail, turn.toolCall("t"), turn.text("Hello")], { strict: true }),
  );
  const agent = agentOn(fetch, {
    retry: { maxRetries: 1, initialDelayMs: 0 },
    token: "first-token",
    headers: { "x-api-key": "first-key" },
    credentials: "include",
    tools: { t: simpleTool(() => 1) },
    fallbackModels: [
      "claude-x",
      { model: "g", dialect: "gemini", baseURL: "http://other.test/v1" },
    ],
  });
  const { events, result } = await collect(agent.stream("Hi"));
  expect(result.text).toBe("Hello");
  expect(ofType(events, "provider.fallback")).toMatchObject([
    { from: "test", to: "claude-x" },
    { from: "claude-x", to: "g" },
  ]);
  const seen = fetch.mock.calls.map(([url, init]) => [
    new URL(url).pathname.split(/[/:]/).at(-1),
    JSON.stringify(init).match(/first-token|first-key|"include"/g)?.length ?? 0,
  ]);
  expect(seen.join(" ")).toBe(
    "completions,3 completions,3 messages,3 messages,3 streamGenerateContent,0 streamGenerateContent,0",
  );
});

describe("timeouts", () => {
  async function stalled(reads) {
    vi.useFakeTimers({ toFake: ["Date", "setTimeout", "clearTimeout"] });
    const reached = deferred();
    const fetch = streaming(function* () {
      yield* reads;
      reached.resolve();
      yield never;
    });
    const ended = vi.fn();
    const run = agentOn(fetch).stream("Hi", { onEvent: (e) => e.type === "run.done" && ended() });
    await reached.promise;
    await new Promise(setImmediate);
    return { run, ended, seen: fetch.seen };
  }

  test.each([
    ["firstByteMs", [], 600_000],
    ["idleMs", [delta({ content: "So far" })], 300_000],
  ])("%s is on by default", async (name, reads, ms) => {
    const { run, ended, seen } = await stalled(reads);
    vi.advanceTimersByTime(ms - 1);
    expect(ended).not.toHaveBeenCalled();
    vi.advanceTimersByTime(1);
    const error = await failure(run.result);
    expect(error).toMatchObject({ code: "timeout", retryable: true });
    expect(error.message).toContain(name);
    expect(seen.cancelled).toBe(true);
  });

  test("are checked again when the tab becomes visible", async () => {
    vi.stubGlobal("document", new EventTarget());
    const { run } = await stalled([delta({ content: "So far" })]);
    vi.setSystemTime(Date.now() + 300_000);
    document.dispatchEvent(new Event("visibilitychange"));
    expect((await failure(run.result)).code).toBe("timeout");
  });

  test("do not hold up a reply whose server leaves the socket open", async () => {
    const { run } = await stalled([delta({ content: "Whole" }), finish()]);
    vi.advanceTimersByTime(500);
    expect(await run.result).toMatchObject({ status: "complete", text: "Whole" });
  });
});

test("raw events come before what they cause, late frames too, and change nothing", async () => {
  const usage = record({ choices: [], usage: { prompt_tokens: 3, completion_tokens: 2 } });
  const stop = record({ choices: [{ delta: {}, finish_reason: "stop" }] });
  const body = ["A", "B"].map((content) => delta({ content })).join("") + stop + usage;
  const agent = agentOn(streaming(() => [body + record("[DONE]"), record({ type: "ping" })]));
  const on = await collect(agent.stream("Hi", { includeRaw: true }));
  const off = await collect(agent.stream("Hi"));
  expect(typesOf(on.events).slice(2, -3).join(" ")).toBe(
    "raw text.delta raw text.delta raw raw raw raw",
  );
  expect(ofType(on.events, "raw").slice(-2)).toMatchObject([
    { data: "[DONE]" },
    { data: { type: "ping" } },
  ]);
  expect(typesOf(off.events)).not.toContain("raw");
  expect(on.result.steps).toEqual(off.result.steps);
  expect(on.result.usage).toEqual({ inputTokens: 3, outputTokens: 2 });
});
