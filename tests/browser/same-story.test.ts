// One story, told by the loop in the page and by Mastra's recordings, to the same element.

import { describe, expect, test } from "vitest";
import { Feed } from "../remote/support.js";
import { read } from "../remote/recordings.js";
import { button, eventually, part, say, shows, useElementPage } from "./element/page.js";

const open = useElementPage();

async function openLocal() {
  const page = await open();
  await page.evaluate(() => {
    const inputSchema = { type: "object" };
    const get_weather = { inputSchema, execute: ({ city }) => ({ city, tempC: 18 }) };
    const lookUp = turn.toolCall("get_weather", { city: "Paris" });
    const helper = agentOn(mockModel([lookUp, turn.text("Paris is 18 °C.")], { strict: true }), {
      tools: { get_weather },
    });
    const options = [{ label: "Red", description: "Warm" }, { label: "Blue" }];
    const list = (status) => ({
      todos: [
        { id: "pick", content: "Pick pears", status },
        { id: "bake", content: "Bake tart", status: "pending" },
      ],
    });
    const tools = {
      get_weather,
      save_note: { inputSchema, needsApproval: true, execute: () => ({ saved: true }) },
      ask_user: askUser(),
      subagent: subagent({ agent: helper, description: "Helps" }),
      task_write: todos(),
      task_complete: todos(),
    };
    return mount(
      [
        turn.toolCall("get_weather", { city: "Paris" }, { text: "Checking." }),
        turn.text("18 °C in Paris."),
        turn.toolCall("save_note", { text: "buy pears" }),
        turn.text("Decision noted."),
        turn.toolCall(
          "ask_user",
          { question: "Which colour?", options },
          { text: "One question." },
        ),
        turn.text("Good choice."),
        turn.toolCall("subagent", { task: "helper-job" }),
        turn.text("The helper reported back."),
        turn.toolCall("task_write", list("in_progress")),
        turn.toolCall("task_complete", list("completed")),
        turn.text("One of two done."),
      ],
      { agent: { tools } },
    );
  });
  return page;
}

async function openMastra() {
  const recordings = ["tool", "approval-approve", "ask-resume", "subagent", "tasks"];
  let feed: Feed;
  let pieces: string[];
  const page = await open({
    backend(request) {
      const isTurn = request.url.endsWith("/stream");
      if (isTurn) {
        feed = new Feed();
        // The server is silent at a prompt, until it is answered.
        const prompt = /(?<="(?:tool_approval_required|agent_end","reason":"suspended)".*\n\n)/;
        pieces = read("mastra", recordings.shift()).split(prompt);
      }
      feed.write(pieces.shift());
      if (pieces.length === 0) feed.end();
      return isTurn ? feed.response : Response.json({ ok: true });
    },
  });
  await page.evaluate(() => {
    document.querySelector("main").innerHTML =
      `<millrace-chat protocol="mastra-turn" url="/kit/stream" style="height: 100vh"></millrace-chat>`;
  });
  return page;
}

/** Plays the user's part, and returns the state that an interface reads. */
async function play(page) {
  const state = () => page.locator("millrace-chat").evaluate(({ chat }) => chat.getState());
  async function ends(text) {
    await shows(part(page, "assistant").last(), text);
    await eventually(async () => (await state()).status).toBe("ready");
  }

  await say(page, "tool");
  await ends("18 °C in Paris.");
  await shows(part(page, "tool"), "get_weather");

  await say(page, "approval");
  await button(part(page, "approval"), "Approve").click();
  await ends("Decision noted.");

  await say(page, "ask");
  await shows(part(page, "question"), "Which colour?");
  await button(part(page, "question"), "Blue").click();
  await ends("Good choice.");

  await say(page, "subagent");
  await ends("The helper reported back.");
  await shows(part(page, "subagent"), "Paris is 18 °C.");

  await say(page, "tasks");
  await ends("One of two done.");
  await shows(part(page, "todos").getByRole("listitem"), "Pick pears", "Bake tart");

  const { messages, pending, todos, subagents } = await state();
  return {
    pending,
    todos,
    messages: messages.map(({ role, status, parts }) => ({
      role,
      status,
      parts: parts
        .filter(({ type }) => type !== "step-start")
        .map(({ type, text, state, approval }) => [type, text, state, approval?.approved]),
    })),
    subagents: Object.values(subagents).map(({ task, status, text, tools }) => ({
      task,
      status,
      text,
      tools: tools.map((call) => ({ ...call, toolCallId: undefined })),
    })),
  };
}

describe("a local agent and Mastra", () => {
  test("tell the same story to the same element", async () => {
    const local = await play(await openLocal());
    expect(local.messages).toHaveLength(10);
    expect(await play(await openMastra())).toEqual(local);
  });
});
