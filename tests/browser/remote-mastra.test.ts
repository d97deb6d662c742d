import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startPeer } from "../remote/peers/start.js";
import type { Server } from "../support/server.js";
import { useRemoteChat } from "./remote-chat.js";

const openChat = useRemoteChat();
let users = 0;

describe.for(["1.52", "1.85"])("Mastra %s", (version) => {
  let server: Server;
  beforeAll(
    async () => void (server = await startPeer(`mastra-${version}`, "mastra.mjs")),
    600_000,
  );
  afterAll(() => server?.close());
  const post = (path: string) =>
    fetch(server.url + path, { method: "POST" }).then((reply) => reply.json());
  const release = () => expect.poll(() => post("/release"), { timeout: 30_000 }).toBe(true);

  async function open(protocol: string, resourceId = `user-${++users}`, more = {}) {
    await post(`/prepare/${resourceId}`);
    const path =
      protocol === "mastra" ? "/api/agent-controller/test" : `/turn/${resourceId}/stream`;
    return {
      ...(await openChat({ protocol, url: server.url + path, resourceId, ...more })),
      resourceId,
    };
  }

  describe.for(["mastra", "mastra-turn"])("%s", (protocol) => {
    test("runs a tool and a sub-agent", async () => {
      const chat = await open(protocol);
      await chat.act("sendMessage", "weather");
      await chat.act("sendMessage", "delegate");
      expect(await chat.transcript()).toEqual([
        "user: weather",
        "assistant: [tool-weather output-available] | Done.",
        "user: delegate",
        "assistant: [tool-subagent output-available] | Done.",
      ]);
      expect(Object.values((await chat.state()).subagents)).toMatchObject([
        { status: "complete", text: "Done.", tools: [{ output: { degrees: 4 } }] },
      ]);
    });

    test("approves, declines and answers", async () => {
      const chat = await open(protocol);
      for (const approved of [true, false]) {
        await chat.act("sendMessage", "pay");
        await chat.act("addToolApprovalResponse", {
          id: (await chat.state()).pending[0].id,
          approved,
        });
      }
      await chat.act("sendMessage", "ask");
      const [{ toolCallId, input }] = (await chat.state()).pending;
      expect(input).toMatchObject({ question: "Which?" });
      await chat.act("addToolOutput", { toolCallId, output: "B" });
      expect((await chat.transcript()).filter((line) => line.startsWith("assistant"))).toEqual([
        "assistant: [tool-pay output-available] | Done.",
        "assistant: [tool-pay output-denied] | Done.",
        "assistant: [tool-ask_user output-available] | Done.",
      ]);
    });

    test("stops a run, and goes on with the next", async () => {
      const chat = await open(protocol);
      await chat.run("void chat.sendMessage('count')");
      await chat.shows("user: count", "assistant: One. ");
      await chat.act("stop");
      await chat.act("sendMessage", "hello");
      await chat.shows("user: count", "assistant: One. ", "user: hello", "assistant: Done.");
    });

    test("creates, renames, loads and deletes threads", async () => {
      const chat = await open(protocol);
      await chat.act("sendMessage", "first");
      const { threadId } = await chat.state();
      await chat.act("newThread");
      expect(await chat.transcript()).toEqual([]);
      await chat.act("sendMessage", "second");
      const second = (await chat.state()).threadId;
      await chat.act("renameThread", threadId, "First");
      expect(await chat.transcript()).toEqual(["user: second", "assistant: Done."]);
      await chat.act("switchThread", threadId);
      await chat.act("deleteThread", second);
      expect(await chat.transcript()).toEqual(["user: first", "assistant: Done."]);
      const { threads } = await chat.state();
      expect(threads).toContainEqual(expect.objectContaining({ id: threadId, title: "First" }));
      expect(threads.map(({ id }) => id)).not.toContain(second);
    });
  });

  test("a per-turn stream that drops is an error, and keeps its text", async () => {
    const chat = await open("mastra-turn");
    await chat.run("void chat.sendMessage('count')");
    await chat.shows("user: count", "assistant: One. ");
    await chat.run("network.cut()");
    await chat.reaches({ status: "error", error: { code: "network" } });
    expect(await chat.transcript()).toEqual(["user: count", "assistant: One. "]);
  });

  test.for([1, 2])("a session that drops for %i of 2 words catches up", async (missed) => {
    const chat = await open("mastra");
    await chat.run("void chat.sendMessage('count')");
    await chat.shows("user: count", "assistant: One. ");
    await chat.run("network.cut()");
    await chat.reaches({ connection: "reconnecting", status: "streaming" });
    for (let word = 0; word < missed; word++) await release();
    await chat.run("network.isDown = false");
    await chat.reaches({ connection: "open" });
    if (missed === 1) await release();
    await chat.reaches({ status: "ready" });
    expect(await chat.transcript()).toEqual(["user: count", "assistant: One. Two. Done."]);
  });

  test("a follow-up carries the tenant, and files from 1.82 on", async () => {
    const chat = await open("mastra", undefined, { body: { requestContext: { tenant: "acme" } } });
    await chat.run("void chat.sendMessage('count')");
    await chat.shows("user: count", "assistant: One. ");
    const files = [{ mediaType: "text/plain", url: "data:text/plain;base64,YQ==" }];
    const withFiles = chat.act("sendMessage", { text: "tenant", files });
    if (version === "1.52") {
      await expect(withFiles).rejects.toThrow("files");
      await chat.act("sendMessage", "tenant");
    } else await withFiles;
    await release();
    await release();
    const outputs = async () =>
      (await chat.state()).messages
        .flatMap((it) => it.parts)
        .flatMap((part) => ("output" in part ? part.output : []));
    await expect.poll(outputs, { timeout: 30_000 }).toEqual([{ tenant: "acme" }]);
  });

  test("two pages that approve and deny at once agree", async () => {
    const first = await open("mastra");
    await first.act("sendMessage", "pay");
    const second = await open("mastra", first.resourceId);
    await second.reaches({ pending: [{ toolName: "pay" }] });
    const [{ id }] = (await second.state()).pending;
    // The second page's denial is on its way while the first page's approval is taken.
    await second.run("network.holdPosts()");
    await second.run(`void chat.addToolApprovalResponse({ id: "${id}", approved: false })`);
    await first.act("addToolApprovalResponse", { id, approved: true });
    await second.run("network.releasePosts()");
    for (const page of [first, second]) {
      await page.shows("user: pay", "assistant: [tool-pay output-available] | Done.");
      await page.reaches({ status: "ready" });
    }
  });

  test("a new page finds a failure, the modes' names and a title", async () => {
    const first = await open("mastra");
    await first.act("sendMessage", "fail");
    await first.reaches({ error: { message: expect.stringContaining("down") } });
    const chat = await open("mastra", first.resourceId);
    await chat.reaches({
      modes: [{ name: "BUILD" }, { name: "REVIEW" }],
      threads: [{ title: "fail" }],
    });
    // The older server does not store the failure.
    if (version === "1.52") return;
    await chat.reaches({
      error: { message: "The model is down" },
      messages: [{}, { status: "incomplete" }],
    });
  });

  test("with authentication on, it needs the token, and then works", async () => {
    const url = `${server.url}/secure/agent-controller/test`;
    const stranger = await open("mastra", undefined, { url, token: "bad-token" });
    await stranger.reaches({ connection: "closed", error: { code: "unauthorized" } });
    const chat = await open("mastra", undefined, { url, token: "good-token" });
    await chat.act("sendMessage", "pay");
    await chat.act("addToolApprovalResponse", {
      id: (await chat.state()).pending[0].id,
      approved: true,
    });
    await chat.shows("user: pay", "assistant: [tool-pay output-available] | Done.");
  });

  test("a new page finds the thread, the mode and a waiting approval", async () => {
    const first = await open("mastra");
    await first.act("setMode", "review");
    await first.act("setModel", "test/any/b");
    await first.act("sendMessage", "pay");
    const chat = await open("mastra", first.resourceId);
    await chat.reaches({
      status: "ready",
      mode: "review",
      model: "test/any/b",
      pending: [{ toolName: "pay" }],
    });
    await chat.act("addToolApprovalResponse", {
      id: (await chat.state()).pending[0].id,
      approved: true,
    });
    for (const page of [chat, first]) {
      await page.shows("user: pay", "assistant: [tool-pay output-available] | Done.");
    }
  });
});
