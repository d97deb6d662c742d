import { createAgent, tool } from "millrace";
import { subagent } from "millrace/tools";

/** Its model is at `${origin}/v1`, and its sub-agents' tool at `${origin}/tool`. */
export function researchAgent(origin, fetch = (...values) => globalThis.fetch(...values)) {
  const settings = { model: "test", baseURL: `${origin}/v1`, fetch };
  const work = tool({
    inputSchema: { type: "object" },
    async execute(input, { signal }) {
      return (
        await fetch(`${origin}/tool`, { method: "POST", body: JSON.stringify(input), signal })
      ).text();
    },
  });
  const agent = createAgent({ ...settings, tools: { work } });
  const research = subagent({ agent, description: "Looks into a topic", background: true });
  return createAgent({ ...settings, tools: { research } });
}
