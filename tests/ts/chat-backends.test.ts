// What a chat does for a backend, whatever its protocol.

import { createAgent, createChat } from "millrace";
import { connect } from "millrace/remote";
import { createHandler } from "millrace/server";
import { memoryStorage } from "millrace/storage";
import { mockModel, turn } from "millrace/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { fetchOf } from "../support/handler.js";
import { calls, message, queued, shown, slowTool, texts } from "./chat-support.js";
import { crashOf, watchedStorage } from "./storage-support.js";

const PORT = Symbol.for("millrace.port");

async function open(options) {
  const chat = createChat(options);
  onTestFinished(chat.dispose);
  await chat.settled();
  return chat;
}

/** A backend whose runs are played by a scripted model. */
function backend(turns, fields) {
  const local = createAgent({
    model: "test",
    baseURL: "/v1",
    fetch: mockModel(turns, { strict: true }),
  })[PORT];
  const asked = [];
  const drive = (run) => (
    asked.push(run.request.rejoin ? "rejoin" : run.request.trigger),
    local.drive(run)
  );
  return { asked, agent: { [PORT]: { drive, warm: local.warm, ...fields } } };
}

test("a backend that keeps the threads is sent their actions, and storage is left alone", async () => {
  const names = ["newThread", "switchThread", "renameThread", "deleteThread", "stop", "close"];
  const store = Object.fromEntries(names.map((name) => [name, vi.fn(async () => {})]));
  const { agent } = backend([turn.hold("So")], {
    openThreads: () => store,
    keepsHistory: true,
    lacks: ["edit", "regenerate"],
  });
  const storage = watchedStorage();
  const chat = await open({ agent, storage });
  const sends = [chat.sendMessage("a"), chat.sendMessage("b")];
  await shown(chat, "So");
  await chat.stop();
  await chat.renameThread("t", "Title");
  expect(queued(chat)).toEqual(["b"]);
  await Promise.all([chat.switchThread("t"), chat.newThread(), chat.deleteThread("u"), ...sends]);
  await chat.stop();

  expect(names.map((name) => store[name].mock.calls)).toEqual([
    [[]],
    [["t"]],
    [["t", "Title"]],
    [["u"]],
    [[]],
    [],
  ]);
  expect([queued(chat), storage.writes, chat.getState().loading]).toEqual([[], [], false]);
  const [{ id }] = chat.getState().messages;
  for (const refused of [
    () => chat.exportThread(),
    () => chat.regenerate(),
    () => chat.editMessage(id, "c"),
  ]) {
    await expect(refused()).rejects.toMatchObject({ code: "unsupported" });
  }
});

test("actions wait for a backend's state", async () => {
  const store = ({ display }) => ({
    ready: new Promise(setImmediate).then(() => display.update({ messages: [message("old")] })),
    close() {},
  });
  const chat = createChat({ agent: backend([turn.text("Yes")], { openThreads: store }).agent });
  const sent = chat.sendMessage("a");
  expect(chat.getState().loading).toBe(true);
  await sent;
  expect(texts(chat)).toEqual(["old", "a", "Yes"]);
});

test.each([
  [true, ["send", "rejoin"], "So it is"],
  [false, ["send"], "So"],
])(
  "after a reload, a backend's run is joined again if it can be (%s)",
  async (reattaches, expected, text) => {
    const { agent, asked } = backend([turn.hold("So"), turn.text("So it is")], { reattaches });
    const storage = memoryStorage();
    const first = await open({ agent, storage });
    void first.sendMessage("a");
    await shown(first, "So");
    await first.renameThread(first.getState().threadId, "Saved");

    const left = await crashOf(storage);
    expect(texts(await open({ agent, storage: left }))).toEqual(["a", text]);
    await open({ agent, storage: left });
    expect(asked).toEqual(expected);
  },
);

test("a server's approved call is not posted again after a reload", async () => {
  const pay = slowTool({ needsApproval: true });
  const model = mockModel([turn.toolCall("pay", {}, { id: "p" }), turn.text("Unsure")], {
    strict: true,
  });
  const served = createAgent({
    model: "test",
    baseURL: "https://a.test",
    fetch: model,
    tools: { pay },
  });
  const handler = createHandler(served, { secret: "s".repeat(32), authorize: () => "user" });
  const fetch = fetchOf(handler);
  const agent = connect({ protocol: "millrace", url: "https://app.test/chat", fetch });
  const storage = memoryStorage();
  await (await open({ agent, storage })).sendMessage("Pay");

  const second = await open({ agent, storage });
  void second.addToolApprovalResponse({ id: "p", approved: true });
  await pay.started;
  const third = await open({ agent, storage: await crashOf(storage), resume: true });
  expect(third.getState()).toMatchObject({ pending: [], status: "ready" });
  expect(calls(third)).toMatchObject([{ errorText: expect.stringContaining("unknown") }]);
  expect(pay.execute).toHaveBeenCalledOnce();
});
