import { format } from "prettier";
import { expect, test } from "vitest";
import { mastraEvents } from "../../www/events/mastra-events.js";

// `npm test -- ts events-page --update` writes the page.
test("the manual's table of Mastra's events is the one in the source", async () => {
  const rows = mastraEvents.map(
    ({ type, meaning, state, element }) =>
      `| \`${type}\` | ${meaning} | \`${state}\` | \`${element}\` |`,
  );
  const page = `# Mastra's events

What each event of Mastra's AgentController does to the [chat's state](chat.md#state), and the part of
[the element](element.md) that shows it. This page is generated from \`www/events/mastra-events.ts\`.

| Event | Meaning | State | Part |
| - | - | - | - |
${rows.join("\n")}
`;
  await expect(await format(page, { parser: "markdown" })).toMatchFileSnapshot(
    "../../docs/mastra-events.md",
  );
});
