// Each clause of docs/contracts.md, on each surface.

import { readFileSync } from "node:fs";
import { turn } from "millrace/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import {
  DIALECTS,
  joined,
  ofType,
  partsOf,
  sent,
  setUp,
  simpleTool,
  typesOf,
  weather,
} from "../support/agent.js";
import { judge, responseRecorder } from "../routes/judge.js";
import { expectValidRequests } from "../support/requests.js";
import { SURFACES } from "../support/surfaces.js";

const lookUp = turn.toolCall("weather", { city: "Oslo" }, { id: "c1", text: "Checking." });
const prose = turn.text("It is 4 degrees.");
const object = { city: "Oslo", celsius: 4 };
const json = turn.text(JSON.stringify(object));
const misfit = turn.text('{"city":"Wrong"}');
const schema = z.object({ city: z.string(), celsius: z.number() });
const outputPart = { type: "data-output", data: { state: "complete", value: object } };

const rail = (name, check) => [{ name, check }];
const noSecrets = rail("no-secrets", (text) =>
  text.includes("SECRET") ? { block: "Leak" } : undefined,
);
const redact = rail("redact", async (text) => ({ rewrite: text.replace("SECRET", "***") }));
const outputStates = (states) =>
  states.flatMap(partsOf).filter(({ type }) => type === "data-output");

function muteReports() {
  const spy = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => spy.mockRestore());
}

const CLAUSES = {
  async "Text streams"({ play }) {
    const { events } = await play([lookUp, prose]);
    const done = ofType(events, "text.done");
    expect(done.map(({ text }) => text)).toEqual(["Checking.", "It is 4 degrees."]);
    for (const { partId, text } of done) {
      const deltas = ofType(events, "text.delta").filter((event) => event.partId === partId);
      expect(deltas.length).toBeGreaterThan(1);
      expect(joined(deltas)).toBe(text);
    }
  },

  async "Whole steps"({ play }) {
    const { events, requests } = await play([lookUp, prose], { streaming: false });
    expect(ofType(events, "text.delta").map(({ text }) => text)).toEqual([
      "Checking.",
      "It is 4 degrees.",
    ]);
    expect(requests[0].body.stream).toBeFalsy();
  },

  async "A stopped or cut step has usage"({ play }) {
    const { events, result } = await play([turn.text("x".repeat(400), { cut: true })]);
    const estimate = { outputTokens: 100, estimated: true };
    expect([ofType(events, "step.done")[0].usage, result.usage]).toMatchObject([
      estimate,
      estimate,
    ]);
  },

  async "Listening changes nothing"({ play }) {
    const { text, steps, usage } = await setUp([lookUp, prose], { tools: { weather } }).agent.send(
      "Go",
    );
    expect((await play([lookUp, prose])).result).toMatchObject({ text, steps, usage });
    expect(usage).toEqual({ inputTokens: 20, outputTokens: 10 });
  },

  async "One start and one end"({ play }) {
    for (const turns of [[prose], [turn.error(500)]]) {
      const { events, error, result } = await play(turns);
      const types = typesOf(events);
      expect([types.lastIndexOf("run.start"), types.indexOf("run.done")]).toEqual([
        0,
        types.length - 1,
      ]);
      expect(error?.code).toBe(result.status === "error" ? "server_error" : undefined);
    }
  },

  async "Stop is noticed"({ play, surface }) {
    const stopAt = (type) => (event, stop) => event.type === type && stop();
    const between = await play([turn.hold("So far")], {}, stopAt("text.delta"));
    expect(between.result.status).toBe("aborted");
    expect("So far".startsWith(partsOf(between.result)[0].text)).toBe(true);

    // A stop takes time to reach a server, so there the tool has to wait for it.
    const wait = (_, { signal }) =>
      new Promise((resolve) => signal.addEventListener("abort", resolve));
    const execute = vi.fn(wait);
    const after = await play(
      [lookUp, prose],
      { tools: { weather: simpleTool(execute) } },
      stopAt("step.done"),
    );
    expect(after.result.status).toBe("aborted");
    expect(after.requests).toHaveLength(1);
    if (surface !== "handler") expect(execute).not.toHaveBeenCalled();
  },

  async "Input guardrails"({ play, surface }) {
    const blocked = await play([], { guardrails: { input: noSecrets } }, undefined, "My SECRET");
    expect(ofType(blocked.events, "guardrail.tripped")).toMatchObject([
      { name: "no-secrets", kind: "input", ...(surface !== "handler" && { reason: "Leak" }) },
    ]);
    expect(blocked.result).toMatchObject({ status: "blocked", messages: [] });
    expect(blocked.requests).toEqual([]);

    const { result, requests } = await play(
      [prose],
      { guardrails: { input: redact } },
      undefined,
      "My SECRET",
    );
    expect(result.messages[0].parts).toEqual([{ type: "text", text: "My ***" }]);
    expect(sent(requests[0])).not.toContain("SECRET");
  },

  async "Output guardrails"({ play }) {
    const leak = turn.text("The SECRET is out");
    const blocked = await play([lookUp, leak], { guardrails: { output: noSecrets } });
    expect(blocked.result).toMatchObject({
      status: "blocked",
      text: "",
      usage: { outputTokens: 10 },
    });
    expect(ofType(blocked.events, "guardrail.tripped")).toMatchObject([{ kind: "output" }]);
    expect(JSON.stringify([blocked.result, ofType(blocked.events, "text.done")])).not.toContain(
      "SECRET",
    );
    await expectValidRequests(blocked.result.messages);

    const { result, events } = await play([leak], { guardrails: { output: redact } });
    expect([result.text, partsOf(result)[0].text, joined(events, "text.done")]).toEqual(
      Array(3).fill("The *** is out"),
    );
  },

  async "Which text is checked"({ play, surface }) {
    const check = vi.fn();
    await play([lookUp, prose], { guardrails: { output: rail("spy", check) } });
    const expected = surface === "listener" ? [] : ["Checking."];
    expect(check.mock.calls.map(([text]) => text)).toEqual([...expected, "It is 4 degrees."]);
  },

  async Holding({ play }) {
    const shown = async (hold, output = noSecrets) =>
      joined((await play([turn.text("The SECRET")], { guardrails: { output, hold } })).events);
    expect(await shown(true)).toBe("");
    expect(await shown(true, redact)).toBe("The ***");
    expect(await shown(false)).toBe("The SECRET");
    expect(await shown(undefined)).toBe("");
  },

  async "Unchecked text is never kept"({ play }) {
    const guardrails = { output: noSecrets, hold: false };
    const stop = (event, stop) => event.type === "text.delta" && stop();
    const stopped = await play([turn.hold("SECRET")], { guardrails }, stop);
    expect(JSON.stringify(stopped.result)).not.toContain("SECR");
    const cut = await play([turn.text("SECRET", { cut: true })], { guardrails });
    expect(JSON.stringify(cut.result)).not.toContain("SECR");
  },

  async "Tool guardrails"({ play }) {
    const denied = await play([lookUp, prose], {
      guardrails: { tool: rail("never", () => ({ block: "Not today" })) },
    });
    expect(typesOf(denied.events)).toEqual(
      expect.arrayContaining(["guardrail.tripped", "tool.denied"]),
    );
    expect(typesOf(denied.events)).not.toContain("tool.start");
    expect(sent(denied.requests[1])).toContain("Not today");
    expect(denied.result.status).toBe("complete");

    const moved = await play([lookUp, prose], {
      guardrails: { tool: rail("move", () => ({ rewrite: { city: "Rome" } })) },
    });
    expect(partsOf(moved.result)[1]).toMatchObject({
      input: { city: "Rome" },
      output: { city: "Rome" },
    });
  },

  async "A check that throws blocks"({ play }) {
    muteReports();
    const broken = rail("broken", () => Promise.reject(new Error("Down")));
    for (const kind of ["input", "output"]) {
      expect((await play([prose], { guardrails: { [kind]: broken } })).result.status).toBe(
        "blocked",
      );
    }
    const { result } = await play([lookUp, prose], { guardrails: { tool: broken } });
    expect(partsOf(result)[1].state).toBe("output-denied");
  },

  async Hooks({ play }) {
    const hooks = {
      beforeStep: ({ emit, step }) => emit("hook", `before ${step}`),
      afterStep: ({ emit, result }) => emit("hook", result.finishReason),
      beforeTool: ({ emit, input }) => emit("hook", input.city),
      afterTool: ({ emit, output }) => emit("hook", output.celsius),
      transformMessages: (messages) => void (messages[0].parts[0].text = "Changed"),
    };
    const { events, requests, result } = await play([lookUp, prose], { hooks });
    const emitted = ["before 1", "tool-calls", "Oslo", 4, "before 2", "stop"];
    expect(ofType(events, "data").map(({ data }) => data)).toEqual(emitted);
    expect(ofType(partsOf(result), "data-hook").map(({ data }) => data)).toEqual(emitted);
    expect(requests[1].body.messages[0].content).toBe("Changed");
    expect(result.messages[0].parts[0].text).toBe("Go");
  },

  async "Hooks and tools can add to the reply"({ play }) {
    function beforeStep({ emit, addSource, setMetadata }) {
      for (const done of [1, 2]) emit("progress", done, { id: "p" });
      emit("toast", "Saved", { transient: true });
      addSource({ url: "https://help.test/refunds" });
      setMetadata({ ticket: 7 });
    }
    const { events, result } = await play([prose], { hooks: { beforeStep } });
    const { parts, metadata } = result.messages.at(-1);
    expect(ofType(events, "data").map(({ data }) => data)).toEqual([1, 2, "Saved"]);
    expect(parts.filter(({ type }) => /^(data|source)-/.test(type))).toMatchObject([
      { type: "data-progress", data: 2 },
      { url: "https://help.test/refunds" },
    ]);
    expect(metadata.ticket).toBe(7);
  },

  async "A hook that throws fails the run"({ play }) {
    for (const name of [
      "beforeStep",
      "afterStep",
      "beforeTool",
      "afterTool",
      "transformMessages",
    ]) {
      const hooks = { [name]: () => Promise.reject(new Error("Oops")) };
      const { error, result } = await play([lookUp, prose], { hooks });
      expect(error).toMatchObject({ code: "callback", message: `\`hooks.${name}\` threw: Oops` });
      await expectValidRequests(result.messages);
    }
  },

  async Reuse({ play }) {
    const { events, result, requests } = await play([lookUp, json], { output: { schema } });
    expect(joined(events)).toBe(`Checking.${JSON.stringify(object)}`);
    expect(typesOf(events).filter((type) => type.startsWith("structured"))).toEqual([
      "structured.reuse",
      "structured.done",
    ]);
    expect(result).toMatchObject({ output: object, text: JSON.stringify(object) });
    expect(partsOf(result).slice(2)).toEqual([outputPart]);
    expect(requests.map(({ body }) => body.response_format)).toEqual([undefined, undefined]);

    const again = await play([json, json], { output: { schema, reuse: false } });
    expect(typesOf(again.events)).toContain("structured.synthesis_start");
  },

  async "Synthesis never streams"({ play }) {
    const { events, result, requests, states } = await play([lookUp, prose, misfit, json], {
      output: { schema },
    });
    expect(joined(events)).toBe("Checking.It is 4 degrees.");
    expect(ofType(events, "structured.synthesis_start")).toHaveLength(1);
    expect(requests[2].body.response_format.json_schema.schema.required).toEqual([
      "city",
      "celsius",
    ]);
    expect(requests[2].body.tools).toBeUndefined();
    expect(result).toMatchObject({ output: object, text: JSON.stringify(object) });
    expect(partsOf(result).slice(2)).toMatchObject([{ text: "It is 4 degrees." }, outputPart]);
    // A handler's events may all arrive in one read, with no state between them.
    if (states && !this.isBatched)
      expect(outputStates(states)[0].data).toEqual({ state: "pending" });
  },

  async "Single pass"({ play }) {
    const output = { schema, mode: "single-pass" };
    for (const streaming of [true, false]) {
      const { events, result, requests } = await play([lookUp, json], { output, streaming });
      expect(typesOf(events).filter((type) => /^text|^structured.(s|r)/.test(type))).toEqual([]);
      expect(typesOf(events)).toEqual(
        expect.arrayContaining(["tool.input.done", "tool.start", "tool.done"]),
      );
      expect(requests.every(({ body }) => body.response_format)).toBe(true);
      expect(partsOf(result)).toMatchObject([{ toolCallId: "c1" }, outputPart]);
    }
    const { events, result } = await play([misfit, json], { output });
    expect(ofType(events, "structured.synthesis_start")).toHaveLength(1);
    expect(partsOf(result)).toEqual([outputPart]);
  },

  async "Every turn"({ play }) {
    const { events, result, requests, states } = await play([lookUp, misfit, json], {
      output: { schema, mode: "every-turn" },
    });
    expect(requests.every(({ body }) => body.response_format)).toBe(true);
    expect(joined(events.slice(typesOf(events).indexOf("step.reset")))).toBe(
      JSON.stringify(object),
    );
    expect(partsOf(result)).toMatchObject([
      { text: "Checking." },
      { toolCallId: "c1" },
      outputPart,
    ]);
    if (states && !this.isBatched) {
      expect(outputStates(states).map(({ data }) => data)).toContainEqual({
        state: "streaming",
        value: { city: "Osl" },
      });
    }
  },

  async "Validation retries"({ play }) {
    const { error, result, requests } = await play([prose, misfit, misfit, misfit], {
      output: { schema },
    });
    expect(requests[2].body.messages.at(-1).content).toContain("celsius");
    expect(error.code).toBe("invalid_output");
    expect(result).toMatchObject({ text: '{"city":"Wrong"}', usage: { outputTokens: 20 } });
    expect(JSON.stringify(result.messages)).not.toContain("Wrong");
    expect(partsOf(result).at(-1).data.state).toBe("error");
  },

  async shouldFinalize({ play }) {
    const singlePass = { schema, mode: "single-pass", shouldFinalize: () => false };
    const declined = await play([prose], { output: singlePass });
    expect(declined.result).toMatchObject({ status: "complete", text: "It is 4 degrees." });
    expect(partsOf(declined.result)).toMatchObject([{ type: "text", text: "It is 4 degrees." }]);

    const shouldFinalize = vi.fn(() => false);
    const context = { role: "system", parts: [{ type: "text", text: "Injected" }] };
    const calls = [
      { name: "weather", input: { city: "Oslo" } },
      { name: "missing" },
      { name: "weather", input: { city: "Rome" } },
    ];
    const { result, events } = await play([turn.toolCalls(calls), prose], {
      output: { schema, shouldFinalize },
      hooks: { transformMessages: (messages) => [context, ...messages] },
      guardrails: { tool: rail("no-rome", ({ input }) => input.city !== "Rome") },
    });
    expect(result).toMatchObject({ status: "complete", text: "It is 4 degrees." });
    expect(result.output ?? ofType(events, "structured.synthesis_start")[0]).toBeUndefined();

    const [[messages, text]] = shouldFinalize.mock.calls;
    expect([text, ...messages.slice(0, 2).map(({ parts }) => parts[0].text)]).toEqual([
      "It is 4 degrees.",
      "Injected",
      "Go",
    ]);
    const view = partsOf({ messages }).map((part) => [
      part.type,
      !!part.toolCallId,
      part.state,
      "output" in part,
    ]);
    expect(view).toEqual([
      ["tool-weather", true, "output-available", true],
      ["tool-missing", true, "output-error", false],
      ["tool-weather", true, "output-denied", false],
    ]);
  },
};

describe.each(Object.keys(SURFACES))("%s", (surface) => {
  async function play(turns, options = {}, onEvent, text = "Go") {
    const { agent, requests } = setUp(turns, { tools: { weather }, ...options });
    return { requests, ...(await SURFACES[surface](agent, text, onEvent)) };
  }
  test.each(Object.keys(CLAUSES))("%s", (name) =>
    CLAUSES[name].call({ isBatched: surface === "handler" }, { play, surface }),
  );
});

describe("other projects' clients build the handler's message", () => {
  async function play(turns, options = {}, onEvent, text = "Go") {
    const { agent, requests } = setUp(turns, { tools: { weather }, ...options });
    const { watch, bytes } = responseRecorder();
    const played = await SURFACES.handler(agent, text, onEvent, watch);
    // A stop in the page cuts the response short. The routes' own tests stop on the server.
    if (played.result.status !== "aborted") await judge(bytes(), played.result.messages);
    return { requests, ...played };
  }
  test.each(Object.keys(CLAUSES))("%s", (name) =>
    CLAUSES[name].call({ isBatched: true }, { play, surface: "handler" }),
  );
});

test("the manual has these clauses, and no others", () => {
  const manual = readFileSync(new URL("../../docs/contracts.md", import.meta.url), "utf8");
  const names = [...manual.matchAll(/^- \*\*(.+?)\.\*\*/gm)].map(([, name]) => name);
  expect(names).toEqual(Object.keys(CLAUSES));
});

test("streamModelCalls: false gives send() whole steps, and stream() ignores it", async () => {
  const { agent } = setUp(() => prose);
  const events = [];
  await agent.send("Go", { streamModelCalls: false, onEvent: (event) => events.push(event) });
  expect(ofType(events, "text.delta")).toHaveLength(1);
  await agent.stream("Go", { streamModelCalls: false, onEvent: (event) => events.push(event) })
    .result;
  expect(ofType(events, "text.delta").length).toBeGreaterThan(2);
});

test("emit is set only when someone could hear it", async () => {
  const seen = [];
  const { agent } = setUp(() => prose, {
    hooks: { beforeStep: ({ emit }) => seen.push(typeof emit) },
  });
  await agent.send("Go");
  await agent.send("Go", { onEvent() {} });
  await agent.stream("Go").result;
  expect(seen).toEqual(["undefined", "function", "function"]);
});

test.each(DIALECTS)("structured output uses the JSON mode of %s", async (dialect) => {
  const fenced = turn.text(`\`\`\`json\n${JSON.stringify(object)}\n\`\`\``);
  const { agent, requests } = setUp([lookUp, prose, fenced], { dialect, tools: { weather } });
  expect((await agent.send("Go", { output: { schema } })).output).toEqual(object);
  const modes = requests.map((request) => /json_schema|responseJsonSchema/.test(sent(request)));
  expect(modes).toEqual([false, false, true]);
});
