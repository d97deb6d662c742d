// The guides' programs that need no browser. The others are in tests/browser/guides.test.ts.

import { calcPrice } from "@pydantic/genai-prices";
import { createChat } from "millrace";
import { connect } from "millrace/remote";
import { turn } from "millrace/testing";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { startPostgres } from "../../scripts/lib/postgres.mjs";
import { followGuides, serveModel, serveSessions } from "../support/guide.js";

test("a first chat streams in a terminal, and remembers what was said", async () => {
  const { env, requests } = await serveModel([turn.text("Hello, Ada."), turn.text("You are Ada.")]);
  const program = followGuides("first-chat").node(["chat.mjs"], env);

  program.child.stdin.end("I am Ada\n\nWho am I?\n");

  expect([await program.exited, program.output]).toEqual([
    0,
    "> Hello, Ada.\n> \n> You are Ada.\n> ",
  ]);
  expect(requests[1].body.messages.map(({ content }) => content)).toEqual([
    "Be brief.",
    "I am Ada",
    "Hello, Ada.",
    "Who am I?",
  ]);
});

test("work that outlives a turn survives its crash test", async () => {
  const program = followGuides("long-tasks").node(["--test", "--test-reporter=tap"]);
  expect(await program.exited, program.output).toBe(0);
  expect(program.output).toContain("# pass 1");
});

test("the tests of an agent pass", async () => {
  const program = followGuides("testing-an-agent").node(["--test", "--test-reporter=tap"]);

  expect(await program.exited, program.output).toBe(0);
  expect(program.output).toContain("# pass 4\n");
});

describe("billing and rate limits", () => {
  let database, pool;
  beforeAll(async () => {
    database = await startPostgres();
    pool = new pg.Pool({ connectionString: database.url });
  }, 600_000);
  afterAll(async () => {
    await pool?.end();
    await database?.close();
  });

  async function start(turns) {
    const { env, requests } = await serveModel(turns);
    const server = await followGuides(
      ["production-server", "The server"],
      "billing-and-rate-limits",
    ).startServer({ ...env, ...(await serveSessions()), DATABASE_URL: database.url });
    const chatOf = (cookie) =>
      createChat({
        agent: connect({
          protocol: "millrace",
          url: server.url,
          threads: "server",
          headers: { cookie },
        }),
      });
    async function errorOf(chat) {
      await chat.sendMessage("Hi");
      return chat.getState().error;
    }
    return { requests, chatOf, errorOf };
  }

  async function costsOf(userId) {
    const { rows } = await pool.query("SELECT cost FROM ledger WHERE user_id = $1", [userId]);
    return rows.map(({ cost }) => Number(cost));
  }

  test("a user is charged for each request, stopped or not, until the credit is gone", async () => {
    const usage = { inputTokens: 1_000_000, cacheReadTokens: 200_000, outputTokens: 200_000 };
    const turns = [turn.text("Dear.", { usage }), turn.hold("A long reply that is stopped")];
    const { requests, chatOf, errorOf } = await start(turns);

    const spender = chatOf("user=a");
    expect(await errorOf(spender)).toBeUndefined();
    const tokens = { input_tokens: 1_000_000, cache_read_tokens: 200_000, output_tokens: 200_000 };
    expect(await costsOf("a")).toEqual([calcPrice(tokens, "gpt-5.5").total_price]);
    expect(await errorOf(spender)).toMatchObject({
      status: 402,
      message: "Your credit is used up.",
    });
    expect(requests).toHaveLength(1);

    const chat = chatOf("user=b");
    chat.listen(({ type }) => type === "text.delta" && chat.stop());
    await chat.sendMessage("Hi");
    await expect.poll(async () => (await costsOf("b"))[0], { timeout: 30_000 }).toBeGreaterThan(0);
  });

  test("the eleventh message of a minute is told how long to wait", async () => {
    const { requests, chatOf, errorOf } = await start(() => turn.text("Hello."));
    const chat = chatOf("user=c");

    for (let count = 0; count < 10; count++) expect(await errorOf(chat)).toBeUndefined();

    expect(await errorOf(chat)).toMatchObject({ status: 429, retryAfterMs: 60_000 });
    expect(requests).toHaveLength(10);
    expect(await errorOf(chatOf("user=d"))).toBeUndefined();
  });
});

test("staff take a conversation over and hand it back, and an auditor only reads", async () => {
  const turns = [
    turn.toolCall("callPerson", {}),
    turn.text("One moment."),
    turn.text("Welcome back."),
  ];
  const { env, requests } = await serveModel(turns);
  const database = await startPostgres();
  onTestFinished(database.close);
  const { url } = await followGuides(["production-server", "The server"], "hand-off").startServer({
    ...env,
    ...(await serveSessions()),
    DATABASE_URL: database.url,
  });
  async function chatOf(cookie) {
    const address = `${url}/api/chat?customer=customer7`;
    const chat = createChat({
      agent: connect({
        protocol: "millrace",
        url: address,
        threads: "server",
        headers: { cookie },
      }),
    });
    onTestFinished(() => chat.dispose());
    await chat.settled();
    return chat;
  }
  const customer = await chatOf("user=customer7");
  await customer.sendMessage("A person, please");
  expect(customer.getState().autoReply).toBe(false);
  const [staff, auditor] = [
    await chatOf("user=s; role=staff"),
    await chatOf("user=a; role=auditor"),
  ];
  await staff.sendMessage("I am here");
  await auditor.sendMessage("Me too");
  expect(auditor.getState().error.status).toBe(403);

  const handBack = (cookie) =>
    fetch(`${url}/api/auto-reply?customer=customer7`, {
      method: "POST",
      headers: { cookie },
      body: JSON.stringify({ threadId: staff.getState().threadId, autoReply: true }),
    });
  expect((await handBack("user=customer7")).status).toBe(403);
  expect((await handBack("user=s; role=staff")).status).toBe(204);
  await customer.sendMessage("Thanks");
  await expect
    .poll(() => JSON.stringify(requests[2]?.body.messages), { timeout: 30_000 })
    .toMatch(/not by you.*I am here.*Thanks/);
}, 120_000);
