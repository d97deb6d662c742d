import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { inputRequired } from "@modelcontextprotocol/server";
import { createChat } from "millrace";
import { createHandler } from "millrace/server";
import { memoryStorage } from "millrace/storage";
import { turn } from "millrace/testing";
import { mcpTools } from "millrace/tools";
import { describe, expect, test } from "vitest";
import { callsOf, deferred, setUp } from "../support/agent.js";
import { connected, connectedStateless, text } from "../support/mcp.js";
import { clientOf } from "../support/surfaces.js";

const asking = { capabilities: { elicitation: { form: {} } } };
const free = { needsApproval: false };
const requestedSchema = {
  type: "object",
  properties: { seats: { type: "integer" } },
  required: ["seats"],
};
const question = { message: "How many?", requestedSchema };
const accept = { action: "accept", content: { seats: 2 } };

const script = ({ body }) =>
  body.messages.at(-1).role === "tool" ? turn.text("Done") : turn.toolCall("book");
const agentWith = async (client, options = free, turns = script) =>
  setUp(turns, { tools: await mcpTools(client, options) }).agent;
const answer = (chat, output, at = 0) =>
  chat.addToolOutput({ toolCallId: chat.getState().pending[at].toolCallId, output });
const resultOf = (chat, at = 0) => JSON.parse(callsOf(chat.getState())[at].output.content[0].text);

describe("a server of 2026-07-28", () => {
  const tools = {
    async book({ inputResponses, requestState, notify, _meta }) {
      if (inputResponses) return text(JSON.stringify([requestState(), inputResponses.seats]));
      await notify({
        method: "notifications/progress",
        params: { progressToken: _meta.progressToken, progress: 1 },
      });
      return inputRequired({
        inputRequests: { seats: inputRequired.elicit(question) },
        requestState: "table-7",
      });
    },
  };

  test.each([
    ["in the page", (agent) => agent],
    [
      "behind a handler",
      (agent) =>
        clientOf(
          createHandler(agent, {
            secret: "a secret that is long enough to sign with",
            authorize: () => "user",
          }),
        ),
    ],
  ])(
    "its question follows an approval and progress, and survives a reload, %s",
    async (_, place) => {
      const storage = memoryStorage();
      const open = async () => {
        const agent = await agentWith(await connectedStateless(tools, asking), {});
        const chat = createChat({ agent: place(agent), storage });
        await chat.settled();
        return chat;
      };
      const before = await open();
      await before.sendMessage("Book");
      await before.addToolApprovalResponse({ id: before.getState().pending[0].id, approved: true });
      before.dispose();

      const chat = await open();
      const input = { question: "How many?", elicitation: { requestedSchema, server: "Shop" } };
      expect(chat.getState().pending).toMatchObject([
        { kind: "question", toolName: "book", input },
      ]);
      await answer(chat, accept);
      expect(resultOf(chat)).toEqual(["table-7", accept]);
      expect(chat.getState().messages.at(-1).status).toBe("complete");
    },
  );

  test.each([{ action: "decline" }, { action: "cancel" }])("it is told $action", async (output) => {
    const chat = createChat({ agent: await agentWith(await connectedStateless(tools, asking)) });
    await chat.sendMessage("Book");
    await answer(chat, output);
    expect(resultOf(chat)).toEqual(["table-7", output]);
  });

  test.each([
    ["Two", "`action`"],
    [{ action: "accept", content: { seats: "two" } }, "seats"],
  ])("the answer %j is asked for again", async (output, problem) => {
    const chat = createChat({ agent: await agentWith(await connectedStateless(tools, asking)) });
    await chat.sendMessage("Book");
    await answer(chat, output);
    expect(chat.getState().pending[0].input.elicitation.problem).toContain(problem);
    await answer(chat, accept);
    expect(resultOf(chat)).toEqual(["table-7", accept]);
  });

  test("a round may hold several questions, and requests for the app's own handlers", async () => {
    const inputRequests = {
      a: inputRequired.elicit(question),
      roots: inputRequired.listRoots(),
      b: inputRequired.elicit(question),
    };
    const book = ({ inputResponses }) =>
      inputResponses ? text(JSON.stringify(inputResponses)) : inputRequired({ inputRequests });
    const client = await connectedStateless(
      { book },
      { capabilities: { ...asking.capabilities, roots: {} } },
    );
    client.setRequestHandler("roots/list", () => ({ roots: [] }));
    const chat = createChat({ agent: await agentWith(client) });
    await chat.sendMessage("Book");
    await answer(chat, { action: "decline" }, 1);
    await answer(chat, accept);
    expect(resultOf(chat)).toEqual({ a: accept, b: { action: "decline" }, roots: { roots: [] } });
  });

  test("the app's own handler answers instead", async () => {
    const client = await connectedStateless(tools, asking);
    client.setRequestHandler("elicitation/create", () => accept);
    const chat = createChat({ agent: await agentWith(client) });
    await chat.sendMessage("Book");
    expect(resultOf(chat)).toEqual(["table-7", accept]);
  });
});

describe.each([1, 2])("a server of 2025, with SDK %i", (version) => {
  const book = async ({ elicit }) => text(JSON.stringify(await elicit(question)));

  test("its call stays open for one answer after another, and runs once", async () => {
    let runs = 0;
    const twice = async ({ elicit }) =>
      text(JSON.stringify([++runs, await elicit(question), await elicit(question)]));
    const { client } = await connected(version, { book: twice }, asking);
    const chat = createChat({ agent: await agentWith(client) });
    await chat.sendMessage("Book");
    await answer(chat, accept);
    await answer(chat, { action: "decline" });
    expect(resultOf(chat)).toEqual([1, accept, { action: "decline" }]);
  });

  test("two calls of one step each get their own answer", async () => {
    const { client } = await connected(version, { book }, asking);
    const turns = [turn.toolCalls([{ name: "book" }, { name: "book" }]), turn.text("Done")];
    const chat = createChat({ agent: await agentWith(client, free, turns) });
    await chat.sendMessage("Book");
    await answer(chat, { action: "cancel" }, 1);
    await answer(chat, accept);
    expect([resultOf(chat, 0), resultOf(chat, 1)]).toEqual([accept, { action: "cancel" }]);
  });

  test("where the request is gone, as after a reload, the outcome is unknown", async () => {
    let runs = 0;
    const { client } = await connected(version, { book: (tools) => (runs++, book(tools)) }, asking);
    const agent = await agentWith(client);
    const { messages, pending } = await agent.send("Book");
    const replies = [{ toolCallId: pending[0].toolCallId, output: accept }];
    await agent.resume(messages, { replies }).result;
    const [call] = callsOf(await agent.resume(messages, { replies }).result);
    expect(call).toMatchObject({ errorText: expect.stringContaining("outcome is unknown") });
    expect(runs).toBe(1);
  });

  test("a question that could be for either of two chats is shown in neither", async () => {
    const both = deferred();
    let started = 0;
    const meet = async (tools) => (
      ++started === 2 && both.resolve(),
      await both.promise,
      book(tools)
    );
    const { client } = await connected(version, { book: meet }, asking);
    const agent = await agentWith(client);
    for (const result of await Promise.all([agent.send("One"), agent.send("Two")])) {
      expect(callsOf(result)[0].errorText).toContain("cannot tell which call");
    }
  });

  test.each(["before", "after", "fallback"])(
    "the app's own handler answers instead: %s",
    async (when) => {
      const { client } = await connected(version, { book }, asking);
      const set = () =>
        client.setRequestHandler(
          version === 1 ? ElicitRequestSchema : "elicitation/create",
          () => accept,
        );
      if (when === "before") set();
      if (when === "fallback") client.fallbackRequestHandler = async () => accept;
      const chat = createChat({ agent: await agentWith(client) });
      if (when === "after") set();
      await chat.sendMessage("Book");
      expect(resultOf(chat)).toEqual(accept);
    },
  );
});
