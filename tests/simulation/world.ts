// One seeded conversation: a script for the model, an agent with every kind of tool, and a user.

import assert from "node:assert/strict";
import { createAgent } from "millrace";
import { turn } from "millrace/testing";
import { askUser, subagent } from "millrace/tools";
import { roundTrip, simpleTool } from "../support/agent.js";
import { EFFORTS, TABLE_MODELS } from "../support/models.js";
import { expectValidRequests } from "../support/requests.js";
import { assertSameOutline, checkEvents, outline, rebuild } from "./contract.js";
import { faultyFetch } from "./network.js";
import { random } from "./random.js";

const TEXTS = ["Fine.", "Grüße 👋 from\n\nhere", '  "Quoted" \\ data: x ', "word ".repeat(30)];
const TOOLS = [
  "quick",
  "slow",
  "repeatable",
  "failing",
  "guarded",
  "ask",
  "helper",
  "unknown",
  "malformed",
];

function scripted(seed, who, step, length) {
  const dice = random(seed, who, step);
  const options = { reasoning: dice.chance(30) ? dice.pick(TEXTS) : undefined };
  if (step >= length) {
    return turn.text(dice.pick(TEXTS), {
      ...options,
      finishReason: dice.chance(10) ? "length" : "stop",
    });
  }
  const calls = Array.from({ length: 1 + dice.below(3) }, (_, index) => {
    const name = dice.pick(who === "lead" ? TOOLS : ["quick", "guarded"]);
    const tag = `${who}.${step}.${index}`;
    if (name === "malformed") return { name: "quick", input: { tag: 1 } };
    return {
      name,
      input: { tag, task: tag, question: "Which?" },
      id: dice.pick(["same", "odd id|1", undefined]),
    };
  });
  return turn.toolCalls(calls, {
    ...options,
    text: dice.chance(40) ? dice.pick(TEXTS) : undefined,
  });
}

const outputOf = (usages) => usages.reduce((sum, { outputTokens = 0 }) => sum + outputTokens, 0);

/** Steps of the open message that the model has finished. */
function stepsDone(messages) {
  const last = messages.at(-1);
  const begun = last.parts.filter((part) => part.type === "step-start").length;
  return begun - (last.metadata?.millrace?.midStep ? 1 : 0);
}

/**
 * Plays the conversation to its end, checking every run. With `chaos` there are faults, stops and
 * steers; with `crashAt` the agent is thrown away at that checkpoint.
 */
export async function converse(seed, { chaos = false, crashAt = -1 }) {
  const plan = random(seed, "plan");
  const dice = random(seed, "dice");
  const [model, length] = [plan.pick(TABLE_MODELS), plan.below(4)];
  const world = { runs: 0, checkpoints: 0, crash: undefined, statuses: [], seen: new Set() };
  const executions = [];
  const violations = [];
  let served = 0;
  let records = [];
  let run;

  function checkpoint({ messages }) {
    if (world.checkpoints++ !== crashAt) return;
    world.crash = roundTrip(messages);
    run.abort();
  }

  function makeAgent(who) {
    const execute =
      (name, act) =>
      (input, { idempotencyKey }) => {
        executions.push({ name, tag: input.tag, idempotencyKey });
        return act(input);
      };
    const later = () => new Promise((resolve) => setTimeout(resolve, 1 + dice.below(50), "late"));
    const inputSchema = { type: "object", properties: { tag: { type: "string" } } };
    const tools = {
      quick: simpleTool(
        execute("quick", ({ tag }) => ({ tag })),
        { inputSchema },
      ),
      slow: simpleTool(execute("slow", later), { timeoutMs: chaos ? 40 : undefined }),
      repeatable: simpleTool(execute("repeatable", later), { idempotent: true }),
      failing: simpleTool(
        execute("failing", () => Promise.reject(new Error("Broken"))),
        { sequential: true },
      ),
      guarded: simpleTool(
        execute("guarded", () => "allowed"),
        { needsApproval: true },
      ),
      ask: askUser(),
      ...(who === "lead" && {
        helper: subagent({ agent: makeAgent("child"), description: "Helps" }),
      }),
    };
    let leadStep = 0;
    const nextTurn = ({ body }) => {
      const text = JSON.stringify(body);
      if (text.includes("Summarise the conversation")) return turn.text("A summary.");
      if (who === "lead") return scripted(seed, who, leadStep, length);
      // Children run side by side, so each is told apart by its task.
      const task = /lead\.\d+\.\d+/.exec(text)[0];
      return scripted(seed, task, text.includes(`${task}.0.0`) ? 1 : 0, 1);
    };
    const fetch = faultyFetch({
      dice,
      faultPercent: chaos ? 20 : 0,
      nextTurn,
      onServed: () => (served += 5),
      onViolation: (error) => violations.push(error),
    });
    const settings = random(seed, who);
    return createAgent({
      ...model,
      reasoning: settings.pick(EFFORTS),
      temperature: settings.pick([undefined, 0.2]),
      promptCache: settings.chance(30),
      fetch,
      tools,
      streaming: settings.chance(85),
      maxSteps: chaos && settings.chance(10) ? 2 : 24,
      retry: { maxRetries: settings.below(3), midStream: settings.chance(60) },
      fallbackModels: settings.chance(30)
        ? [{ ...settings.pick(TABLE_MODELS), baseURL: "/other" }]
        : [],
      ...(who === "lead" && {
        onUsage: ({ usage }) => void records.push(usage),
        compaction: settings.chance(25) ? { contextWindow: 150, keepRecent: 1 } : undefined,
        hooks: {
          beforeStep: (context) => ((leadStep = stepsDone(context.messages)), checkpoint(context)),
          beforeTool: checkpoint,
        },
      }),
    });
  }

  const answer = ({ kind, toolCallId, input }) =>
    kind === "question"
      ? { toolCallId, output: "Blue" }
      : { toolCallId, approved: random(seed, input.tag).chance(60), reason: "Because" };

  let result;
  do {
    const events = [];
    const [stopAt, steerAt] = [25, 20].map((percent) =>
      chaos && dice.chance(percent) ? dice.below(40) : -1,
    );
    let steering;
    const onEvent = (event) => {
      events.push(event);
      world.seen.add(event.type);
      if (event.seq === steerAt) steering = run.steer(`Steer ${world.runs}`);
      if (event.seq === stopAt) run.abort();
    };
    const agent = makeAgent("lead");
    const hasJustCrashed = world.crash && !world.hasRecovered;
    world.hasRecovered = !!world.crash;
    const history = result && (hasJustCrashed ? world.crash : roundTrip(result.messages));
    const replies = hasJustCrashed ? [] : result?.pending.slice(0, 1 + dice.below(3)).map(answer);
    served = 0;
    records = [];
    run = history
      ? agent.resume(history, { replies, onEvent })
      : agent.stream("Begin", { onEvent });
    result = await run.result.catch((error) => error.result);
    world.runs++;
    world.statuses.push(result.status);

    assert.deepEqual(violations, []);
    assert.ok(
      !events.some(({ error }) => /wasm|callback|invalid_options/.test(error?.code)),
      "internal error",
    );
    checkEvents(events, result);
    assert.equal(
      result.usage.outputTokens ?? 0,
      outputOf(records),
      "usage is not its records' sum",
    );
    // A reply that fails or is stopped may have reported some usage, which counts too.
    const isUndisturbed = !JSON.stringify(events).match(
      /"cut":true|"errorText":"(?!Broken|Unknown|Invalid)/,
    );
    if (isUndisturbed && result.status !== "aborted") {
      const reported = records.filter(({ estimated }) => !estimated);
      assert.equal(outputOf(reported), served, "usage is not counted once");
    }
    if (result.status !== "paused" || events.length > 2) {
      assertSameOutline(rebuild(outline(history?.at(-1)), events), outline(result.messages.at(-1)));
    }
    if (await steering)
      assert.ok(JSON.stringify(result.messages).includes(`Steer ${world.runs - 1}`));
    if (chaos) await expectValidRequests(result.messages);
  } while (result.status !== "complete" && world.runs < (chaos ? 4 : 40));

  for (const { name, idempotencyKey } of executions) {
    const count = executions.filter((other) => other.idempotencyKey === idempotencyKey).length;
    assert.ok(count === 1 || name === "repeatable", `${name} ran twice`);
  }
  return { ...world, result, executions };
}
