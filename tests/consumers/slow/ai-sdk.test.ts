import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createChat, tool } from "millrace";
import { useCompletion, useObject } from "millrace/react";
import { connect } from "millrace/remote";
import { turn } from "millrace/testing";
import { transform } from "esbuild";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { cache, root } from "../../../scripts/lib/paths.mjs";
import { startPeer } from "../../remote/peers/start.js";
import { callsOf, sent, setUp } from "../../support/agent.js";
import { renderHook } from "../../support/hooks.js";
import { expectToCompile } from "../../support/tsc.js";

const textsOf = (messages) =>
  messages.map(({ parts }) => parts.map((it) => it.text ?? "").join(""));

/** The migration guide's own agent for a route that wants only the last message. */
async function lastMessageAgent(url) {
  const guide = readFileSync(join(root, "docs/migrating-from-the-ai-sdk.md"), "utf8");
  const [, source] = /only the last message\n.*?```ts\n(.*?)```/s.exec(guide);
  const { code } = await transform(source.replace("/api/chat", url), {
    loader: "ts",
    format: "cjs",
  });
  const module = { exports: {} };
  new Function("module", "require", code)(module, () => ({ connect }));
  return module.exports.agent;
}

describe.each([5, 6, 7])("ai %i", (major) => {
  const folder = join(cache, `peers/ai-${major}`);
  let server, ai;
  beforeAll(async () => {
    server = await startPeer(`ai-${major}`, "ai-routes.mjs");
    writeFileSync(join(folder, "ai.mjs"), 'export * from "ai";');
    ai = await import(join(folder, "ai.mjs"));
  });
  afterAll(() => server?.close());

  test("answers a chat, with a tool, and takes its history back", async () => {
    const chat = createChat({ agent: connect({ protocol: "ai-sdk", url: `${server.url}/chat` }) });
    await chat.sendMessage("weather");
    await chat.sendMessage("Thanks");
    const { messages, error } = chat.getState();
    expect([textsOf(messages), error]).toEqual([
      ["weather", "3: rain", "Thanks", "5: Thanks"],
      undefined,
    ]);
  });

  test("keeps the same history as the page from the last message alone, and that moves over", async () => {
    const chat = createChat({ id: "mine", agent: await lastMessageAgent(`${server.url}/stored`) });
    const stored = async () => (await fetch(`${server.url}/stored/mine`)).json();
    const shown = () => chat.getState().messages;
    const expectBoth = async (...texts) => {
      expect(textsOf(shown())).toEqual(texts);
      await expect
        .poll(async () => (await stored()).map(({ id }) => id))
        .toEqual(shown().map(({ id }) => id));
    };
    await chat.sendMessage("weather");
    await chat.sendMessage("Two");
    await chat.regenerate();
    await expectBoth("weather", "3: rain", "Two", "5: Two");
    await chat.editMessage(shown()[2].id, "Three");
    await expectBoth("weather", "3: rain", "Three", "5: Three");

    const { agent, requests } = setUp([turn.text("Hello again")]);
    await createChat({ agent, messages: await stored() }).sendMessage("Back");
    const roles = requests[0].body.messages.map(({ role }) => role).join(" ");
    expect(roles).toBe("user assistant tool assistant user assistant user");
  });

  test.for(["data", "text"])("answers useCompletion in the %s protocol", async (streamProtocol) => {
    const api = `${server.url}/completion/${streamProtocol}`;
    const { current } = renderHook(() => useCompletion({ api, streamProtocol }));
    expect(await current.complete("Grüße 😀")).toBe("1: Grüße 😀");
    if (streamProtocol === "data") expect(await current.complete("fail")).toBeUndefined();
  });

  test("answers useObject, which takes its schemas", async () => {
    const schema = ai.zodSchema(z.object({ words: z.array(z.string().toUpperCase()) }));
    const onFinish = vi.fn();
    const { current } = renderHook(() =>
      useObject({ api: `${server.url}/object`, schema, onFinish }),
    );
    await current.submit("one two");
    await current.submit("fail");
    expect(onFinish.mock.calls).toMatchObject([
      [{ object: { words: ["ONE", "TWO"] }, error: undefined }],
      [{ object: undefined, error: { code: "truncated" } }],
    ]);
  });

  test("has tools that run as they are", async () => {
    const place = z.object({ city: z.string() });
    const written = [];
    const execute = ({ city }, { abortSignal, messages }) =>
      [city, abortSignal.aborted, messages.at(-1).content[0].text].join();
    const schemas = {
      zod: place,
      wrapped: ai.zodSchema(place),
      lazy: () => ai.zodSchema(place),
      json: ai.jsonSchema(z.toJSONSchema(place)),
    };
    const onInputDelta = ({ inputTextDelta }) => void written.push(inputTextDelta);
    const tools = Object.fromEntries(
      Object.entries(schemas).map(([name, inputSchema]) => [
        name,
        ai.tool({ inputSchema, execute }),
      ]),
    );
    tools.short = tool({
      ...ai.tool({ inputSchema: place, execute, onInputDelta }),
      toModelOutput: () => "Brief",
    });
    const calls = (input) => turn.toolCalls(Object.keys(tools).map((name) => ({ name, input })));
    const { agent, requests } = setUp(
      [calls({ city: "Oslo" }), calls({ city: 1 }), turn.text(".")],
      { tools },
    );

    const results = callsOf(await agent.send("Hi")).map(({ output, state }) => output ?? state);
    expect(results).toEqual([...Array(5).fill("Oslo,false,Hi"), ...Array(5).fill("output-error")]);
    for (const { function: declared } of requests[0].body.tools) {
      expect(declared.parameters.properties).toEqual({ city: { type: "string" } });
    }
    expect(written.join("")).toBe('{"city":"Oslo"}{"city":1}');
    expect(sent(requests[1])).toContain("Brief");
  });

  // Last, since it blocks for so long that the server closes a connection which `fetch` would reuse.
  test("has tools, schemas and messages whose types fit ours", () => {
    const paths = { ai: [join(folder, "node_modules/ai/dist/index.d.ts")] };
    expectToCompile(`migrated-tools-${major}`, "tests/types/migrated-tools.ts", { paths });
  });
});
