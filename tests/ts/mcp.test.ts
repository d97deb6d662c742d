import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { turn } from "millrace/testing";
import { mcpTools } from "millrace/tools";
import { afterAll, beforeAll, expect, test } from "vitest";
import { callsOf, collect, deferred, never, ofType, setUp } from "../support/agent.js";
import { serve } from "../support/server.js";

const text = (words) => ({ content: [{ type: "text", text: words }] });
const [started, cancelled, progressSeen] = [deferred(), deferred(), deferred()];

const behaviours = {
  "files.read": ({ path }) => text(`Contents of ${path}`),
  "files/read": () => text("The other one"),
  ["9" + "x".repeat(80)]: () => text("Long"),
  fail: () => ({ ...text("No such file"), isError: true }),
  draw: () => ({ content: [{ type: "image", mimeType: "image/png", data: "AAAA" }] }),
  async count(_, { _meta: { progressToken }, sendNotification }) {
    await sendNotification({
      method: "notifications/progress",
      params: { progressToken, progress: 1, total: 2 },
    });
    await progressSeen.promise;
    return text("Counted");
  },
  hang(_, { signal }) {
    signal.addEventListener("abort", cancelled.resolve);
    started.resolve();
    return never;
  },
};

const client = new Client({ name: "test", version: "1" });
let http;

beforeAll(async () => {
  const server = new Server({ name: "test", version: "1" }, { capabilities: { tools: {} } });
  const all = Object.keys(behaviours).map((name) => ({ name, inputSchema: { type: "object" } }));
  server.setRequestHandler(ListToolsRequestSchema, ({ params }) => {
    const end = Number(params?.cursor ?? 0) + 3;
    return { tools: all.slice(end - 3, end), nextCursor: end < all.length ? `${end}` : undefined };
  });
  server.setRequestHandler(CallToolRequestSchema, ({ params }, extra) =>
    behaviours[params.name](params.arguments, extra),
  );
  const transport = new WebStandardStreamableHTTPServerTransport({
    sessionIdGenerator: () => "one",
  });
  await server.connect(transport);
  http = await serve((request) => transport.handleRequest(request));
  await client.connect(new StreamableHTTPClientTransport(new URL(http.url)));
});

afterAll(async () => {
  await client.close();
  await http.close();
});

async function calling(name, input, options = { needsApproval: false }) {
  const tools = await mcpTools(client, options);
  return setUp([turn.toolCall(name, input), turn.text("Done")], { tools, dialect: "anthropic" });
}

test("every page is listed, under names that are valid and distinct", async () => {
  const names = Object.keys(await mcpTools(client));
  expect(names).toHaveLength(7);
  expect(names.slice(0, 2)).toEqual(["files_read", "files_read_2"]);
  for (const name of names) expect(name).toMatch(/^[A-Za-z_][\w-]{0,63}$/);
});

test("a call needs approval, and then goes to the tool's real name", async () => {
  const { agent, requests } = await calling("files_read", { path: "a.txt" }, {});
  const { messages, pending } = await agent.send("Go");
  await agent.resume(messages, { replies: [{ toolCallId: pending[0].id, approved: true }] }).result;
  expect(requests[1].body.messages.at(-1).content[0].content).toBe("Contents of a.txt");
});

test("isError is an error result", async () => {
  const result = await (await calling("fail")).agent.send("Go");
  expect(callsOf(result)).toMatchObject([{ state: "output-error", errorText: "No such file" }]);
});

test("an image reaches the model as an image", async () => {
  const { agent, requests } = await calling("draw");
  await agent.send("Go");
  expect(requests[1].body.messages.at(-1).content[0].content.at(-1)).toMatchObject({
    type: "image",
    source: { media_type: "image/png", data: "AAAA" },
  });
});

test("progress is reported while the tool runs", async () => {
  const onEvent = (event) => event.type === "tool.update" && progressSeen.resolve();
  const { events, result } = await collect(
    (await calling("count")).agent.stream("Go", { onEvent }),
  );
  expect(ofType(events, "tool.update")).toMatchObject([{ output: { progress: 1, total: 2 } }]);
  expect(callsOf(result)[0].output).toEqual(text("Counted"));
});

test("a stop cancels the call on the server", async () => {
  const run = (await calling("hang")).agent.stream("Go");
  await started.promise;
  run.abort();
  await cancelled.promise;
  expect((await run.result).status).toBe("aborted");
});
