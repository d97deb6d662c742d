import { expect, test } from "vitest";
import { never } from "../support/agent.js";
import { expectEachStepOnce, FINDINGS, findingsIn, playResearch } from "../tasks/research.js";
import { useSite } from "./storage-site.js";

const startSite = useSite();
const poll = (read) => expect.poll(read, { timeout: 60_000 });

test("three sub-agents finish through reloads and a killed tab, while the user chats", async () => {
  let limit = 5;
  const { openTab, runs } = await startSite(playResearch, {
    runTool: (count) => (count > limit ? never : "done"),
  });
  const running = { tasks: Array(3).fill({ status: "running" }) };
  const tab = await openTab("research&resume");
  await tab.call("sendMessage", "Research");
  for (const text of ["Still there?", "And now?"]) {
    await poll(() => runs.length).toBe(limit + 3);
    await tab.call("sendMessage", text);
    await tab.shows(running);
    limit += 7;
    await tab.reload();
  }

  // A second tab only watches, until the first is gone.
  await poll(() => runs.length).toBe(limit + 3);
  const second = await openTab("research&resume");
  await second.call("sendMessage", "From here");
  await second.shows(running);
  expect(runs).toHaveLength(limit + 3);
  limit = Infinity;
  await tab.kill();

  await poll(async () => findingsIn((await second.state()).messages)).toEqual(FINDINGS);
  await second.shows({ status: "ready", last: { status: "complete" } });
  const { texts, messages } = await second.state();
  expect(texts).toEqual(
    expect.arrayContaining(["Research", "Still there?", "And now?", "From here"]),
  );
  expect(findingsIn(messages)).toEqual(FINDINGS);
  expectEachStepOnce(runs, 0);
});
