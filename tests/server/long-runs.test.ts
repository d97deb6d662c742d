import { createChat } from "millrace";
import { connect } from "millrace/remote";
import { createHandler, memoryStore } from "millrace/server";
import { turn } from "millrace/testing";
import { expect, onTestFinished, test } from "vitest";
import { callsOf, setUp, simpleTool } from "../support/agent.js";
import { fetchOf, secret } from "../support/handler.js";

async function run(steps) {
  const calls = Array.from({ length: steps }, (_, step) => turn.toolCall("count", { step }));
  const tools = { count: simpleTool(({ step }) => step) };
  const { agent } = setUp([...calls, turn.text("Done")], { tools, maxSteps: 999 });
  const store = memoryStore();
  let written = 0;
  function write(userId, change) {
    written += JSON.stringify(change).length;
    return store.write(userId, change);
  }
  /** Each has a process of its own, which must read the thread from the store. */
  async function open() {
    const options = { secret, authorize: () => "user", store: { ...store, write } };
    const fetch = fetchOf(createHandler(agent, options));
    const url = "http://app.test/chat";
    const chat = createChat({
      agent: connect({ protocol: "millrace", url, threads: "server", fetch }),
    });
    onTestFinished(chat.dispose);
    await chat.settled();
    return chat;
  }
  const chat = await open();
  await chat.sendMessage("Go");
  await chat.settled();
  const { messages } = (await open()).getState();
  expect(messages).toEqual(chat.getState().messages);
  expect(callsOf({ messages }).map(({ output }) => output)).toEqual([...Array(steps).keys()]);
  return written;
}

test("ten times the steps write at most twelve times the bytes, and are read back whole", async () => {
  expect(await run(200)).toBeLessThan(12 * (await run(20)));
});
