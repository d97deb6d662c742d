import { createChat } from "millrace";
import { mockModel, turn } from "millrace/testing";
import { describe, expect, test } from "vitest";
import { agentOn, deferred, failure, ofType, sent, simpleTool } from "../support/agent.js";
import { post, served, user } from "../support/handler.js";
import { heardIn, PLACES } from "./places.js";

const verdict = (decision, reason) => turn.text(JSON.stringify({ decision, reason }));

/** An agent that always has something to say, and a judge that gives these answers. */
function judged(verdicts, { goals, turns, ...options } = {}) {
  const work = mockModel(turns ?? ((_, at) => turn.text(`Round ${at + 1}.`)), { strict: true });
  const judge = mockModel(verdicts, { strict: true });
  const agent = agentOn(work, {
    goals: { model: { model: "judge", fetch: judge }, ...goals },
    ...options,
  });
  return { agent, work: work.requests, judge: judge.requests };
}

describe.each(Object.keys(PLACES))("in %s", (place) => {
  async function pursue(agent) {
    const opened = await PLACES[place](agent);
    const events = heardIn(opened.chat);
    await opened.chat.setGoal("Bake a tart");
    expect(opened.chat.getState().goal).toMatchObject({ status: "active", iteration: 0 });
    await opened.chat.sendMessage("Begin");
    return { ...opened, events };
  }

  test("the agent goes on until the goal is met", async () => {
    const purposes = [];
    const { agent, work, judge } = judged(
      [verdict("continue", "No crust"), verdict("done", "Baked")],
      {
        onUsage: ({ purpose }) => purposes.push(purpose),
      },
    );
    const { reload, events } = await pursue(agent);
    expect(purposes).toEqual(["step", "goal", "step", "goal"]);
    expect(sent(work[0])).toContain("Bake a tart");
    expect(work[1].body.messages.at(-1)).toMatchObject({
      role: "user",
      content: expect.stringContaining("No crust"),
    });
    expect(sent(judge[1])).toMatch(/Bake a tart.*Begin.*Round 1.*Round 2/);
    const updates = ofType(events, "goal.updated").map(({ goal }) => [
      goal.iteration,
      goal.judging,
    ]);
    expect(updates).toEqual([
      [0, false],
      [1, true],
      [1, false],
      [2, true],
      [2, false],
    ]);

    const { chat } = await reload();
    await chat.sendMessage("Thanks");
    expect(chat.getState().goal).toEqual({
      objective: "Bake a tart",
      status: "done",
      iteration: 2,
      maxRuns: 10,
      judging: false,
      passed: true,
      verdicts: [
        { iteration: 1, passed: false, reason: "No crust" },
        { iteration: 2, passed: true, reason: "Baked" },
      ],
    });
    expect([work.length, judge.length, chat.getState().messages.length]).toEqual([3, 2, 4]);
    expect(sent(work[2])).toContain("No crust");
  });

  test("it waits for the person, counts on through a reload, and pauses at the limit", async () => {
    const answers = (_, at) => verdict(at ? "continue" : "waiting", "Which fruit?");
    const { agent, work } = judged(answers, { goals: { maxRuns: 3 } });
    const first = await pursue(agent);
    expect([work.length, first.chat.getState().goal.status]).toEqual([1, "active"]);
    const { chat } = await first.reload();
    await chat.sendMessage("Plums");
    expect(chat.getState().goal).toMatchObject({ status: "paused", iteration: 3, passed: false });
    expect(work).toHaveLength(3);

    await chat.setGoal("Bake a tart");
    await chat.sendMessage("Again");
    expect(work).toHaveLength(6);
  });

  test("a message that follows at once has the goal", async () => {
    const { chat } = await PLACES[place](judged([verdict("done")]).agent);
    await Promise.all([chat.setGoal("Bake a tart"), chat.sendMessage("Begin")]);
    expect(chat.getState().goal.status).toBe("done");
  });

  test("a goal can be cleared, and stays with its thread", async () => {
    const { agent, judge } = judged(() => verdict("waiting"));
    const first = await pursue(agent);
    const { threadId } = first.chat.getState();
    await first.chat.newThread();
    await first.chat.sendMessage("Something else");
    expect([first.chat.getState().goal, judge.length]).toEqual([undefined, 1]);
    await first.chat.switchThread(threadId);
    expect(first.chat.getState().goal.iteration).toBe(1);

    await first.chat.setGoal(null);
    await first.chat.sendMessage("Never mind");
    expect([first.chat.getState().goal, judge.length]).toEqual([undefined, 1]);
    expect((await first.reload()).chat.getState().goal).toBeUndefined();
  });

  test.each([
    ["fails", turn.error(400, { message: "A detail of the server" })],
    ["rambles", turn.text("It is done, I think.")],
  ])("a judge that %s passes nothing, and the reply stands", async (_, answer) => {
    const { chat, events } = await pursue(judged([answer]).agent);
    const { goal, error, messages } = chat.getState();
    expect(goal).toMatchObject({ status: "active", iteration: 0, judging: false, passed: false });
    expect([error, messages.at(-1).status]).toEqual([undefined, "complete"]);
    expect(ofType(events, "notice").at(-1).text).toContain("could not be judged");
    expect(chat.getState().notices).toMatchObject([{ code: "goal_not_judged" }]);
    expect(JSON.stringify(events)).not.toContain("A detail");
  });

  test("a stop ends the judging, and resuming judges without answering again", async () => {
    const { agent, work, judge } = judged([turn.hold(), verdict("done")]);
    const { chat } = await PLACES[place](agent);
    await chat.setGoal("Bake a tart");
    void chat.sendMessage("Begin");
    await expect.poll(() => judge.length && chat.getState().goal.judging).toBe(true);
    await chat.stop();
    expect(chat.getState().goal).toMatchObject({ iteration: 0, judging: false });
    await chat.resumeStream();
    expect([work.length, chat.getState().goal.status]).toEqual([1, "done"]);
  });
});

test("a verdict on a goal that was cleared meanwhile starts no round", async () => {
  const gate = deferred();
  const { agent, work, judge } = judged(() => gate.promise);
  const chat = createChat({ agent });
  await chat.setGoal("Bake a tart");
  const sending = chat.sendMessage("Begin");
  await expect.poll(() => judge.length).toBe(1);
  await chat.setGoal(null);
  gate.resolve(verdict("continue"));
  await sending;
  expect([work.length, chat.getState().goal]).toEqual([1, undefined]);
});

test("the judge reads what the model may, and its tokens count", async () => {
  const usage = { inputTokens: 10, outputTokens: 1 };
  const turns = [turn.toolCall("oven", {}, { usage }), turn.text("Baked.", { usage })];
  const oven = simpleTool(() => "raw-record", { toModelOutput: () => "Golden, for Ada" });
  const transformMessages = (messages) =>
    JSON.parse(JSON.stringify(messages).replaceAll("Ada", "X"));
  const answer = turn.text('```json\n{"decision": "Done"}\n```', { usage });
  const { agent, judge } = judged([answer], {
    turns,
    tools: { oven },
    hooks: { transformMessages },
  });
  const chat = createChat({ agent });
  await chat.setGoal("Bake a tart");
  await chat.sendMessage("Begin");
  expect(sent(judge[0])).toContain("Golden, for X");
  expect(sent(judge[0])).not.toMatch(/raw-record|Ada/);
  expect(chat.getState()).toMatchObject({ usage: { inputTokens: 30 }, goal: { passed: true } });
});

test("a goal passes the input guardrails", async () => {
  const guardrails = { input: [{ name: "rail", check: (text) => !text.includes("poison") }] };
  const { agent, work, judge } = judged([], { guardrails });
  const chat = createChat({ agent });
  const events = heardIn(chat);
  await chat.setGoal("Bake poison");
  await chat.sendMessage("Begin");
  expect([sent(work[0]).includes("poison"), judge.length]).toEqual([false, 0]);
  expect(ofType(events, "guardrail.tripped")).toHaveLength(1);
});

test("bad goals are refused by name", async () => {
  const plain = createChat({ agent: agentOn(mockModel([])) });
  expect((await failure(plain.setGoal("Bake"))).code).toBe("unsupported");
  const chat = createChat({ agent: judged([]).agent });
  for (const text of ["", " ", 7, undefined, "x".repeat(8_001)]) {
    expect((await failure(chat.setGoal(text))).message).toContain("goal");
  }
  const { handler } = served([], { goals: true });
  const response = await post(handler, {
    messages: [user("Hi")],
    millraceGoal: { id: "a", objective: 7 },
  });
  expect(response.status).toBe(400);
});
