import { describe, expect, test } from "vitest";
import { idle, mastraChat } from "./mastra-server.js";
import { namesIn, read } from "./recordings.js";
import { agUiRun, agUiStreams, aiSdkStreams } from "./streams.js";
import { backend, chatOn, partsOf, sse } from "./support.js";

/** What a UI shows, without the ids and times that the client makes up. */
function shownBy(chat) {
  const { messages, status, pending, subagents, shell, todos, usage, appState } = chat.getState();
  const replies = messages.map(({ role, status, parts }) => ({
    role,
    status,
    parts: parts
      .filter(({ type }) => type !== "step-start")
      .map((part) => ({ ...part, toolMetadata: undefined })),
  }));
  return { replies, status, pending, subagents, shell, todos, usage, appState };
}

const cutsOf = (records) => records.map((_, index) => index).slice(1);

describe.for([
  ["ai-sdk", aiSdkStreams],
  ["ag-ui", agUiStreams],
])("%s", ([protocol, streams]) => {
  test.for(Object.keys(streams))("%s, cut anywhere and sent again", async (name) => {
    const records = streams[name];
    const play = async (...responses) => {
      const chat = chatOn({ protocol, ...backend(responses) });
      await chat.sendMessage({ id: "u", parts: [{ type: "text", text: "Hi" }] });
      if (responses.length > 1) await chat.resumeStream();
      return shownBy(chat);
    };
    const whole = await play(sse(...records));
    for (const cut of cutsOf(records)) {
      const replayed = await play(sse(...records.slice(0, cut)), sse(...records));
      expect(replayed, `cut before record ${cut}`).toEqual(whole);
    }
  });
});

test("ai-sdk, cut anywhere and resumed with only the rest", async () => {
  const call = { toolCallId: "c", toolName: "find" };
  const records = [
    { type: "start", messageId: "m" },
    { type: "text-start", id: "0" },
    { type: "text-delta", id: "0", delta: "One" },
    { type: "text-delta", id: "0", delta: " two" },
    { type: "text-end", id: "0" },
    { type: "tool-input-start", ...call },
    { type: "tool-input-delta", ...call, inputTextDelta: '{"q"' },
    { type: "tool-input-delta", ...call, inputTextDelta: ":1}" },
    { type: "tool-input-available", ...call, input: { q: 1 } },
    { type: "tool-output-available", ...call, output: 2 },
    { type: "finish" },
  ];
  for (const cut of cutsOf(records).slice(1)) {
    const responses = [sse(...records.slice(0, cut)), sse(...records.slice(cut))];
    const chat = chatOn({ protocol: "ai-sdk", ...backend(responses) });
    await chat.sendMessage("Hi");
    await chat.resumeStream();
    expect(shownBy(chat).replies[1], `cut before record ${cut}`).toEqual({
      role: "assistant",
      status: "complete",
      parts: [
        { type: "text", text: "One two", state: "done" },
        {
          type: "tool-find",
          toolCallId: "c",
          state: "output-available",
          input: { q: 1 },
          output: 2,
        },
      ],
    });
  }
});

describe("a Mastra session", () => {
  test.for(namesIn("mastra"))(
    "%s, cut anywhere before its first pause and sent again",
    async (name) => {
      const all = read("mastra", name).split(/(?<=\n\n)/);
      const end = all.findIndex((record) =>
        /^data: \{"type":"(agent_end|tool_approval_req)/.test(record),
      );
      const records = all
        .slice(0, end + 1)
        .filter((record) => !record.includes('"display_state_changed"'));
      const play = async (cut) => {
        const server = mastraChat("mastra");
        (await server.say("Hi")).write([...records.slice(0, cut), ...records].join(""));
        await idle();
        return shownBy(server.chat);
      };
      const whole = await play(0);
      for (const cut of cutsOf(records)) {
        expect(await play(cut), `cut before record ${cut}`).toEqual(whole);
      }
    },
  );
});

describe("a start that comes again in one response", () => {
  const start = { type: "TEXT_MESSAGE_START", messageId: "a" };
  const end = { type: "TEXT_MESSAGE_END", messageId: "a" };
  const say = (delta) => ({ type: "TEXT_MESSAGE_CONTENT", messageId: "a", delta });
  const call = { type: "TOOL_CALL_START", toolCallId: "c", toolCallName: "find" };
  const args = (delta) => ({ type: "TOOL_CALL_ARGS", toolCallId: "c", delta });
  const partsAfter = async (protocol, records) => {
    const chat = chatOn({ protocol, ...backend([sse(...records)]) });
    await chat.sendMessage("Hi");
    return partsOf(chat);
  };

  test.for([
    ["a replay", [start, say("One"), start, say("On"), say("e two"), end]],
    ["a duplicate", [start, say("One"), start, say(" two"), end]],
    ["a whole duplicate", [start, say("One two"), end, start, say("One two"), end]],
    ["more text", [start, say("One"), end, start, say(" two"), end]],
  ])("keeps the text once, before %s", async ([, events]) => {
    expect(await partsAfter("ag-ui", agUiRun(events))).toMatchObject([{ text: "One two" }]);
    const chunks = events
      .filter((event) => event !== end)
      .map(({ delta }) => ({ type: delta ? "text-delta" : "text-start", id: "a", delta }));
    expect(await partsAfter("ai-sdk", [...chunks, "[DONE]"])).toMatchObject([{ text: "One two" }]);
  });

  test("keeps an addition that begins like the text", async () => {
    const events = [start, say("I look. "), end, start, say("I"), say(" see."), end];
    expect(await partsAfter("ag-ui", agUiRun(events))).toMatchObject([{ text: "I look. I see." }]);
  });

  test.for([
    ["a replay", [call, args('{"q"'), call, args('{"q"'), args(":1}")]],
    ["a duplicate", [call, args('{"q"'), call, args(":1}")]],
    ["a duplicate inside a value", [call, args('{"q":'), call, args("1"), args("}")]],
  ])("keeps a call's input, before %s", async ([, events]) => {
    expect(await partsAfter("ag-ui", agUiRun(events))).toMatchObject([{ input: { q: 1 } }]);
  });
});
