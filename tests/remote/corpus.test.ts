/* eslint-disable @typescript-eslint/no-explicit-any -- wire JSON has no types */
import { describe, expect, test } from "vitest";
import { mastraEvents } from "../../www/events/mastra-events.js";
import { scenarios } from "./mastra-scenarios.js";
import { idle, mastraChat } from "./mastra-server.js";
import { namesIn, read } from "./recordings.js";
import { backend, chatOn, Feed, partsOf, transcriptOf } from "./support.js";

/** Cuts at random, but alike on every run with the same seed. */
function writeInPieces(feed: Feed, text: string, seed: number): void {
  const bytes = Buffer.from(text);
  for (let at = 0, state = seed; at < bytes.length;) {
    state = (state * 48271) % 0x7fffffff;
    feed.write(bytes.subarray(at, (at += 1 + (state % 10 ** (1 + (seed % 4))))));
  }
}

describe("the recordings of backends", () => {
  test("are all there", () => {
    expect([...namesIn("mastra"), ...namesIn("selectools")]).toHaveLength(97);
  });

  test("hold no Mastra event that the table lacks", () => {
    const text = namesIn("mastra")
      .map((name) => read("mastra", name))
      .join("");
    const recorded = new Set(
      [...text.matchAll(/^data: \{"type":"([a-z]\w+)"/gm)].map((match) => match[1]),
    );
    expect(recorded.size).toBe(52);
    expect(mastraEvents.map(({ type }) => type)).toEqual(expect.arrayContaining([...recorded]));
  });

  const seeded = (server: string) =>
    namesIn(server).flatMap((name) => [1, 2, 3].map((seed) => [name, seed] as const));

  test.for(seeded("mastra"))("mastra/%s, cut by seed %i", async ([file, seed]) => {
    const [, version, name] = /^(?:v(\d+)-)?(.+)/.exec(file) as string[];
    const scenario = { ...scenarios[name], ...(version === "185" && scenarios[name].newer) };
    const server = mastraChat(version ? "mastra" : "mastra-turn");
    const { chat } = server;
    const feed = await server.say("Hi");

    // The server is silent at each prompt, until the user acts.
    const actions = [...(scenario.actions ?? [])];
    for (const piece of read("mastra", file).split(
      /(?<="(?:tool_approval_required|agent_end)".*\n\n)/,
    )) {
      writeInPieces(feed, piece, seed);
      await idle();
      const [call] = chat.getState().pending;
      const action = call && actions.shift();
      if (action === "stop") void chat.stop();
      else if (typeof action === "boolean")
        void chat.addToolApprovalResponse({ id: call.id, approved: action });
      else if (action) void chat.addToolOutput({ toolCallId: call.toolCallId, ...action });
      await idle();
    }
    if (!version) feed.end();
    await chat.settled();

    const state = chat.getState();
    expect(actions).toEqual([]);
    expect(transcriptOf(chat)).toEqual([`user: ${scenario.said ?? name}`, ...scenario.shown]);
    expect(state).toMatchObject({ status: "ready", pending: [], queue: [], ...scenario.state });
    expect((state.messages[1]?.metadata as any)?.millrace.reason).toBe(scenario.reason);
    expect(JSON.stringify(state)).not.toMatch(
      /"(running|streaming|input-streaming)"|"preliminary"/,
    );
    if (scenario.calls)
      expect(partsOf(chat, 1).filter((part) => part.toolCallId)).toMatchObject(scenario.calls);
    if (scenario.tokens)
      expect(state.usage.inputTokens! + state.usage.outputTokens!).toBe(scenario.tokens);
    if (name === "threads") expect(state.threadId).toBe(state.threads[0].id);
  });

  // Another tab may be the one that answers.
  test.for(namesIn("mastra"))("mastra/%s, with nobody answering here", async (file) => {
    const [, version, name] = /^(?:v(\d+)-)?(.+)/.exec(file) as string[];
    const scenario = { ...scenarios[name], ...(version === "185" && scenarios[name].newer) };
    const server = mastraChat(version ? "mastra" : "mastra-turn");
    (await server.say("Hi")).write(read("mastra", file));
    await idle();
    // This abort leaves no trace on the wire.
    if (file === "ask-abort") await server.chat.stop();
    const unrun = (line: string) => line.replace("output-denied", "output-error");
    expect(transcriptOf(server.chat).slice(1).map(unrun)).toEqual(scenario.shown.map(unrun));
    expect(server.chat.getState()).toMatchObject({
      status: "ready",
      pending: [],
      ...scenario.state,
    });
  });

  const hello = "Hello, wörld 👋\nSecond line.";
  const prose = "It is 18 °C in Paris.";
  const object = { state: "complete", value: { city: "Paris", temp_c: 18 } };
  const crash = { message: "Agent execution failed (RuntimeError)" };
  const selectools: Record<string, [parts: unknown[], error?: object]> = {
    text: [[hello]],
    tool: [[`Checking.${prose}`]],
    synthesis: [[prose, object]],
    "synthesis-retry": [[prose, object]],
    "synthesis-invalid": [[prose, { state: "error" }], { code: "invalid_output" }],
    reuse: [[object]],
    "reuse-after-prose": [["Checking.", object]],
    "reuse-off": [['{"city": "Paris", "temp_c": 18}', object]],
    skip: [[prose]],
    "single-pass": [[object]],
    "single-pass-miss": [[object]],
    "every-turn-retry": [[object]],
    "max-iterations": [["Maximum iterations (6) reached without resolution."]],
    error: [[], crash],
    "error-midstream": [["Partial answer"], crash],
    "simple-text": [[hello]],
    "simple-synthesis": [[object]],
    "simple-no-prompt": [[], { message: "prompt is required" }],
    "simple-error-midstream": [[], { code: "truncated" }],
  };

  test.for(seeded("selectools"))("selectools/%s, cut by seed %i", async ([name, seed]) => {
    const feed = new Feed();
    writeInPieces(feed, read("selectools", name), seed);
    const chat = chatOn({ protocol: "selectools", ...backend([feed.end()]) });
    await chat.sendMessage(name);
    const [parts, error] = selectools[name];
    expect(partsOf(chat, 1).map((part) => part.text ?? part.data)).toEqual(parts);
    expect(chat.getState()).toMatchObject(error ? { status: "error", error } : { status: "ready" });
  });
});
