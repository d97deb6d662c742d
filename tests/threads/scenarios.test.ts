// One table of scenarios, which must give the same thread wherever it is kept and however it is driven.

import "fake-indexeddb/auto";
import { JSDOM } from "jsdom";
import { mockModel } from "millrace/testing";
import { afterAll, describe, expect, test, vi } from "vitest";
import { agentOn, deferred, simpleTool } from "../support/agent.js";
import { textOf } from "../ts/chat-support.js";
import { HOMES, INTERFACES, opened } from "./homes.js";
import { SCENARIOS } from "./scenarios.js";

const { window } = new JSDOM("", { pretendToBeVisual: true });
vi.stubGlobal("window", window).stubGlobal("document", window.document);
afterAll(() => window.close());

const poll = (read) => expect.poll(read, { interval: 2 });

function summaryOf({ messages, branches, queue, threads, error }) {
  const lineOf = (message) => {
    const { index, count } = branches[message.id];
    const { reason, rating } = message.metadata?.millrace ?? {};
    const calls = message.parts.filter(({ toolCallId }) => toolCallId);
    const words = [
      textOf(message),
      count > 1 && `(${index + 1}/${count})`,
      message.status === "complete" ? "" : (reason ?? message.status),
      rating,
      ...calls.map(({ type, state }) => `${type.slice("tool-".length)}:${state}`),
    ];
    return words.filter(Boolean).join(" ");
  };
  return {
    messages: messages.map(lineOf),
    queue: queue.map(textOf),
    title: threads[0]?.title,
    error: error?.code,
  };
}

/** What the scenarios are written in. */
function stepsOn(view, gate) {
  const say = (text) => view().sendMessage(text);
  const find = (text) => [...view().messages, ...view().queue].find((one) => textOf(one) === text);
  async function idOf(text) {
    await poll(() => find(text)).toBeDefined();
    return find(text).id;
  }
  return {
    view,
    say,
    idOf,
    async stopAt(text, queued = []) {
      void say("A");
      await idOf(text);
      for (const other of queued) void say(other);
      await view().stop();
    },
    /** The model answers the first message only once the second has been queued where it is kept. */
    async queueBehind(first, second) {
      gate.close();
      const sending = say(first);
      void say(second);
      await poll(() => gate.isQueued(second)).toBe(true);
      gate.open();
      await sending;
    },
    async approve(approved) {
      await poll(() => view().pending).toHaveLength(1);
      await view().addToolApprovalResponse({ id: view().pending[0].id, approved });
    },
  };
}

describe.each(Object.keys(HOMES))("in %s", (home) => {
  describe.each(Object.keys(INTERFACES))("through %s", (name) => {
    test.each(SCENARIOS)("$name", async ({ turns, agent, chat: chatOptions, play, thread }) => {
      const model = mockModel(turns, { strict: true });
      let barrier;
      const fetch = async (...values) => (await barrier?.promise, model(...values));
      const tools = { pay: simpleTool(() => "paid", { needsApproval: true }) };
      const options = HOMES[home](agentOn(fetch, { tools, ...agent }));
      const chat = await opened({ ...options, ...chatOptions });
      const view = INTERFACES[name](chat);
      const gate = {
        close: () => (barrier = deferred()),
        open: () => barrier.resolve(),
        isQueued: async (text) => JSON.stringify(await options.kept()).includes(`"${text}"`),
      };

      await play(stepsOn(view, gate));
      const expected = { queue: [], error: undefined, ...thread };
      await poll(() => summaryOf(view())).toEqual(expected);
      await chat.settled();
      expect([summaryOf(chat.getState()), model.requests.length]).toEqual([expected, turns.length]);
      chat.dispose();
      expect(summaryOf((await opened(options)).getState())).toEqual(expected);
    });
  });
});
