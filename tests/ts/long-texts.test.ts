import { turn } from "millrace/testing";
import { expect, test } from "vitest";
import { DIALECTS, sent, setUp } from "../support/agent.js";

const long = 'He said "$& $1 \\ \u0000 \u2028 😀"\nand went on. '.repeat(500);
const texts = [
  `${long}end`,
  `${long} \n`,
  `${long}\x85`,
  `${long}\ufeff`,
  `${long}\ud83d`,
  `\ude00${long}end`,
  " ".repeat(100),
  "\x85".repeat(100),
  "short",
];

// With compaction the core is given every text itself, and without it only stand-ins.
test.each(DIALECTS)(
  "%s is sent the same texts whether or not the core saw them",
  async (dialect) => {
    for (const text of texts) {
      const parts = [text, `1${long}.`, text].map((text) => ({ type: "text", text }));
      const roles = ["system", "user", "assistant", "user", "assistant"];
      const messages = roles.map((role, index) => ({ id: `m${index}`, role, parts }));
      const bodies = [];
      for (const compaction of [undefined, { contextWindow: 1e9 }]) {
        const { agent, requests } = setUp(() => turn.text("Yes"), { dialect, compaction });
        await agent.send(text.trim() ? text : "Go on", { messages });
        // A turn that is to be continued has rules of its own.
        const paused = { ...messages[4], metadata: { millrace: { finishReason: "pause" } } };
        await agent.resume([...messages.slice(0, -1), paused]).result;
        bodies.push(requests.map(sent));
      }
      expect(bodies[0]).toHaveLength(2);
      expect(bodies[0][0]).toContain(JSON.stringify(`1${long}.`).slice(1, -1));
      expect(bodies[0]).toEqual(bodies[1]);
    }
  },
);
