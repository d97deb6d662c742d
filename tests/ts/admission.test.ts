// Who a handler serves, and how much: `authorize`, `anonymous()`, versions and repeated approvals.

import { createAgent, createChat, tool } from "millrace";
import { anonymous, createHandler, memoryStore, signHistory } from "millrace/server";
import { mockModel, turn } from "millrace/testing";
import { subagent } from "millrace/tools";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { post, secret, user } from "../support/handler.js";
import { clientOf } from "../support/surfaces.js";

const authorize = () => "user";
const agentOn = (fetch, options = {}) =>
  createAgent({ model: "gpt-4o", baseURL: "http://model.test/v1", fetch, ...options });
const ofVersion = (version) => ({
  headers: { "content-type": "application/json", accept: `application/vnd.millrace.v${version}` },
});
const talker = () => mockModel(() => turn.text("Hello"));

describe("options", () => {
  test.each([
    [{ secret }, /`authorize` must be .*`anonymous\(\)`/],
    [{ secret, authorize: anonymous }, /`authorize`/],
    [{ secret: "x", authorize }, /`secret` .* 32 characters.*openssl rand/],
    [{ secret: [secret, "older"], authorize }, /`secret`/],
    [{ authorize }, /`secret`/],
  ])("%o is refused, with the remedy", (options, message) => {
    expect(() => createHandler(agentOn(talker()), options)).toThrow(message);
  });

  test.each([{ maxTurns: 0 }, { maxTurns: "5" }, { maxTurn: 5 }, { windowMs: Infinity }])(
    "anonymous(%o) is refused",
    (options) => expect(() => anonymous(options)).toThrow(`\`${Object.keys(options)[0]}\``),
  );

  test("the factory gets the author and context that `authorize` gives", async () => {
    const factory = vi.fn(() => agentOn(talker()));
    const [author, context] = [{ id: "s2", name: "Support" }, { plan: "pro" }];
    const identity = { userId: "c7", author: { ...author, email: "s@shop.test" }, context };
    await clientOf(createHandler(factory, { secret, authorize: () => identity })).send("Hi");

    const [, userId, given] = factory.mock.calls[0];
    expect([userId, given.author, given.context]).toEqual(["c7", author, context]);
  });

  test("a caller who may only read gets no turn", async () => {
    const model = talker();
    const authorize = () => ({ userId: "c7", readOnly: true });
    const handler = createHandler(agentOn(model), { secret, authorize });

    expect((await post(handler, { messages: [user("Hi")] })).status).toBe(403);
    expect(model.requests).toEqual([]);
  });

  test.each([[true], [{}], [{ userId: "" }], [{ id: "a" }], [7]])(
    "%o is no user",
    async (given) => {
      const handler = createHandler(agentOn(talker()), { secret, authorize: () => given });

      expect((await post(handler, { messages: [user("Hi")] })).status).toBe(401);
    },
  );
});

describe("anonymous()", () => {
  function site(limits?, options = {}, model = talker(), agentOptions = {}) {
    vi.setSystemTime("2027-01-01T10:15:00Z");
    onTestFinished(() => void vi.useRealTimers());
    const users = [];
    function factory(_, userId, { body }) {
      expect(body).not.toHaveProperty("millraceVisitor");
      users.push(userId);
      return agentOn(model, agentOptions);
    }
    const handler = createHandler(factory, { secret, authorize: anonymous(limits), ...options });
    return { handler, users, model };
  }
  const outcomeOf = (client, text = "Hi") =>
    client.send(text).then(
      () => "ok",
      (error) => error.status,
    );

  test("each visitor has one id, even after two first requests at once", async () => {
    const { handler, users } = site();
    const [first, second] = [clientOf(handler), clientOf(handler)];
    await Promise.all([first.send("One"), first.send("Two")]);
    await first.send("Three");
    await second.send("Four");

    expect(users.map((id) => id === users[0])).toEqual([true, true, true, false]);
  });

  test("an id that was altered is worth nothing, and reaches no event", async () => {
    const { handler, users } = site();
    const [events, ids] = [[], []];
    const client = clientOf(handler, { tamper: (body) => ids.push(body.millraceVisitor) });
    await client.send("Hi", { includeRequests: true, onEvent: (event) => events.push(event) });
    const [id, , mac] = ids[1].split(".");
    const forged = ids[1].replace(id, "0".repeat(24));
    const body = { messages: [user("Hi")], millraceVisitor: forged };
    const answer = await post(handler, body, ofVersion(2));

    expect((await answer.json()).millraceVisitor).not.toMatch(new RegExp(`^(0{24}|${id})`));
    expect(users).toHaveLength(1);
    expect(events.map(({ type }) => type)).toContain("request");
    expect(JSON.stringify(events)).not.toContain(mac);
  });

  test("another client is served at once, and known by its cookie", async () => {
    const { handler, users } = site();
    const first = await post(handler, { messages: [user("Hi")] });
    await first.text();
    const cookie = first.headers.get("set-cookie");
    const headers = { "content-type": "application/json", cookie: `a=b; ${cookie.split(";")[0]}` };
    await (await post(handler, { messages: [user("Hi")] }, { headers })).text();

    expect(cookie).toContain("HttpOnly");
    expect(users).toEqual([users[0], users[0]]);
  });

  test("a visitor's turns are bounded, and those refused cost the others nothing", async () => {
    const { handler } = site({ maxTurns: 2, maxTotalTurns: 3 });
    const [greedy, other] = [clientOf(handler), clientOf(handler)];
    const outcomes = [];
    for (const client of [greedy, greedy, greedy, greedy, other, other])
      outcomes.push(await outcomeOf(client));

    expect(outcomes).toEqual(["ok", "ok", 429, 429, "ok", 429]);
    await expect(other.send("Hi")).rejects.toMatchObject({ retryAfterMs: 45 * 60_000 });
    vi.setSystemTime("2027-01-01T11:00:00Z");
    expect(await outcomeOf(greedy)).toBe("ok");
  });

  test("by default, ever new visitors get 200 turns, and no huge request", async () => {
    const { handler, model } = site();
    const huge = await post(handler, { messages: [user("word ".repeat(60_000), "u")] });
    for (let count = 0; count < 210; count++)
      await (await post(handler, { messages: [user("Hi")] })).text();

    expect(huge.status).toBe(413);
    expect(model.requests).toHaveLength(200);
  });

  test("processes on one store share their counts, and reading is free", async () => {
    const store = memoryStore();
    const [one, two] = [1, 2].map(() => site({ maxTotalTurns: 1 }, { store }).handler);
    const send = (threadId) => ({
      millrace: {
        op: "send",
        threadId,
        requestId: "r",
        parentId: "",
        add: [user("Hi")],
        replyId: "a",
      },
    });
    const first = await post(one, send("t1"));
    await first.text();

    expect([first.status, (await post(two, send("t2"))).status]).toEqual([200, 429]);
    expect((await post(two, { millrace: { op: "list" } })).status).toBe(200);
  });

  test("a reply, a sub-agent's and a title are bounded, and a lower setting stays", async () => {
    const model = mockModel([
      turn.toolCall("helper", { task: "Look" }),
      ...["Found", "Done", "A title"].map((text) => turn.text(text)),
    ]);
    const helper = subagent({ description: "Helps", agent: agentOn(model) });
    const options = { tools: { helper }, maxOutputTokens: 100 };
    const { handler } = site(undefined, { titles: true }, model, options);
    await clientOf(handler).send("Hi");
    await post(handler, { millrace: { op: "title", messages: [user("Hi")] } });

    const caps = model.requests.map(({ body }) => body.max_completion_tokens ?? body.max_tokens);
    expect(caps).toEqual([100, 4096, 100, 4096]);
  });

  test("a history that was signed for no user is good for a visitor", async () => {
    const { handler, model } = site();
    const call = { toolCallId: "c", state: "output-available", input: {}, output: "In stock" };
    const reply = { id: "a", role: "assistant", parts: [{ type: "tool-stock", ...call }] };
    const messages = await signHistory([user("Tea?"), reply], { secret });
    await clientOf(handler).send("Thanks", { messages });

    expect(JSON.stringify(model.requests[0].body)).toContain("In stock");
  });
});

describe("versions", () => {
  const handler = createHandler(agentOn(talker()), {
    secret,
    authorize,
    store: memoryStore(),
    allow: ["history"],
  });
  const newer = async (request) => {
    const { body, headers } = await handler(request);
    return new Response(body, {
      headers: { ...Object.fromEntries(headers), "millrace-version": "3" },
    });
  };

  test.each([
    ["the page", () => clientOf((request) => handler(new Request(request, ofVersion(1))))],
    ["the handler", () => clientOf(newer)],
  ])("if %s is of another, the chat says to reload, and keeps the message", async (_, agentOf) => {
    const chat = createChat({ agent: agentOf() });
    await chat.sendMessage("Typed with care");
    const { error, messages } = chat.getState();

    expect(error).toMatchObject({ code: "unsupported", status: 412, retryable: false });
    expect(error.message).toContain("reload the page");
    expect(messages[0].parts).toMatchObject([{ text: "Typed with care" }]);
  });

  test.each(["list", "checkFile", "title"])("the command %s is checked too", async (op) => {
    const response = await post(handler, { millrace: { op } }, ofVersion(1));

    expect(response.status).toBe(412);
  });
});

describe("an approval that is posted again", () => {
  async function approveAndRepeat(toolsOf, options = {}, toolOptions = {}) {
    const execute = vi.fn(() => "Refunded");
    const model = mockModel(({ body }) =>
      body.messages.at(-1).role === "tool"
        ? turn.text("Done")
        : turn.toolCall(body.tools[0].function.name, { task: "Refund" }),
    );
    const inputSchema = { type: "object" };
    const refund = tool({ inputSchema, needsApproval: true, execute, ...toolOptions });
    const agent = agentOn(model, { tools: toolsOf(refund, model) });
    const handler = (request) => createHandler(agent, { secret, authorize, ...options })(request);
    let last;
    const chat = createChat({ agent: clientOf(handler, { tamper: (body) => (last = body) }) });
    await chat.sendMessage("Refund me");
    for (let rounds = 0; rounds < 2 && chat.getState().pending.length > 0; rounds++) {
      await chat.addToolApprovalResponse({ id: chat.getState().pending[0].id, approved: true });
      await chat.settled();
    }
    const repeat = async (threadId) => (await post(handler, { ...last, threadId })).text();
    return { execute, chat, repeats: await Promise.all(["a", "b", "c"].map(repeat)) };
  }
  const direct = (refund) => ({ refund });

  test("runs nothing, and says that the outcome is unknown", async () => {
    const { execute, repeats } = await approveAndRepeat(direct);

    expect(execute).toHaveBeenCalledOnce();
    for (const text of repeats) expect(text).toContain('"interrupted":true');
  });

  test("runs nothing in a sub-agent that needed approval itself", async () => {
    const { execute } = await approveAndRepeat((refund, model) => ({
      clerk: {
        ...subagent({ description: "Refunds", agent: agentOn(model, { tools: { refund } }) }),
        needsApproval: true,
      },
    }));

    expect(execute).toHaveBeenCalledOnce();
  });

  test("runs an idempotent tool again", async () => {
    const { execute } = await approveAndRepeat(direct, {}, { idempotent: true });

    expect(execute).toHaveBeenCalledTimes(4);
  });

  test("is left to the store, which knows of other processes", async () => {
    const store = { ...memoryStore(), increment: async () => 2 };
    const { execute } = await approveAndRepeat(direct, { store, allow: ["history"] });

    expect(execute).not.toHaveBeenCalled();
  });

  test("is asked for again while the store is down", async () => {
    const store = { ...memoryStore(), increment: () => Promise.reject(new Error("Down")) };
    const onError = vi.fn();
    const { execute, chat } = await approveAndRepeat(direct, {
      store,
      allow: ["history"],
      onError,
    });

    expect(execute).not.toHaveBeenCalled();
    expect(chat.getState().pending).toMatchObject([{ kind: "approval" }]);
    expect(onError).toHaveBeenCalledWith(expect.objectContaining({ code: "storage" }), {
      userId: "user",
      threadId: expect.any(String),
      runId: expect.any(String),
    });
  });
});
