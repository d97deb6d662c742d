// Each recording is read twice: by our own dialect, and by the AI SDK's package for that provider.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { createDeepSeek } from "@ai-sdk/deepseek";
import { createGroq } from "@ai-sdk/groq";
import { createMistral } from "@ai-sdk/mistral";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { createAgent } from "millrace";
import { expect, test } from "vitest";
import { providerCorpus } from "../../scripts/lib/corpus.mjs";
import { collect, ofType } from "../support/agent.js";
import { apiKey, providerOf } from "../support/providers.js";

const makers = { groq: createGroq, mistral: createMistral, deepseek: createDeepSeek };

/** Where a package reads a recording otherwise than we do: the names, the fields, and why. */
const differences = [
  [/compaction-(1|usage)/, "usage", "It adds the tokens of the compaction to those of the reply."],
  [
    /^bedrock.*(code-execution|web-search-nova)/,
    "text calls providerCalls finish usage",
    "It cannot parse the results of Nova's own tools.",
  ],
  [
    /^openai-responses.(deepseek-(function-tool-a4fe-r1|text)|lmstudio-tool|mantle.*8c12|openrouter-raw)/,
    "reasoning",
    "It reads summaries, but not the reasoning text of other makers.",
  ],
  [
    /^responses-no-final-blank-line/,
    "finish usage",
    "It drops a last record that no blank line ends.",
  ],
  [/^chat-tool-index-missing/, "calls finish usage", "It refuses a call that has no index."],
  [
    /snowflake-thinking/,
    "finish usage",
    "It takes a stream with no finish reason for one that was cut.",
  ],
  [
    /^openai-chat.xai-(text|tool-call)/,
    "usage",
    "It leaves xAI's reasoning out of the output tokens.",
  ],
  [/groq-web-search/, "providerCalls", "It does not report Groq's own tools."],
];

/** OpenAI's package reads no other maker's reasoning or cost, so an app would not use it for those. */
function modelFor(name, dialect, body) {
  const fetch = async () => new Response(body);
  const create = makers[/^openai-chat.(\w+)/.exec(name)?.[1]];
  if (create) return create({ apiKey, fetch })("model");
  if (dialect === "openai-chat" && /"reasoning(_content)?": ?"|"cost":/.test(body))
    return createOpenAICompatible({ name: "other", baseURL: "http://other.test", fetch })("model");
  return providerOf[dialect](fetch, "model");
}

const folders = [join(import.meta.dirname, "../corpus/quirks"), providerCorpus].filter(Boolean);
const recordings = folders.flatMap((folder) =>
  readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((name) => /\.(sse|bin)$/.test(name))
    .map((name) => [name.replace(/\.\w+$/, ""), join(folder, name)]),
);

async function read(settings) {
  const agent = createAgent({ ...settings, retry: false, maxSteps: 1 });
  const { events, result, error } = await collect(agent.stream("Hello"));
  const { text, reasoning, toolCalls, finishReason, usage } = result.steps[0];
  const { cost, ...tokens } = usage;
  const counts = Object.entries(tokens);
  return {
    text,
    reasoning,
    calls: toolCalls.map(({ toolName, input }) => [toolName, input]),
    providerCalls: ofType(events, "tool.input.start").filter((it) => it.providerExecuted).length,
    finish: error?.code ?? finishReason,
    // A package gives 0 for some counts that the provider left out, and no usage before the end.
    // An estimate follows the size of the request, which differs.
    usage: error ? undefined : (usage.estimated ?? counts.filter(([, count]) => count).sort()),
    cost: error ? undefined : cost,
  };
}

test.each(recordings)("%s", async (name, path) => {
  const { dialect } = JSON.parse(readFileSync(path.replace(/\w+$/, "json"), "utf8"));
  const body = readFileSync(path);
  const fetch = async () => new Response(body);
  const own = await read({ model: "model", baseURL: "/v1", dialect, fetch });
  const theirs = await read({ model: modelFor(name, dialect, body) });

  const differing = Object.keys(own).filter(
    (field) => !isDeepStrictEqual(own[field], theirs[field]),
  );
  const [, fields] = differences.find(([names]) => names.test(name)) ?? [];
  expect(fields?.split(" ") ?? []).toEqual(expect.arrayContaining(differing));
  expect(differing.length > 0, "A difference that is listed must still exist").toBe(!!fields);
});
