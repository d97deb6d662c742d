import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createAgent, MillraceError } from "millrace";
import type { AgentEvent, Dialect, Result } from "millrace";
import { describe, expect, test } from "vitest";
import { providerCorpus } from "../../scripts/lib/corpus.mjs";
import { citedIn } from "../support/citations.js";

interface Expected {
  dialect: Dialect;
  text?: string;
  reasoning?: string;
  toolCalls?: { id?: string; name: string; input: unknown }[];
  providerToolCalls?: number;
  finish?: string;
  usage?: Record<string, number>;
  error?: boolean;
}

const folders = {
  quirks: join(import.meta.dirname, "../corpus/quirks"),
  providers: providerCorpus,
};

const streams = Object.entries(folders).flatMap(([kind, folder]) =>
  (folder ? readdirSync(folder, { recursive: true, encoding: "utf8" }) : [])
    .filter((name) => /\.(sse|bin)$/.test(name))
    .map((name) => [join(kind, name), join(folder!, name)]),
);

async function replay(dialect: Dialect, body: Buffer, readSize: number, includeRaw: boolean) {
  let offset = 0;
  const stream = new ReadableStream<Uint8Array>({
    pull(controller) {
      if (offset >= body.length) return controller.close();
      controller.enqueue(body.subarray(offset, (offset += readSize)));
    },
  });
  const agent = createAgent({
    model: "model",
    baseURL: "https://gateway.test/v1",
    dialect,
    retry: false,
    maxSteps: 1,
    fetch: async () => new Response(stream),
  });
  const events: AgentEvent[] = [];
  const result = await agent
    .send("Hello", { includeRaw, onEvent: (event) => events.push(event) })
    .catch((error: unknown) => {
      if (error instanceof MillraceError) return error.result as Result;
      throw error;
    });
  return { events, result };
}

/** The frames of a body as `raw` events should hold them, found without the package. */
function framesOf(dialect: Dialect, body: Buffer): unknown[] {
  if (dialect !== "bedrock") {
    const lines = body.toString().matchAll(/(?:^|\n)data: ?([^\r\n]*)/g);
    return [...lines].map(([, data = ""]) => (data.startsWith("{") ? JSON.parse(data) : data));
  }
  const frames = [];
  for (let rest = body; rest.length > 0; rest = rest.subarray(rest.readUInt32BE(0))) {
    const value = rest.indexOf(":event-type") + ":event-type".length + 3;
    const type = rest.toString("utf8", value, value + rest.readUInt16BE(value - 2));
    const json = rest.toString("utf8", 12 + rest.readUInt32BE(4), rest.readUInt32BE(0) - 4);
    const { p: padding, ...payload } = JSON.parse(json);
    frames.push({ [type]: payload });
  }
  return frames;
}

/** The events, less raw frames and what is random in each run. */
function outline(events: AgentEvent[]) {
  return events
    .filter((event) => event.type !== "raw")
    .map((event) => [event.type, "text" in event && event.text, "input" in event && event.input]);
}

test("the corpus is complete", () => {
  expect(streams.length).toBeGreaterThanOrEqual((providerCorpus ? 230 : 0) + 24);
});

/** What a recording's frames cite, found without the package. */
function citationsOf(dialect: Dialect, body: Buffer): string[][] {
  const found = [];
  const blocks = [];
  for (const frame of framesOf(dialect, body)) {
    const {
      index,
      contentBlockIndex = index,
      delta,
      item,
      candidates,
    } = frame.contentBlockDelta ?? frame;
    if (delta?.text) (blocks[contentBlockIndex] ??= { text: "" }).text += delta.text;
    if (delta?.citation) {
      const { url = delta.citation.location.web.url } = delta.citation;
      found.push([url, dialect === "bedrock" ? blocks.at(-1) : (blocks[index] ??= { text: "" })]);
    }
    for (const { text, annotations = [] } of item?.content ?? []) {
      for (const { url, filename, index, start_index = index, end_index = index } of annotations)
        found.push([url ?? filename, { text: [...text].slice(start_index, end_index).join("") }]);
    }
    const { groundingChunks, groundingSupports = [] } = candidates?.[0].groundingMetadata ?? {};
    for (const { segment, groundingChunkIndices } of groundingSupports) {
      for (const { web, retrievedContext } of groundingChunkIndices.map(
        (at) => groundingChunks[at],
      ))
        found.push([web?.uri ?? retrievedContext.fileSearchStore, segment]);
    }
  }
  return found.map(([name, { text }]) => [name, text]);
}

const citing = streams.filter(([, path]) =>
  /"citation":|"annotations":\[\{|"groundingSupports"/.test(readFileSync(path, "latin1")),
);

describe.skipIf(!providerCorpus)("citations", () => {
  test("are recorded for four dialects", () => {
    expect(new Set(citing.map(([name]) => name.split("/")[1])).size).toBeGreaterThanOrEqual(4);
  });

  test.each(citing)("%s keeps the text that each source supports", async (name, path) => {
    const [dialect, body] = [name.split("/")[1] as Dialect, readFileSync(path)];
    const { result } = await replay(dialect, body, 1009, false);
    const distinct = (pairs) => new Set(pairs.map((pair) => pair.join(" ")));
    const cited = citedIn(result.messages.at(-1));
    expect(cited).not.toEqual([]);
    expect(distinct(cited)).toEqual(distinct(citationsOf(dialect, body)));
  });
});

describe.each(streams)("%s", (name, path) => {
  const body = readFileSync(path);
  const expected: Expected = JSON.parse(readFileSync(path.replace(/\w+$/, "json"), "utf8"));

  test("gives its expected result", async () => {
    const readSize = name.startsWith("quirks") ? 1 : 1009;
    const { events, result } = await replay(expected.dialect, body, readSize, false);
    const step = result.steps[0]!;
    const { dialect, source, about, ...asserted } = expected as Expected & Record<string, unknown>;
    const counts = Object.entries(step.usage).map(([key, n]) => [key.replace("Tokens", ""), n]);

    expect({
      text: step.text,
      reasoning: step.reasoning,
      toolCalls: step.toolCalls.map((call) => ({
        id: call.toolCallId,
        name: call.toolName,
        input: call.input,
      })),
      providerToolCalls: events.filter(
        (event) => event.type === "tool.input.start" && event.providerExecuted,
      ).length,
      finish: step.finishReason.replace("-", "_"),
      usage: Object.fromEntries(counts),
      error: result.status === "error",
    }).toMatchObject({ error: false, ...asserted });
    // A subset is enough for the fields above, but not for a call's input.
    expected.toolCalls?.forEach(({ input }, index) => {
      expect(step.toolCalls[index]?.input).toEqual(input);
    });
    expect(events.filter((event) => event.type === "raw")).toEqual([]);
  });

  test("shows each frame once, in order, and changes nothing by it", async () => {
    const plain = await replay(expected.dialect, body, body.length, false);
    const { events, result } = await replay(expected.dialect, body, 4001, true);

    const raws = events.flatMap((event) => (event.type === "raw" ? [event.data] : []));
    expect(raws).toEqual(framesOf(expected.dialect, body));
    expect(outline(events)).toEqual(outline(plain.events));
    expect([result.status, result.text, result.finishReason, result.usage]).toEqual([
      plain.result.status,
      plain.result.text,
      plain.result.finishReason,
      plain.result.usage,
    ]);

    // Each delta follows the frame that holds it. Half an emoji is the exception, as it waits.
    let frame = "";
    for (const event of events) {
      if (event.type === "raw") frame = JSON.stringify(event.data);
      if (event.type === "text.delta" && !/\\ud[c-f]/.test(frame)) {
        expect(frame).toContain(JSON.stringify(event.text).slice(1, -1));
      }
    }
  });
});
