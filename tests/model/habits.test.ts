// Real servers, set up as they often are at a first chat: without tools, or with a parser that misses.

import { createAgent } from "millrace";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { callsOf, collect, ofType, weather } from "../support/agent.js";
import { startLlamaServer } from "./llama-server.js";
import { startOllama } from "./ollama-server.js";

const tools = { get_weather: weather };

async function ask({ url }, model, question, options) {
  const settings = { model, baseURL: `${url}/v1`, temperature: 0, maxOutputTokens: 40 };
  const agent = createAgent({ ...settings, maxSteps: 1, ...options });
  const { events, result, error } = await collect(agent.stream(question));
  const notices = ofType(events, "notice").map(({ code }) => code);
  const steps = result.steps.map(({ text, reasoning }) => ({ text, reasoning }));
  console.log(
    JSON.stringify({ question, status: result.status, error: error?.code, notices, steps }),
  );
  return { result, notices };
}

async function expectAnswerWithoutTools(server, model) {
  const { result, notices } = await ask(server, model, "What is the capital of France?", { tools });
  expect(result).toMatchObject({ status: "complete", text: expect.stringContaining("Paris") });
  expect(notices).toEqual(["tools_unsupported"]);
}

async function expectCallInTextToBeCaught(server, model) {
  const question = "What is the weather in Paris?";
  const { result, notices } = await ask(server, model, question, { tools });
  expect(result.steps.map(({ text }) => text)).toEqual([
    expect.stringContaining("<tool_call>"),
    expect.any(String),
  ]);
  expect([notices, callsOf(result)]).toEqual([["tool_call_as_text"], []]);

  const run = await ask(server, model, question, { tools, compat: { textToolCalls: true } });
  expect(callsOf(run.result)).toMatchObject([{ output: { city: "Paris" } }]);
}

describe("llama.cpp", () => {
  async function start(flag) {
    const server = await startLlamaServer(...flag.split(" "));
    onTestFinished(server.close);
    return server;
  }

  test("without Jinja answers without tools", async () => {
    await expectAnswerWithoutTools(await start("--no-jinja --chat-template chatml"), "smollm2");
  });

  test("without its parsers passes on a think tag and a call, and both are caught", async () => {
    const server = await start("--skip-chat-parsing");
    // SmolLM2 never thinks by itself, so a grammar makes it.
    const extraBody = { grammar: 'root ::= "<think>" [A-Za-z ]{9} "</think>" "Paris"' };
    const { result } = await ask(server, "smollm2", "What is the capital of France?", {
      extraBody,
    });
    expect(result.steps).toMatchObject([
      { reasoning: expect.stringMatching(/^.{9}$/), text: "Paris" },
    ]);

    await expectCallInTextToBeCaught(server, "smollm2");
  });
});

describe("Ollama", () => {
  const said = (role, text) => `<|im_start|>${role}\n${text}<|im_end|>\n`;
  const turns = `{{ range .Messages }}${said("{{ .Role }}", "{{ .Content }}")}{{ end }}<|im_start|>assistant\n`;
  const shown = (answer) =>
    ["Oslo", "Lima"]
      .map(
        (city) => said("user", `What is the weather in ${city}?`) + said("assistant", answer(city)),
      )
      .join("");
  const call = (city) =>
    `<tool_call>\n{"name": "get_weather", "arguments": {"city": "${city}"}}\n</tool_call>`;
  // Ollama looks for calls behind the tag that the template writes, which is not the model's here.
  const otherTag =
    "{{ if .Tools }}{{ end }}{{ range .Messages }}{{ if .ToolCalls }}[CALL]{{ range .ToolCalls }}{{ .Function.Name }}{{ end }}{{ end }}{{ end }}";
  let server;
  beforeAll(async () => {
    server = await startOllama({
      plain: said("system", "You are a helpful assistant.") + turns,
      calling: otherTag + shown(call) + turns,
      thinking: shown((city) => `<think>Recall ${city}.</think>It is mild.`) + turns,
    });
  });
  afterAll(() => server?.close());

  test("answers without tools", () => expectAnswerWithoutTools(server, "plain:latest"));

  test("passes on a call, which is caught", () =>
    expectCallInTextToBeCaught(server, "calling:latest"));

  test("passes on a think tag, which is read as reasoning", async () => {
    const { result } = await ask(server, "thinking:latest", "What is the weather in Paris?");
    expect(result.steps).toMatchObject([
      { reasoning: expect.stringContaining("Paris"), text: expect.not.stringContaining("think>") },
    ]);
  });
});
