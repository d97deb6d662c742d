// The loop in each dialect, and what it does besides a plain turn.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createAmazonBedrock } from "@ai-sdk/amazon-bedrock";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { transformSync } from "esbuild";
import { createChat } from "millrace";
import { mockModel, turn } from "millrace/testing";
import { root } from "../../scripts/lib/paths.mjs";
import { ensure, prose } from "./inputs.js";
import * as turns from "./turns.mjs";

const { agentWith, BASE_URL, historyFor, modelFor, replaying, TURN, turnOf } = turns;

// The tests write their Office files in TypeScript, which Node 20 cannot import.
const zipSource = readFileSync(join(root, "tests/support/zip.ts"), "utf8");
const { code } = transformSync(zipSource, { loader: "ts" });
const { wordDocument } = await import(`data:text/javascript,${encodeURIComponent(code)}`);

/** By dialect, the AI SDK's model for it. */
const PEERS = {
  "openai-chat": (options) => createOpenAI(options).chat("test"),
  "openai-responses": (options) => createOpenAI(options).responses("test"),
  anthropic: (options) => createAnthropic(options)("test"),
  gemini: (options) => createGoogleGenerativeAI(options)("test"),
  bedrock: (options) => createAmazonBedrock({ ...options, region: "test" })("test"),
};

const peerModel = (dialect, fetch) => PEERS[dialect]({ apiKey: "none", baseURL: BASE_URL, fetch });

function peerTurn(model, history) {
  const sendMessages = async ({ messages }) =>
    (await turns.peerLoop(model, messages)).toUIMessageStream();
  return turns.peerTurnOf({ sendMessages }, history);
}

function dialectRow(dialect) {
  const fetchAt = replaying(modelFor);
  return {
    name: `Dialect ${dialect}`,
    input: TURN,
    ours: (scale) => turnOf(agentWith({ dialect, fetch: fetchAt(scale) }), historyFor(scale)),
    peer: (scale) => peerTurn(peerModel(dialect, fetchAt(scale)), historyFor(scale)),
  };
}

function modelRow() {
  const fetchAt = replaying(modelFor);
  const modelAt = (scale) => peerModel("anthropic", fetchAt(scale));
  return {
    name: "An AI SDK model",
    input: TURN,
    ours: (scale) => turnOf(agentWith({ model: modelAt(scale) }), historyFor(scale)),
    peer: (scale) => peerTurn(modelAt(scale), historyFor(scale)),
  };
}

const callsOf = (count, name = "search") =>
  Array.from({ length: count }, (_, index) => ({ name, input: { query: `mill ${index}` } }));
const answer = () => turn.text(prose(0.1));

function stepsRow(name, input, callingTurns) {
  const fetchAt = replaying((scale) => mockModel([...callingTurns(scale), answer()]));
  return {
    name,
    input,
    ours: (scale) => turnOf(agentWith({ fetch: fetchAt(scale) })),
    peer: (scale) => peerTurn(peerModel("openai-chat", fetchAt(scale))),
  };
}

function tasks(scale) {
  const count = 10 * scale;
  const tools = { job: { inputSchema: { type: "object" }, background: true, execute: () => 1 } };
  const fetch = mockModel((_, index) => (index ? answer() : turn.toolCalls(callsOf(count, "job"))));
  const chat = createChat({ agent: agentWith({ fetch, tools, maxTaskTurns: count }) });
  const delivered = () =>
    chat
      .getState()
      .messages.flatMap(({ parts }) => parts.filter(({ type }) => type === "tool-await_task"));
  return async () => {
    await chat.sendMessage("Run them all.");
    while (delivered().length < count) {
      ensure(!chat.getState().error, "no error");
      await new Promise((resolve) => setTimeout(resolve, 5));
    }
    await chat.settled();
    chat.dispose();
  };
}

function filesRow(name, input, filesAt) {
  return {
    name,
    input,
    ours(scale) {
      const model = mockModel([answer()]);
      const files = filesAt(scale);
      const send = turnOf(agentWith({ fetch: model }), [], { text: "Read these.", files });
      return async () => {
        await send();
        const read = JSON.stringify(model.requests[0].body).match(/Last line/g);
        ensure(read?.length === files.length, "every file in the request");
      };
    },
  };
}

const csvOf = (kb, name) => new File(["mühle,12.5,open,2020\n".repeat(kb * 48), "Last line"], name);

function documentOf(paragraphs) {
  const paragraph = (text) => `<w:p><w:r><w:t>${text}</w:t></w:r></w:p>`;
  const body = paragraph("Die Mühle mahlt.").repeat(paragraphs) + paragraph("Last line");
  return new File([wordDocument(body)], "mill.docx");
}

export const rows = [
  ...Object.keys(PEERS).map(dialectRow),
  modelRow(),
  stepsRow("Steps of one run", "10 steps", (scale) =>
    callsOf(10 * scale).map((call) => turn.toolCalls([call])),
  ),
  stepsRow("Calls of one step", "12 calls", (scale) => [turn.toolCalls(callsOf(12 * scale))]),
  { name: "Tasks in a page", input: "10 tasks", ours: tasks },
  filesRow("A text file", "200 KB", (scale) => [csvOf(200 * scale, "mills.csv")]),
  filesRow("Many files", "10 of 5 KB", (scale) =>
    Array.from({ length: 10 * scale }, (_, index) => csvOf(5, `${index}.csv`)),
  ),
  filesRow("A Word file", "1,000 paragraphs", (scale) => [documentOf(1000 * scale)]),
];
