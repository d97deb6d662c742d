// Another project's client lists, answers and cancels tasks, and goes on chatting meanwhile.

import { describe, expect, test, vi } from "vitest";
import { simpleTool } from "../support/agent.js";
import { leadModel, poll, textOf, worker } from "../tasks/support.js";
import { API, fetchVia, site, stockAgent, stockChat } from "./clients.js";

const CLIENTS = {
  aiSdk(route) {
    const chat = stockChat(7, route);
    return (text) => chat.sendMessage({ text });
  },
  agUi: (route) => stockAgent(route).say,
};

describe.each(Object.keys(CLIENTS))("handler.%s", (name) => {
  function open(tools, options?) {
    const { handler, stored } = site([], { fetch: leadModel(), tools }, options);
    const ask = (body?, user?) =>
      fetchVia(handler[name], { user })(
        `${API}/t/tasks`,
        body && {
          method: "POST",
          headers: { "content-type": "application/json" },
          body: JSON.stringify(body),
        },
      );
    const list = async (user?) => (await ask(undefined, user)).json();
    const texts = async () => (await stored()).messages.map(textOf);
    return { say: CLIENTS[name](handler[name]), ask, list, texts };
  }

  test("a background sub-agent's approval is answered after later messages", async () => {
    const work = vi.fn();
    const job = worker(1, work, { background: true, tool: { needsApproval: true } });
    const { say, ask, list, texts } = open({ job });
    await say("do job:owls");
    await poll(list).toMatchObject([{ status: "waiting", pending: [{ toolName: "work" }] }]);
    await say("Hello");
    const [{ toolCallId }] = (await list())[0].pending;
    expect((await ask({ toolCallId, approved: true }, "bob")).status).toBe(404);
    expect(await list("bob")).toEqual([]);
    expect((await ask({ toolCallId, approved: true })).status).toBe(200);
    await poll(async () => (await texts()).at(-1)).toMatch(/Found owls$/);
    await ask({ toolCallId, approved: true });
    expect(work).toHaveBeenCalledOnce();

    // The client has not seen the turn that the result began, which must not be lost.
    await say("Thanks");
    await poll(async () => (await texts()).slice(-3)).toEqual([
      expect.stringMatching(/Found owls$/),
      "Thanks",
      "Echo: Thanks",
    ]);
  });

  test("the owner can cancel, but neither approve for a role nor answer a deferred call", async () => {
    const { say, ask, list } = open({
      refund: simpleTool(() => "Refunded", { approver: "supervisor" }),
      ship: simpleTool((_, { defer }) => defer()),
    });
    await say("do refund ship");
    const tasks = await list();
    const [refund, ship] = ["refund", "ship"].map(
      (tool) => tasks.find(({ toolName }) => toolName === tool).id,
    );
    expect((await ask({ toolCallId: refund, approved: true })).status).toBe(403);
    expect((await ask({ toolCallId: ship, output: "Sent" })).status).toBe(403);
    expect((await ask({ approved: true })).status).toBe(400);
    expect(await (await ask({ cancel: refund })).json()).toContainEqual(
      expect.objectContaining({ id: refund, status: "cancelled" }),
    );
  });

  test("tasks need a store", async () => {
    expect((await open({}, { store: false }).ask()).status).toBe(400);
  });
});
