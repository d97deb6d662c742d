// Three background sub-agents, while the user chats, the provider fails, and pages or processes
// die at random writes.

import { createChat } from "millrace";
import { createHandler, memoryStore, threadsOf } from "millrace/server";
import { memoryStorage } from "millrace/storage";
import { mockModel, turn } from "millrace/testing";
import { expect, onTestFinished, test } from "vitest";
import { never } from "../support/agent.js";
import { secret } from "../support/handler.js";
import { researchAgent } from "../tasks/research-agent.mjs";
import { expectEachStepOnce, FINDINGS, findingsIn, playResearch } from "../tasks/research.js";
import { random } from "./random.js";

const seeds = process.env.SEED ? [Number(process.env.SEED)] : [1, 2, 3, 4];
const KILLS = 3;

/** One life on shared data. At its last write, which may or may not be stored, it stops for good. */
function mortal(shared, writes, isLastStored) {
  let die;
  const life = { isDead: false, death: new Promise((resolve) => (die = resolve)) };
  life.kill = () => ((life.isDead = true), die());
  life.guard =
    (method) =>
    (...values) =>
      life.isDead ? never : method(...values);
  const methods = Object.entries(shared).map(([name, method]) => [name, life.guard(method)]);
  const write = life.guard(async (...values) => {
    if (--writes > 0) return shared.write(...values);
    life.kill();
    if (isLastStored) await shared.write(...values);
    return never;
  });
  return Object.assign(life, { link: { ...Object.fromEntries(methods), write } });
}

/** The provider is down once for a sub-agent, and once for a turn that a result has begun. */
function withOutages(play, step) {
  // Each lasts longer than a request's own retries.
  const refusalsLeft = { subagent: 3, turn: 3 };
  const strikes = {
    subagent: (messages) =>
      messages.some(({ content }) => content === "owls") &&
      messages.filter(({ role }) => role === "tool").length === step,
    turn: (messages) =>
      /^The task \S+ \(/.test(messages.at(-1).content) && messages.at(-3).content === "Noted.",
  };
  return (request) => {
    const kind = Object.keys(strikes).find((name) => strikes[name](request.body.messages));
    const isDown = kind && refusalsLeft[kind]-- > 0;
    return isDown ? turn.error(503, { headers: { "retry-after": "0" } }) : play(request);
  };
}

function inPages() {
  let chat;
  return {
    shared: memoryStorage(),
    async live(agent, { link, death }) {
      const own = (chat = createChat({ agent, storage: link, resume: true }));
      void death.then(own.dispose);
      await own.settled();
      return (text) => own.sendMessage(text);
    },
    messages: () => chat.getState().messages,
  };
}

function onServers() {
  const shared = memoryStore();
  return {
    shared,
    async live(agent, { link, death }) {
      const options = { secret, store: link, leaseMs: 1_000, authorize: () => false, onError() {} };
      const handler = createHandler(agent, options);
      void death.then(handler.close);
      return (text) => handler.thread("u", "t").send(text);
    },
    messages: async () => (await threadsOf(shared, "u").read("t"))?.messages ?? [],
  };
}

test.each(
  seeds.flatMap((seed) => [
    [seed, "pages", inPages],
    [seed, "servers", onServers],
  ]),
)(
  "seed %i: every finding is delivered once, and no step runs twice, as %s die",
  async (seed, name, makeHome) => {
    const { below, chance } = random("tasks", name, seed);
    const home = makeHome();
    const model = mockModel(withOutages(playResearch, 3 + below(6)), { strict: true });
    const steps = [];
    const world = async (url, init) => {
      if (!url.endsWith("/tool")) return model(url, init);
      steps.push(JSON.parse(init.body));
      return new Response("done");
    };
    const poll = (read) => expect.poll(read, { interval: 10 });
    const isDone = async () => findingsIn(await home.messages()).length === FINDINGS.length;

    for (let round = 0; round <= KILLS; round++) {
      const life = mortal(home.shared, round === KILLS ? Infinity : 20 + below(15), chance(50));
      onTestFinished(life.kill);
      const agent = researchAgent("http://world.test", life.guard(world));
      void home
        .live(agent, life)
        .then((say) => say(round === 0 ? "Research" : `Message ${round}`))
        .catch(() => {});
      await poll(async () => life.isDead || (await isDone())).toBe(true);
      if (!life.isDead) break;
    }
    await poll(async () => (await home.messages()).at(-1).status).toBe("complete");
    expect(findingsIn(await home.messages())).toEqual(FINDINGS);
    expectEachStepOnce(steps, KILLS);
  },
);
