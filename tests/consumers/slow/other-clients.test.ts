// CopilotKit, assistant-ui and LangGraph, with the manual's own code.

import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { createHandler, memoryStore } from "millrace/server";
import { turn } from "millrace/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { useRemoteChat } from "../../browser/remote-chat.js";
import { installPeer } from "../../remote/peers/start.js";
import { bundlePage, servePage, surviveStory } from "../../routes/story.js";
import { setUp, simpleTool } from "../../support/agent.js";
import { useBrowser } from "../../support/browser.js";
import { followGuides, serveModel } from "../../support/guide.js";
import { secret } from "../../support/handler.js";
import { blocksOf, pages } from "../../support/manual.js";
import { ensurePythonPackages } from "../../support/python.js";
import { startProgram } from "../../support/server.js";

const open = useBrowser();
const openChat = useRemoteChat();

/** Saves a file of the manual's page in `folder`. */
function save(name: string, folder: string): string {
  const { text } = pages.find(({ path }) => path === "docs/other-clients.md");
  writeFileSync(join(folder, name), blocksOf(text).find(({ file }) => file === name).code);
  return join(folder, name);
}

test("CopilotKit outlives reloads and killed servers, and refunds once", async () => {
  const packages = await installPeer("copilotkit");
  const { folder, startServer } = followGuides("durable-ai-sdk-chat");
  for (const scope of ["@ag-ui", "@copilotkit", "rxjs"]) {
    symlinkSync(join(packages, "node_modules", scope), join(folder, "node_modules", scope));
  }
  save("copilotkit.mjs", folder);
  const server = readFileSync(join(folder, "server.mjs"), "utf8")
    .replace("handler.aiSdk", "copilotKit(handler)")
    .replace("anonymous()", '() => "ann"');
  writeFileSync(
    join(folder, "server.mjs"),
    `import { copilotKit } from "./copilotkit.mjs";\n${server}`,
  );
  const start = (env) => startServer({ ...env, COPILOTKIT_TELEMETRY_DISABLED: "true" });
  const openOffline = async (url) => {
    const page = await open("about:blank");
    await page.route(
      ({ hostname }) => hostname !== "127.0.0.1",
      (route) => route.abort(),
    );
    await page.goto(url);
    return page;
  };

  await surviveStory(openOffline, await bundlePage("copilotkit.jsx", packages), start, {
    reconnects: false,
  });
});

test.each(["page", "server"])(
  "assistant-ui runs on our hook, with threads in the %s",
  async (place) => {
    const packages = await installPeer("assistant-ui");
    const execute = vi.fn(() => "Paid");
    let replies = 0;
    function model({ body }) {
      const { role, content } = body.messages.at(-1);
      if (content === "Pay") return turn.toolCall("pay", {});
      if (content === "Wait") return turn.hold("So far");
      return turn.text(role === "tool" ? "Settled" : `re ${content} ${++replies}`);
    }
    const { agent, requests } = setUp(model, {
      tools: { pay: simpleTool(execute, { needsApproval: true }) },
    });
    const store = place === "server" ? memoryStore() : undefined;
    const handler = createHandler(agent, { secret, authorize: () => "ann", store });
    onTestFinished(() => handler.close());
    const script = await bundlePage("assistant-ui.jsx", packages, {
      guide: save("branching.js", packages),
    });
    const page = await open(`${await servePage(script, handler)}/?${place}`);
    const shows = (...texts) =>
      expect.poll(() => page.locator("main p").allInnerTexts()).toEqual(texts);
    const press = (name, at = -1) =>
      page.getByRole("button", { name, disabled: false }).nth(at).click();
    async function say(text, at = -1) {
      await page.getByRole("textbox").nth(at).fill(text);
      await page.keyboard.press("Enter");
    }

    await say("One");
    await shows("One", "re One 1");
    await press("Reload");
    await shows("One", "re One 2");
    await say("Two");
    await shows("One", "re One 2", "Two", "re Two 3");
    await press("Edit", 2);
    await say("Deux", 0);
    await shows("One", "re One 2", "Deux", "re Deux 4");
    await press("Previous");
    await shows("One", "re One 2", "Two", "re Two 3");
    await say("Pay");
    await press("Approve");
    await page.getByText("Settled").waitFor();
    await say("Wait");
    await page.getByText("So far").waitFor();
    await press("Stop");
    await page.getByRole("button", { name: "Stop", disabled: true }).waitFor();

    expect(execute).toHaveBeenCalledOnce();
    const asked = requests.at(-1).body.messages.filter(({ role }) => role === "user");
    expect(asked.map(({ content }) => content)).toEqual(["One", "Two", "Pay", "Wait"]);
  },
);

test("our client runs a LangGraph graph's tool, answers its interrupt after a reload, and cancels one", async () => {
  const packages = [
    "ag-ui-langgraph==0.0.47",
    "langgraph==1.3.6",
    "langchain-openai==1.8.11",
    "fastapi==0.170.9",
    "uvicorn==0.58.0",
  ];
  const bin = ensurePythonPackages("ag-ui-langgraph-0.0.47", packages);
  const { env } = await serveModel(({ body }) => {
    const { role, content } = body.messages.at(-1);
    if (role === "tool") return turn.text(`So: ${content}`);
    return /^(weather|book)$/.test(content)
      ? turn.toolCall(content, { city: "Oslo" })
      : turn.text(`re ${content}`);
  });
  const script = fileURLToPath(new URL("../../remote/peers/langgraph_server.py", import.meta.url));
  const server = await startProgram((port) => [`${bin}/python`, script, env.MODEL_URL, port], {
    healthPath: "/agent/health",
  });
  onTestFinished(server.close);
  const options = { protocol: "ag-ui", url: `${server.url}/agent` };
  const chat = await openChat(options);
  const start = () =>
    chat.run(
      `(window.chat = createChat({ agent: connect(${JSON.stringify(options)}), storage: indexedDBStorage() })).settled()`,
    );
  const lastParts = async () =>
    (await chat.state()).messages.at(-1).parts.filter(({ type }) => type !== "step-start");

  await start();
  await chat.act("sendMessage", "weather");
  expect(await lastParts()).toMatchObject([
    { output: { celsius: 4 } },
    { text: expect.stringContaining("So:") },
  ]);
  await chat.act("sendMessage", "book");
  await chat.reload();
  await start();
  const [question] = (await chat.state()).pending;
  expect(question.input).toEqual({ question: "Which hotel in Oslo?" });
  await chat.act("addToolOutput", { toolCallId: question.toolCallId, output: "Grand" });
  await chat.act("settled");
  expect(await lastParts()).toMatchObject([
    { output: "Booked Grand" },
    { output: "Grand" },
    { text: "So: Booked Grand" },
  ]);
  await chat.act("sendMessage", "book");
  await chat.act("sendMessage", "never mind");
  await chat.act("sendMessage", "thanks");

  expect((await chat.state()).error).toBeUndefined();
  expect((await chat.transcript()).slice(-4).join()).toMatch(
    /never mind.*re never mind.*thanks.*re thanks/,
  );
});
