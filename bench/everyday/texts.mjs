// The conversation and the reply of the everyday cases.

/** Of the reply. It also ends the text that a page shows. */
export const LAST_WORDS = "That is all.";

/**
 * Questions, each answered with reasoning, a call with 2 KB of results, and a paragraph.
 * @param {number} length in messages
 */
export function historyOf(length) {
  return Array.from({ length }, (_, index) => ({
    id: `message-${index}`,
    role: index % 2 ? "assistant" : "user",
    parts: index % 2 ? answer(index) : [{ type: "text", text: `What about mill ${index}?` }],
  }));
}

/** @param {number} index */
function answer(index) {
  const output = Array.from({ length: 10 }, (_, rank) => ({
    rank,
    name: `Mill ${index}.${rank}`,
    excerpt: "an overshot wheel ".repeat(8),
  }));
  return [
    { type: "step-start" },
    { type: "reasoning", text: `Search for mill ${index}. `.repeat(12) },
    {
      type: "tool-search",
      toolCallId: `search_${index}`,
      state: "output-available",
      input: { query: `mill ${index}` },
      output,
    },
    { type: "step-start" },
    { type: "text", text: `Mill ${index} still grinds. `.repeat(20) },
  ];
}

/** About 480 tokens of Markdown, four characters each. */
export function replyTokens() {
  const sections = Array.from({ length: 6 }, (_, index) => section(index + 1));
  return `${sections.join("")}${LAST_WORDS}`.match(/.{1,4}/gs);
}

/** @param {number} number */
function section(number) {
  return `## Wheel ${number}

Grease the **main** bearing, check \`speed${number}\`, and enter it in [the book](https://example.org/${number}) each morning.

1. Clear the sluice of *leaves*.
2. Let in ${number} cm of water.

\`\`\`python
turns = count("wheel-${number}", minutes=${number})
print(turns)
\`\`\`

| Stone | Turns |
|---|--:|
| Upper | ${number}4 |
| Lower | ${number}9 |

`;
}
