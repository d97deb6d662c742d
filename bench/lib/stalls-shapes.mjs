// The heaviest requests of each kind that the handler's default limits admit.
import { randomUUID } from "node:crypto";
import { signHistory } from "millrace/server";

/**
 * @typedef {object} Shape
 * @property {() => object[] | Promise<object[]>} [posted] a history for the stateless handler
 * @property {() => object[]} [stored] a thread that the store holds
 * @property {(last: string) => object} [command] for that thread, given its last message's id
 * @property {object} [fields] more of the body
 * @property {object} [options] the agent's
 * @property {boolean} [isRefused] the answer must be a 413, and otherwise must be a success
 */

export const [SECRET, USER] = ["a secret that is long enough to sign with", "user"];
const MB = 1e6;
const COMPACTING = { compaction: { contextWindow: 200_000 } };
const CLAUDE = { model: "claude-sonnet-5", dialect: "anthropic" };

const times = (length, make) => Array.from({ length }, (_, at) => make(at));
const filled = (piece, bytes) => piece.repeat(bytes / Buffer.byteLength(piece));
const text = (words) => ({ type: "text", text: words });
const message = (role, parts) => ({ id: randomUUID().slice(-12), role, parts });
const user = (...parts) => message("user", parts);
const hello = () => user(text("Hello"));
const talk = (count, words) =>
  times(count, (at) => message(at % 2 ? "assistant" : "user", [text(words)]));

/** Each row is five JSON values. @param {number} count */
export const rows = (count) => times(count, (id) => ({ id, city: "Oslo", sum: 12.5, ok: true }));

const call = (at, fields) => ({
  type: "tool-lookUp",
  toolCallId: `call_${at}`,
  state: "output-available",
  input: {},
  output: "ok",
  ...fields,
});
const asked = (count) =>
  times(count, (at) => ({ type: "tool-ask", toolCallId: `${at}`, state: "input-available" }));
const around = (parts) => [hello(), message("assistant", parts), hello()];
const steps = (count, fields) =>
  times(count, (at) => [hello(), message("assistant", [call(at, fields)])]).flat();
const signed = (messages) => signHistory(messages, { secret: SECRET, userId: USER });

const file = (mediaType, bytes) => ({
  type: "file",
  mediaType,
  url: `data:${mediaType};base64,${bytes.toString("base64")}`,
});
const photo = (size) =>
  file("image/jpeg", Buffer.concat([Buffer.from("ffd8ffe0", "hex"), Buffer.alloc(size, "photo")]));
const csv = (size) => file("text/csv", Buffer.from(filled('1,"Tromsø",東京,12.50\n', size)));

const sending =
  (...parts) =>
  (parentId) => ({
    op: "send",
    parentId,
    requestId: randomUUID(),
    replyId: randomUUID(),
    add: [user(...parts.flatMap((part) => (typeof part === "function" ? part(parentId) : part)))],
  });
const oneMore = sending(text("Hello"));
const longTalk = () => talk(24_990, filled("word ", 1_100));

/** The model answers a message `rows N` with a call of the tool that gives that many. */
const forRows = (count) => text(`rows ${count}`);

/** @type {Record<string, Shape>} */
export const shapes = {
  "25,000 messages": { posted: () => talk(24_999, filled("word ", 330)) },
  "25,000 messages, to Claude": {
    posted: () => talk(24_999, filled("word ", 330)),
    options: CLAUDE,
  },
  "25,000 messages, with compaction": {
    posted: () => talk(24_999, filled("word ", 330)),
    options: COMPACTING,
  },
  "140,000 messages": { posted: () => talk(140_001, "Hi"), isRefused: true },
  "100,000 parts": {
    posted: () => [
      message(
        "user",
        times(99_999, () => text(filled("word ", 70))),
      ),
    ],
  },
  "12,000 signed calls": { posted: () => signed([...steps(12_000), hello()]) },
  "25,000 signed calls in one message": { posted: () => signed(around(times(25_000, call))) },
  "25,000 forged calls": { posted: () => around(times(25_000, call)) },
  "1,000 forged calls to resume, after 24,000": {
    posted: () => [hello(), message("assistant", [...times(24_000, call), ...asked(1_000)])],
    fields: { trigger: "resume" },
  },
  "A tool's output of 10 MB of text": {
    posted: () => signed(around([call(0, { output: filled('A "line" in 東京.\n', 8.7 * MB) })])),
  },
  "A tool's output of 800,000 values": {
    posted: () => signed(around([call(0, { output: rows(159_000) })])),
  },
  "A tool's input of 800,000 values": {
    posted: () => around([call(0, { input: { rows: rows(159_000) } })]),
  },
  "150 tools' outputs of 50 KB": {
    posted: () => signed([...steps(150, { output: rows(1_000) }), hello()]),
  },
  "Metadata of 800,000 values": {
    posted: () => [{ ...hello(), metadata: { rows: rows(159_000) } }],
  },
  "A tool that returns 5 MB": { posted: () => [user(forRows(100_000))] },
  "A text of 10 MB": { posted: () => [user(text(filled('A "line" in 東京.\n', 8.7 * MB)))] },
  "A photo of 30 MB": { posted: () => [user(photo(30 * MB), text("東京"))] },
  "A CSV of 5 MB": { posted: () => [user(csv(5 * MB))] },
  "A CSV of 30 MB": { posted: () => [user(csv(30 * MB))] },
  "A CSV of 30 MB, with compaction": {
    posted: () => [user(csv(30 * MB)), ...talk(9, "Hi")],
    options: COMPACTING,
  },
  "5,000 small photos": { posted: () => times(5_000, (at) => user(photo(100 + (at % 999)))) },
  "5,000 empty files": {
    posted: () => times(5_000, () => user(file("text/csv", Buffer.alloc(0)))),
  },

  "Stored: opening 25,000 messages": { stored: longTalk, command: () => ({ op: "open" }) },
  "Stored: a turn after 25,000 messages": { stored: longTalk, command: oneMore },
  "Stored: the same, with compaction": { stored: longTalk, command: oneMore, options: COMPACTING },
  "Stored: a turn after 12,000 calls": {
    stored: () => steps(12_000, { output: rows(40) }),
    command: oneMore,
  },
  "Stored: a photo of 24 MB": {
    stored: () => talk(2, "Hi"),
    command: (last) => sending(photo(24 * MB))(last),
  },
  "Stored: a turn after a CSV of 24 MB": { stored: () => [user(csv(24 * MB))], command: oneMore },
  "Stored: 1,000 copies of a stored photo": {
    stored: () => [user(photo(5 * MB))],
    command: sending((id) => times(1_000, () => ({ sameAs: [id, 0] }))),
    isRefused: true,
  },
  "Stored: data of 800,000 values": {
    stored: () => talk(2, "Hi"),
    command: sending(text("Hello"), () => ({ type: "data-rows", data: rows(159_000) })),
  },
  "Stored: a tool that returns 5 MB": {
    stored: () => talk(2, "Hi"),
    command: sending(forRows(100_000)),
  },
  "Stored: 1,000 answers": {
    stored: () => steps(2).concat(hello(), { ...message("assistant", asked(1_000)) }),
    command: (messageId) => ({
      op: "resume",
      messageId,
      requestId: randomUUID(),
      replies: times(1_000, (at) => ({ toolCallId: `${at}`, output: "Yes" })),
    }),
  },
};
