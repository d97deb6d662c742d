// The tools really run. Their facts are made up, so that the demo needs no service.

import { createAgent, type ModelSettings, tool } from "millrace";
import { askUser, subagent, todos } from "millrace/tools";
import { z } from "zod";

const skies = ["sunny", "overcast", "drizzly", "windy", "foggy"];

const pause = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

export const weather = tool({
  description: "The weather in a city now",
  inputSchema: z.object({ city: z.string() }),
  async execute({ city }) {
    const seed = [...city].reduce((sum, letter) => sum + letter.charCodeAt(0), 0);
    await pause(200 + (seed % 300));
    return { city, sky: skies[seed % skies.length], celsius: 4 + (seed % 23) };
  },
});

const refund = tool({
  description: "Refund an order",
  inputSchema: z.object({ order: z.string(), euros: z.number() }),
  needsApproval: true,
  execute: ({ order, euros }) => ({ order, refunded: euros }),
});

const runTests = tool({
  description: "Run the project's tests",
  inputSchema: z.object({}),
  async execute(_, { shell }) {
    const suites = ["cart", "checkout", "search"];
    for (const suite of suites) {
      shell(`✓ ${suite}.test.ts\n`);
      await pause(250);
    }
    return { passed: suites.length };
  },
});

const printCatalogue = tool({
  description: "Print the catalogue, which takes a while",
  inputSchema: z.object({}),
  background: true,
  idempotent: true,
  async *execute(_, { signal }) {
    const pages = 20;
    for (let page = 1; page <= pages && !signal.aborted; page++) {
      yield `Page ${page} of ${pages}`;
      await pause(1000);
    }
    return { pages };
  },
});

export function toolsOn(model: ModelSettings & { baseURL: string }) {
  const scout = subagent({
    agent: createAgent({ ...model, tools: { weather } }),
    description: "Hand a question about the weather to a researcher",
  });
  return { weather, refund, runTests, printCatalogue, scout, askUser: askUser(), todos: todos() };
}
