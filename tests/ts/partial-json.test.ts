import { expect, test } from "vitest";
import { JsonReply } from "../../pkg/src/interface/generation/json-reply.js";
import { PartialJson } from "../../pkg/src/interface/generation/partial-json.js";

const read = (...chunks) => {
  const json = new PartialJson();
  for (const chunk of chunks) json.push(chunk);
  return json;
};

const TEXTS = [
  '{"a":[1,-2.5e+3,true,false,null,{},[],[[]]],"":{"b":"x"},"a":0}',
  ' [ "q\\"\\\\\\/\\b\\f\\n\\r\\t\\u00e9\\ud83d\\ude00😀\\ud83d!\\ud83d\\n" ,\r\n\t{ "k\\n" : 0 } ] ',
  '{"__proto__":{"polluted":1},"constructor":[{"__proto__":2}]}',
  '"only a string"',
  "-12.5",
  "null",
];

test.for(TEXTS)("%s gives what JSON.parse does, wherever it is cut", (text) => {
  const cuts = Array.from(text, (_, at) => [text.slice(0, at), text.slice(at)]);
  for (const chunks of [...cuts, text.split("")]) {
    const json = new PartialJson();
    const seen = chunks.map(
      (chunk) => (json.push(chunk), [json.value, JSON.stringify(json.value)]),
    );
    json.end();
    expect(json.isComplete).toBe(true);
    expect(JSON.stringify(json.value)).toBe(JSON.stringify(JSON.parse(text)));
    for (const [value, then] of seen) expect(JSON.stringify(value)).toBe(then);
  }
  expect({}.polluted).toBeUndefined();
});

test.for([
  ["", undefined],
  ['{"na', {}],
  ['{"name":', {}],
  ['{"name":"Os', { name: "Os" }],
  ['{"name":"Os\\', { name: "Os" }],
  ['{"name":"a\\ud83d\\ude', { name: "a" }],
  ["[1,-", [1]],
  ["[1,2.", [1, 2]],
  ['[{"ok":tr', [{ ok: true }]],
])("%s shows as %j", ([text, value]) => {
  expect(read(text).value).toEqual(value);
  expect(read(text).isComplete).toBe(false);
});

test("what has not changed keeps its identity", () => {
  const json = read('{"done":{"a":1},"list":[{"b":2');
  const first = json.value;
  json.push("} ,");
  expect(json.value).toBe(first);
  json.push('{"c":"x');
  expect(json.value.list).toEqual([{ b: 2 }, { c: "x" }]);
  expect(json.value.done).toBe(first.done);
  expect(json.value.list[0]).toBe(first.list[0]);
  const last = json.value;
  json.push('"}]}');
  expect(json.value).toBe(last);
});

test.for([
  '{"a":1,}',
  "[1,]",
  '{"a" 1}',
  "[1}",
  '["\\x"]',
  "[01]",
  "[tru]",
  "{} x",
  "[".repeat(600),
])("%.12s is refused", (text) => {
  expect(read(text).problem).toBeTruthy();
  expect(read(text).isComplete).toBe(false);
});

test("JSON in a Markdown fence is read, wherever it is cut", () => {
  const text = '\n```json\n{"code": "a ``` b "}\n```\n';
  for (let at = 0; at < text.length; at++) {
    const reply = new JsonReply(() => {});
    reply.append(text.slice(0, at));
    reply.append(text.slice(at));
    expect([reply.json.isComplete, reply.json.value]).toEqual([true, { code: "a ``` b " }]);
  }
});
