// Schemas as Zod, MCP servers and OpenAPI write them.

import { turn } from "millrace/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import {
  callsOf,
  collect,
  DIALECTS,
  failure,
  ofType,
  setUp,
  simpleTool,
} from "../support/agent.js";

const holding = (field, more) => ({ type: "object", properties: { v: field }, ...more });
const tree = z.object({
  name: z.string(),
  get children() {
    return z.array(tree);
  },
});
const union = z.discriminatedUnion("op", [
  z.object({ op: z.literal("move"), to: z.string() }),
  z.object({ op: z.literal("stop"), force: z.boolean().optional() }),
]);

/** A schema, input that fits it, and input that does not. */
const SCHEMAS = {
  "a union at the root": [union, { op: "move", to: "x" }, { op: "move" }],
  "a choice of required fields": [
    {
      type: "object",
      properties: { id: {}, url: {} },
      oneOf: [{ required: ["id"] }, { required: ["url"] }],
    },
    { id: 1 },
    { id: 1, url: "x" },
  ],
  "an intersection": [
    {
      allOf: [{ $ref: "#/definitions/A" }, { required: ["v"] }],
      definitions: { A: holding({ type: "string" }) },
    },
    { v: "x" },
    {},
  ],
  "a tuple": [z.object({ v: z.tuple([z.number(), z.string()]) }), { v: [1, "a"] }, { v: ["a", 1] }],
  "a draft 7 tuple": [
    holding({ type: "array", items: [{ type: "number" }], additionalItems: false }),
    { v: [1] },
    { v: [1, 2] },
  ],
  "a list of anything": [holding({ type: "array" }), { v: [1, "a"] }, { v: 1 }],
  recursion: [
    tree,
    { name: "a", children: [{ name: "b", children: [] }] },
    { name: "a", children: [{}] },
  ],
  "OpenAPI's components": [
    {
      $ref: "#/components/schemas/Pet",
      components: { schemas: { Pet: holding({ const: "cat" }) } },
    },
    { v: "cat" },
    { v: "dog" },
  ],
  "a reference into a tuple": [
    { properties: { t: { items: [{ type: "number" }] }, v: { $ref: "#/properties/t/items/0" } } },
    { v: 1 },
    { v: "a" },
  ],
  "a reference by id": [
    holding({ $id: "Node", type: "object", properties: { next: { $ref: "Node" } } }),
    { v: { next: {} } },
    { v: { next: 1 } },
  ],
  nullable: [holding({ type: "string", enum: ["a"], nullable: true }), { v: null }, { v: "b" }],
  "a nullable reference": [
    holding({ $ref: "#/$defs/N", nullable: true }, { $defs: { N: { type: "number" } } }),
    { v: null },
    { v: "a" },
  ],
  "draft 4's bounds": [
    holding({ type: "number", minimum: 0, exclusiveMinimum: true }),
    { v: 0.5 },
    { v: 0 },
  ],
  "required on the field": [holding({ type: "STRING", required: true }), { v: "a" }, {}],
  "nulls for keywords": [
    holding({ type: "string", enum: null }, { required: null }),
    { v: "a" },
    { v: 1 },
  ],
  "OpenAPI's examples": [
    holding(holding({ type: "number" }, { example: { id: 1 } }), {
      example: { id: 1 },
      "x-meta": { id: "http://" },
    }),
    { v: { v: 1 } },
    { v: { v: "a" } },
  ],
  "fields named like keywords": [
    {
      type: "object",
      properties: { id: { type: "number" }, nullable: { type: "boolean" }, const: {} },
    },
    { id: 1, nullable: true },
    { nullable: 1 },
  ],
};

async function call(inputSchema, inputs, options) {
  const calls = inputs.map((input) => ({ name: "t", input }));
  const tools = { t: simpleTool(() => "ran", { inputSchema }), other: simpleTool(() => "ran") };
  const { agent, requests } = setUp([turn.toolCalls(calls), turn.text("Done.")], {
    tools,
    ...options,
  });
  const { events, result, error } = await collect(agent.stream("Hi"));
  expect(error).toBeUndefined();
  const outcomes = callsOf(result).map((part) => part.output ?? part.errorText);
  return { outcomes, requests, notices: ofType(events, "notice").map(({ text }) => text) };
}

describe.each(Object.entries(SCHEMAS))("%s", (_, [schema, good, bad]) => {
  test("is taken as a tool's input in every dialect, and still checked", async () => {
    for (const dialect of DIALECTS) {
      const { outcomes, notices } = await call(schema, [good, bad], { dialect });
      expect(outcomes).toEqual(["ran", expect.stringContaining("Invalid input")]);
      expect(notices).toEqual([]);
    }
  });

  test("is taken as output by every maker, and still checked", async () => {
    for (const settings of [
      { model: "gpt-5" },
      { model: "claude-sonnet-5" },
      { model: "gemini-3.5-flash", dialect: "gemini" },
      { model: "us.anthropic.claude-opus-5", dialect: "bedrock" },
    ]) {
      const turns = [bad, good].map((value) => turn.text(JSON.stringify(value)));
      const { agent, requests } = setUp(turns, {
        ...settings,
        output: { schema, mode: "every-turn" },
      });
      expect((await agent.send("Hi")).output).toEqual(good);
      expect(requests).toHaveLength(2);
    }
  });
});

test("a union at the root keeps its fields, and says which go together", async () => {
  const { requests } = await call(union, [{ op: "stop" }]);
  expect(requests[0].body.tools[0].function.parameters).toEqual({
    type: "object",
    description: 'Give the fields of one of these: {op: "move", to} or {op: "stop", force?}.',
    properties: {
      op: { anyOf: ["move", "stop"].map((value) => ({ type: "string", const: value })) },
      to: { type: "string" },
      force: { type: "boolean" },
    },
    required: ["op"],
  });
});

test.each([
  [String.raw`^[\w-.]+$`, "a-b.c", "a b"],
  [String.raw`^\d{3}\-\_\@$`, "123-_@", "12-_@"],
  [String.raw`^{\w+}$`, "{a}", "a"],
  [String.raw`\A(?P<x>a{,2})(?P=x)\Z`, "aaaa", "aaa"],
  [String.raw`(?i)^ab[c-e\d]$`, "aBD", "abf"],
  [String.raw`^\p{L}+$`, "Åse", "1"],
])("the pattern %s is understood", async (pattern, good, bad) => {
  const { outcomes } = await call(holding({ type: "string", pattern }), [{ v: good }, { v: bad }]);
  expect(outcomes).toEqual(["ran", expect.stringContaining("pattern")]);
});

test.each([
  ["a reference to nothing", holding({ $ref: "https://schemas.test/a.json" })],
  ["a broken pattern", holding({ pattern: "(" })],
  ["an unknown type", holding({ type: "file" })],
  ["no object", { type: "string" }],
  ["only a reference to itself", { $ref: "#" }],
  ["a type that JSON lacks", z.object({ v: z.date() })],
])("a tool whose schema has %s is left out, and named", async (_, schema) => {
  const { outcomes, requests, notices } = await call(schema, [{ v: "a" }]);
  expect(notices).toEqual([expect.stringContaining('The tool "t" is left out')]);
  expect(requests[0].body.tools).toMatchObject([{ function: { name: "other" } }]);
  expect(outcomes).toEqual(['Unknown tool "t". The tools are: other.']);
});

test("references that fan out are each read once", async () => {
  const $defs = { d60: holding({ type: "string" }) };
  for (let n = 0; n < 60; n++) {
    $defs[`d${n}`] = { anyOf: [{ $ref: `#/$defs/d${n + 1}` }, { $ref: `#/$defs/d${n + 1}` }] };
  }
  const tools = { t: simpleTool(() => "", { inputSchema: { $ref: "#/$defs/d0", $defs } }) };
  const { agent, requests } = setUp([turn.text("Hi")], { tools });
  await agent.send("Hi");
  expect(requests[0].body.tools[0].function.parameters.properties).toEqual({
    v: { type: "string" },
  });
});

test("a schema that fails only on use is not the model's fault", async () => {
  const endless = holding({ $ref: "#/$defs/a" }, { $defs: { a: { $ref: "#/$defs/a" } } });
  const { outcomes, notices } = await call(endless, [{ v: 1 }]);
  expect(outcomes).toEqual([expect.stringContaining("its own schema is faulty")]);
  expect(notices).toEqual([expect.stringContaining("`tools.t.inputSchema` cannot be used")]);
});

test("a schema that the run cannot do without fails it by name", async () => {
  const broken = holding({ $ref: "#/nowhere" });
  const tools = { t: simpleTool(() => "", { inputSchema: broken }) };
  for (const [options, field] of [
    [{ output: { schema: broken } }, "output.schema"],
    [{ tools, toolChoice: { toolName: "t" } }, "tools.t.inputSchema"],
  ]) {
    const error = await failure(setUp([], options).agent.send("Hi"));
    expect(error).toMatchObject({
      code: "invalid_options",
      message: expect.stringContaining(field),
    });
  }
});

test("Claude's JSON mode is used up to its limits", async () => {
  const optional = (count) =>
    z.object(
      Object.fromEntries(Array.from({ length: count }, (_, n) => [`f${n}`, z.string().optional()])),
    );
  async function formatFor(schema) {
    const output = { schema, mode: "every-turn", maxRetries: 0 };
    const { agent, requests } = setUp([turn.text("{}")], { model: "claude-sonnet-5", output });
    await collect(agent.stream("Hi"));
    expect(requests).toHaveLength(1);
    return requests[0].body.output_config?.format.schema;
  }
  expect(await formatFor(optional(24))).toBeDefined();
  for (const schema of [optional(25), tree, z.object({ v: z.any() })]) {
    expect(await formatFor(schema)).toBeUndefined();
  }
  const { properties } = await formatFor(
    z.object({ id: z.nanoid().describe("Id"), to: z.email() }),
  );
  expect(properties.id).toEqual({
    type: "string",
    description: expect.stringMatching(/^Id .*nanoid/),
  });
  expect(properties.to.format).toBe("email");
});

test.each(["openai-chat", "anthropic"])(
  "in %s, no tool runs on a rounded integer",
  async (dialect) => {
    const exact = [
      "9007199254740992",
      "1790000000000000000",
      "0.12345678901234567891",
      '"\\"17900000000000001234"',
    ];
    const rounded = ["9007199254740993", "[-1790000000000000123]"];
    const inputs = [...exact, ...rounded].map((value) => `{"id":${value}}`);
    const { outcomes } = await call({ type: "object" }, inputs, { dialect });
    expect(outcomes).toEqual([
      ...exact.map(() => "ran"),
      expect.stringContaining("9007199254740993 is too large"),
      expect.stringContaining("1790000000000000123 is too large"),
    ]);
  },
);
