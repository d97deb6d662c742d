import { join } from "node:path";
import { createAgent, tool } from "millrace";
import type { AgentOptions, Dialect, Message } from "millrace";
import { mockModel, turn } from "millrace/testing";
import ts from "typescript";
import { beforeAll, describe, expect, test } from "vitest";

const vendors = {
  "openai-chat": { type: "ChatBody", models: ["gpt-5"] },
  "openai-responses": { type: "ResponsesBody", models: ["gpt-5"] },
  anthropic: { type: "AnthropicBody", models: ["claude-sonnet-4-5", "claude-opus-4-6"] },
  gemini: { type: "GeminiBody", models: ["gemini-2.5-pro", "gemini-3-pro"] },
  bedrock: { type: "BedrockBody", models: ["anthropic.claude-opus-4-6", "amazon.nova-pro-v1:0"] },
};
const dialects = Object.keys(vendors) as Dialect[];

const schema = { type: "object", properties: { at: { type: "string" } }, required: ["at"] };
const tools = { look: tool({ description: "Looks", inputSchema: schema, execute: () => "blue" }) };
const image = { type: "file", mediaType: "image/png", url: "data:image/png;base64,QUJD" } as const;
const files = [
  image,
  { ...image, url: "https://files.test/a.png" },
  { mediaType: "application/pdf", filename: "a.pdf", url: "data:application/pdf;base64,QUJD" },
  { mediaType: "application/pdf", url: "https://files.test/a.pdf" },
  { mediaType: "application/zip", filename: "a.zip", url: "data:application/zip;base64,QUJD" },
];

const variations: Partial<AgentOptions>[] = [
  { toolChoice: "auto", temperature: 0.5, maxOutputTokens: 100, streaming: false },
  { toolChoice: "none", reasoning: "none" },
  { toolChoice: "required", promptCache: true },
  { toolChoice: { toolName: "look" }, promptCache: { ttl: "1h", key: "key" } },
  { reasoning: "high" },
  { reasoning: { budgetTokens: 2000 } },
  { output: { schema, mode: "single-pass" } },
];

/** A turn with all that a model may need to see again. Each dialect takes its own share. */
function signedHistory(model: string): Message[] {
  const item = { type: "reasoning", id: "rs", summary: [], encrypted_content: "SEAL" };
  const redacted = { type: "redacted_thinking", data: "QUJD" };
  const call = { type: "tool-look", input: { at: "sky" } } as const;
  const parts: Message["parts"] = [
    { type: "step-start" },
    {
      type: "reasoning",
      text: "Hm",
      providerMetadata: {
        openai: { model, item },
        anthropic: { model, signature: "SEAL" },
        google: { model, thoughtSignature: "SEAL" },
        bedrock: { model, signature: "SEAL" },
      },
    },
    {
      type: "custom",
      kind: "anthropic.block",
      providerMetadata: {
        anthropic: { model, block: redacted },
        bedrock: { model, block: { reasoningContent: { redactedContent: "QUJD" } } },
      },
    },
    {
      type: "text",
      text: "Well.",
      providerMetadata: { openai: { model, id: "msg", phase: "commentary" } },
    },
    {
      ...call,
      toolCallId: "a",
      state: "output-available",
      output: "blue",
      toolMetadata: { millrace: { modelOutput: { text: "See", files: [image] } } },
      callProviderMetadata: { openai: { model, id: "fc" }, google: { model, id: "a" } },
    },
    { ...call, toolCallId: "b", state: "output-error", errorText: "Dark" },
    image,
  ];
  return [
    { id: "1", role: "user", status: "complete", parts: [{ type: "text", text: "Hi" }] },
    { id: "2", role: "assistant", status: "complete", parts },
  ];
}

async function converse(options: Partial<AgentOptions>, messages: Message[]) {
  const model = mockModel([turn.toolCall("look", { at: "sea" }), turn.text('{"at":"sea"}')], {
    strict: true,
  });
  const bodies: string[] = [];
  const result = await createAgent({
    model: "model",
    baseURL: "https://gateway.test/v1",
    system: "Be brief.",
    tools,
    fetch(url, init) {
      bodies.push(init.body as string);
      return model(url, init);
    },
    ...options,
  }).send({ text: "Look", files }, { messages });
  return { bodies, messages: result.messages };
}

async function bodiesFor(dialect: Dialect) {
  const bodies: string[] = [];
  for (const model of vendors[dialect].models) {
    for (const variation of variations) {
      bodies.push(
        ...(await converse({ dialect, model, ...variation }, signedHistory(model))).bodies,
      );
    }
    for (const from of dialects) {
      const { messages } = await converse({ dialect: from }, signedHistory("model"));
      bodies.push(...(await converse({ dialect, model }, messages)).bodies);
    }
  }
  return bodies;
}

/** The compiler's complaints about each body, written as a literal of its vendor's type. */
function complaints(dialect: Dialect, bodies: string[]): string[][] {
  const path = join(import.meta.dirname, "in-memory.ts").replaceAll("\\", "/");
  const source = [
    `import type { ${vendors[dialect].type} as Body } from "./requests-types.js";`,
    ...bodies.map((body, index) => `export const body${index}: Body = ${body};`),
  ].join("\n");
  const options = { strict: true, skipLibCheck: true, module: ts.ModuleKind.NodeNext, types: [] };
  const host = ts.createCompilerHost(options);
  const { readFile } = host;
  host.readFile = (name) => (name === path ? source : readFile(name));
  const program = ts.createProgram([path], options, host);

  const found = bodies.map((): string[] => []);
  for (const { file, start = 0, messageText } of ts.getPreEmitDiagnostics(program)) {
    const text = ts.flattenDiagnosticMessageText(messageText, "\n");
    const line = file?.fileName === path ? file.getLineAndCharacterOfPosition(start).line : 0;
    if (line === 0) throw new Error(text);
    found[line - 1]!.push(text);
  }
  return found;
}

describe.each(dialects)("%s requests", (dialect) => {
  const faults = [
    (body: string) => body.replace("{", '{"stray":1,'),
    (body: string) => body.replace('"role":"user"', '"role":7'),
    (body: string) => body.replace('"name":"look"', '"title_":"look"'),
  ];
  let bodies: string[];
  let found: string[][];

  beforeAll(async () => {
    bodies = await bodiesFor(dialect);
    found = complaints(dialect, [...bodies, ...faults.map((spoil) => spoil(bodies[0]!))]);
  }, 300_000);

  test("fit the types of the vendor's SDK", () => {
    expect(bodies.some((body) => body.includes("QUJD"))).toBe(true);
    expect(bodies.some((body) => body.includes("SEAL"))).toBe(dialect !== "openai-chat");
    expect([...new Set(found.slice(0, bodies.length).flat())]).toEqual([]);
  });

  test("would not with a stray field, a wrong value or a misspelt name", () => {
    expect(found.slice(bodies.length).map((list) => list.length > 0)).toEqual([true, true, true]);
  });
});
