// Random runs, encoded in pieces of any size, give our own decoders the same messages again.

import { createChat } from "millrace";
import { connect } from "millrace/remote";
import { turn } from "millrace/testing";
import { subagent } from "millrace/tools";
import { expect, test } from "vitest";
import { random } from "../simulation/random.js";
import { DIALECTS, setUp, simpleTool } from "../support/agent.js";
import { SURFACES } from "../support/surfaces.js";
import { comparable } from "./clients.js";
import { encode, judge, responseRecorder, withoutLastMarker } from "./judge.js";

const WORDS = ["tea", "é🌊", '"text":', "\n\ndata: {}\n\n", "\\", "\u2028", "123", "\r"];
const OUTPUTS = ["plain", "123", '"quoted"', "", null, false, 1.5, [1, { a: null }], { text: "x" }];
const SEEDS = Array.from({ length: Number(process.env.SEEDS ?? 60) }, (_, seed) => seed);

function scenario(seed) {
  const { below, pick } = random("routes", seed);
  const words = () => `w${Array.from({ length: 1 + below(5) }, () => pick(WORDS)).join(" ")}w`;
  const helper = setUp(() => turn.text("Found")).agent;
  const tools = {
    plain: simpleTool(() => pick(OUTPUTS)),
    broken: simpleTool(() => Promise.reject(new Error(words()))),
    progress: simpleTool(async function* () {
      yield 1;
      yield pick(OUTPUTS);
    }),
    noisy: simpleTool((_, { emit }) => {
      emit("note", words(), { id: "n" });
      emit("other", pick(OUTPUTS));
      emit("note", { done: true }, { id: "n" });
    }),
    refused: simpleTool(() => "never"),
    helper: subagent({ agent: helper, description: "Helps" }),
  };
  const reasoning = () => (below(2) ? words() : undefined);
  const call = () => ({ name: pick([...Object.keys(tools), "unknown"]), input: { task: words() } });
  const turns = [];
  for (let steps = below(3); steps >= 0; steps--) {
    if (below(4) === 0) turns.push(turn.text(words(), { cut: true, reasoning: reasoning() }));
    const text = below(2) ? words() : undefined;
    const calls = Array.from({ length: 1 + below(3) }, call);
    turns.push(
      steps > 0 ? turn.toolCalls(calls, { text }) : turn.text(words(), { reasoning: reasoning() }),
    );
  }
  const { agent } = setUp(turns, {
    dialect: pick(DIALECTS),
    tools,
    retry: { initialDelayMs: 1, maxDelayMs: 1 },
    guardrails: { tool: [{ name: "no", check: ({ toolName }) => toolName !== "refused" }] },
    hooks: {
      afterStep({ addSource, setMetadata }) {
        if (below(3) === 0) addSource({ url: "https://example.test/a", title: words() });
        if (below(3) === 0) setMetadata({ seen: { [pick(["a", "b"])]: 1 } });
      },
    },
  });
  return { agent, pieceLength: () => 1 + below(pick([3, 100, 5_000])) };
}

async function decoded(protocol, text) {
  const fetch = async () =>
    new Response(text, { headers: { "content-type": "text/event-stream" } });
  const chat = createChat({ agent: connect({ protocol, url: "http://app.test", fetch }) });
  await chat.sendMessage("Go");
  expect(chat.getState().error).toBeUndefined();
  return comparable(withoutLastMarker(chat.getState().messages.at(-1)));
}

/** AG-UI has no message for a whole reply, and a client with a store needs no provider's data. */
const contentOf = ({ parts }) =>
  parts
    .filter(({ type }) => type !== "step-start")
    .map((part) => ({ ...part, providerMetadata: undefined, callProviderMetadata: undefined }));

test.each(SEEDS)("seed %i", async (seed) => {
  const { agent, pieceLength } = scenario(seed);
  const { watch, bytes } = responseRecorder();
  const { result } = await SURFACES.handler(agent, "Go", undefined, watch);
  const ours = comparable(result.messages.at(-1));
  expect(result.status).toBe("complete");

  await judge(bytes(), result.messages);
  expect(await decoded("ai-sdk", await encode("ai-sdk", bytes(), { pieceLength }))).toEqual(ours);
  const viaAgUi = await decoded("ag-ui", await encode("ag-ui", bytes(), { pieceLength }));
  expect(contentOf(viaAgUi)).toEqual(contentOf(ours));
});
