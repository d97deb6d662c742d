import { expect, test } from "vitest";
import { SseReader } from "../../pkg/src/shim/http/sse.js";

function readAll(pieces, maxLength?) {
  const records = [];
  const reader = new SseReader((record) => records.push(record), maxLength);
  for (const piece of pieces) reader.read(piece);
  return { records, rest: reader.end() };
}

test.each(["\n", "\r\n", "\r"])("lines that end in %j read alike wherever they are cut", (end) => {
  const lines = [": ping", "", "event: output", "id: a 1", "data: one", "data:  two", "data", ""];
  const text = [...lines, "retry: 5", "database: no", "data:three", "", "data: cu"].join(end);
  for (let at = 0; at <= text.length; at++) {
    expect(readAll([text.slice(0, at), "", text.slice(at)])).toEqual({
      records: [{ event: "output", id: "a 1", data: "one\n two\n" }, { data: "three" }],
      rest: "cu",
    });
  }
});

test("the limit is on a record, whether it has one line or many", () => {
  expect(readAll(["data: 123456\n\n".repeat(9)], 20).records).toHaveLength(9);
  expect(() => readAll(["data: 123456\n".repeat(9)], 20)).toThrow("A record is over");
  expect(() => readAll(["data: ", "1".repeat(15)], 20)).toThrow("A record is over");
});
