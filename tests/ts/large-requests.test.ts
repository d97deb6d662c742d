// A handler works on a large request in pieces. That must change nothing that is sent or signed.

import { createHmac } from "node:crypto";
import { signHistory } from "millrace/server";
import { turn } from "millrace/testing";
import { describe, expect, test } from "vitest";
import { jsonPieces, PIECE } from "../../pkg/src/shim/run/paced-json.js";
import { collect, DIALECTS, ofType, sent, setUp, weather } from "../support/agent.js";
import { post, secret, served, user } from "../support/handler.js";

const times = (length, make) => Array.from({ length }, (_, at) => make(at));
const odd = 'He said "$& \\ud83d \0 😀"\n';
/** An emoji lies across the end of its first piece. */
const longText = `${"x".repeat(PIECE - 1)}😀${odd.repeat(20_000)}.`;
const rows = times(4_000, (id) => ({ id, odd, none: null, list: [1.5, true] }));
const call = (at, fields) => ({
  type: "tool-weather",
  toolCallId: `call${at}`,
  state: "output-available",
  input: {},
  output: "Cold",
  ...fields,
});
const reply = (parts, id = "reply") => ({ id, role: "assistant", parts });

test.each([
  ["a text", longText],
  ["half an emoji", `${"x".repeat(PIECE - 1)}\ud83dx`],
  ["base64", "Ab+/".repeat(PIECE)],
  ["nested data", { 'a"': [[rows, undefined]], gone: undefined, 7: longText, last: {} }],
])("the pieces of %s make up its JSON", async (_, value) => {
  const pieces = await jsonPieces(value, () => undefined);
  expect(pieces.length).toBeGreaterThan(1);
  expect(pieces.join("") === JSON.stringify(value)).toBe(true);
});

test("a large output has the signature of its JSON, with the keys in order", async () => {
  const output = { b: longText, a: times(9_000, () => ({ y: "\ud83d", x: 1 })) };
  const [{ parts }] = await signHistory([reply([call(0, { output })])], { secret });
  const ordered = { a: times(9_000, () => ({ x: 1, y: "\uFFFD" })), b: longText };
  const claim = ["call", "call0", "weather", {}, null, "output", ordered, null];
  const mac = createHmac("sha256", secret).update(JSON.stringify(["millrace 1", "", 0, claim]));
  expect(parts[0].toolMetadata.millrace.signature).toBe(`0.${mac.digest("hex")}`);
});

test.each(DIALECTS)("%s is sent the same by a handler as by a local run", async (dialect) => {
  const long = "word ".repeat(20).trim();
  const text = (words) => ({ type: "text", text: words });
  const inputs = [{ rows }, { half: `${long.repeat(5)}\\\ud83d` }, rows];
  // Around the length at which the core cuts, and with what it mends or replaces.
  const outputs = [rows, rows.slice(0, 99), inputs[1], inputs[1].half, " ".repeat(999)];
  outputs.push("é".repeat(128_000), `${"é".repeat(128_000)}.`);
  const history = [
    ...times(2_000, (at) => ({ ...user(`${at} ${long}`), role: at % 2 ? "assistant" : "user" })),
    { id: "many", role: "user", parts: times(3_000, (at) => text(`${at} ${long}`)) },
    reply([
      ...['{"', long, '":0}'].map(text),
      ...inputs.map((input, at) => call(at, { input })),
      ...outputs.map((output, at) => call(3 + at, { output })),
    ]),
    user(longText, "long"),
    reply([text("Yes")], "yes"),
  ];
  const messages = await signHistory(history, { secret, userId: "user" });
  const options = { dialect, tools: { weather } };
  const local = setUp([turn.text("Done")], options);
  await local.agent.send("Go", { messages });
  const { handler, requests } = served([turn.text("Done")], options);
  await (await post(handler, { messages: [...messages, user("Go")] })).text();
  expect(sent(requests[0])).toContain(`2999 ${long}`);
  expect(sent(requests[0]) === sent(local.requests[0])).toBe(true);
});

describe.each(DIALECTS)("runs of plain messages, to %s", (dialect) => {
  const words = ["Yes", 'A "line"\\\n', " $1 $& ", "東京😀", "\u2028", "\x85", "\ud83d", ""];
  const part = (text) => ({ type: "text", text });
  const interruptions = [
    (at) => ({ ...user("Twice"), id: `${at}` }),
    (at) => reply([part("One"), part("two")], `${at}`),
    (at) => reply([call(at)], `${at}`),
    (at) => reply([], `${at}`),
    (at) => ({ id: `${at}`, role: "system", parts: [part("Be brief")] }),
    ...words.map((text) => (at) => ({ ...user(text), id: `${at}`, role: roleAt(at) })),
  ];
  const roleAt = (at) => (at % 2 ? "assistant" : "user");
  const plain = (at) => {
    const text = part(`${at}${words[at % 5].repeat(at % 30)}`);
    return at % 2
      ? reply([{ type: "step-start" }, text], `${at}`)
      : { ...user(""), id: `${at}`, parts: [text] };
  };

  const chatModels = dialect === "openai-chat" ? ["mistral-large-latest", "deepseek-reasoner"] : [];

  test.each(["gpt-5.5", "claude-sonnet-5", ...chatModels])("are whole for %s", async (model) => {
    for (const length of [9, 10, 11, 12, 13]) {
      const history = times(length * (interruptions.length + 1) - 1, (at) =>
        (at + 1) % length ? plain(at) : interruptions[(at + 1) / length - 1](at),
      );
      const messages = await signHistory([...history, ...times(length, (at) => plain(999 + at))], {
        secret,
        userId: "user",
      });
      const options = { dialect, model, promptCache: true, tools: { weather } };
      const local = setUp([turn.text("Done")], options);
      await local.agent.send("Go", { messages });
      const { handler, requests } = served([turn.text("Done")], options, { allow: ["system"] });
      await (await post(handler, { messages: [...messages, user("Go")] })).text();
      expect(local.requests[0].body).toEqual(requests[0].body);
    }
  });
});

test("compaction counts all of a text that is too long for the core to be given", async () => {
  const text = `Start ${"😀".repeat(10_000)} end`;
  const compaction = { contextWindow: 1_251, keepRecent: 1 };
  const { agent, requests } = setUp(() => turn.text("Short"), { compaction });
  const { messages } = await agent.send(text);
  expect(requests[0].body.messages[0].content).toBe(text);
  const { events } = await collect(agent.stream("Go on", { messages }));
  const [{ tokensBefore }] = ofType(events, "compaction.start");
  expect(tokensBefore).toBe(Math.floor(Buffer.byteLength(`${text}ShortGo on`) / 4));
  expect(requests[1].body.messages.at(-1).content).toMatch(/^User: Start 😀+… \[cut/u);
});

describe("a request gets a 413 past the limit on", () => {
  const asked = (at) => call(at, { state: "input-available", output: undefined });
  const file = { type: "file", mediaType: "image/png", url: "https://app.test/a.png" };
  const parts = times(100_000, () => ({ type: "text", text: "" }));
  test.each([
    ["25000 tool calls", [reply(times(25_001, call))]],
    ["5000 files", [{ ...user("Hi"), parts: times(5_001, () => file) }]],
    ["100000 parts", [reply([{ type: "steering-message", id: "s", parts }])]],
    ["1000 answered or waiting calls", [user("Hi"), reply(times(1_001, asked))]],
  ])("%s", async (limit, messages) => {
    const response = await post(served([]).handler, { messages, trigger: "resume" });
    expect(response.status).toBe(413);
    expect((await response.json()).error.message).toContain(limit);
  });
});
