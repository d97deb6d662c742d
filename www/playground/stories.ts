import { type Turn, turn } from "millrace/testing";

export interface Story {
  title: string;
  hint: string;
  prompt: string;
  /** The model's turns. A function is given what the tools have returned so far. */
  turns: (Turn | ((results: string[]) => Turn))[];
}

const plan = ["Run the tests", "Write the release notes"];

function progress(done: number): Turn {
  const statusOf = (index: number): string =>
    index < done ? "completed" : index === done ? "in_progress" : "pending";
  return turn.toolCall("todos", {
    todos: plan.map((content, index) => ({ content, status: statusOf(index) })),
  });
}

export function lookUp(cities: string[]): Turn {
  return turn.toolCalls(
    cities.map((city) => ({ name: "weather", input: { city } })),
    { reasoning: "That needs the weather tool, once for each city. The calls can run together." },
  );
}

export function weatherTable(results: string[]): string {
  const rows = results
    .filter((result) => result.startsWith("{"))
    .map((result) => JSON.parse(result))
    .map(({ city, sky, celsius }) => `| **${city}** | ${sky} | ${celsius} °C |`);
  return ["| City | Sky | Temperature |", "|---|---|--:|", ...rows].join("\n");
}

const toolSource = `\`\`\`ts
const weather = tool({
  inputSchema: z.object({ city: z.string() }),
  execute: ({ city }) => lookUp(city),
});
\`\`\``;

const recovery =
  "A millrace is the channel that carries water to a mill's wheel. The first try at this reply was cut off here";
let hasDropped = false;

export const structured: Story = {
  title: "Structured output",
  hint: "JSON that streams, and fits a schema",
  prompt: "Plan a day in Lisbon, as data.",
  turns: [turn.text("Start high up, and let the day run downhill to the river.")],
};

export const itinerary = {
  city: "Lisbon",
  stops: [
    { time: "09:00", place: "The castle" },
    { time: "18:00", place: "The waterfront" },
  ],
};

export const stories: Story[] = [
  {
    title: "Tools",
    hint: "Two calls at once, then Markdown",
    prompt: "What is the weather in Oslo and Lima?",
    turns: [
      lookUp(["Oslo", "Lima"]),
      (results) =>
        turn.text(
          `${weatherTable(results)}\n\nBoth calls ran in this page. A tool is only this:\n\n${toolSource}`,
        ),
    ],
  },
  {
    title: "An approval",
    hint: "Reload the page before you answer",
    prompt: "Refund order A-1042.",
    turns: [
      turn.toolCall(
        "refund",
        { order: "A-1042", euros: 48 },
        {
          text: "This needs your consent. **Reload the page** first, if you like: it will still be waiting.",
        },
      ),
      ([result]) =>
        turn.text(
          result?.includes('"refunded"')
            ? "The €48 are on their way back."
            : "Understood. Nothing was refunded.",
        ),
    ],
  },
  {
    title: "A question",
    hint: "The model asks, and waits",
    prompt: "Book me a table for tonight.",
    turns: [
      turn.toolCall("askUser", {
        question: "Where would you like to sit?",
        options: [
          { label: "On the terrace", description: "By the water, and a little loud" },
          { label: "Indoors", description: "Near the old millstone" },
        ],
      }),
      ([answer]) => turn.text(`Booked for eight. You chose: ${answer}.`),
    ],
  },
  {
    title: "A sub-agent",
    hint: "With its own context and tools",
    prompt: "Have a researcher find somewhere warm.",
    turns: [
      turn.toolCall("scout", { task: "Compare the weather in Hanoi and Cairo." }),
      turn.text(
        "The researcher has reported back. Only its answer entered my context, not its calls.",
      ),
    ],
  },
  {
    title: "Todos",
    hint: "A plan, and a terminal",
    prompt: "Get the release ready.",
    turns: [
      progress(0),
      turn.toolCall("runTests"),
      progress(1),
      progress(2),
      turn.text("The tests pass, and the release is ready."),
    ],
  },
  structured,
  {
    title: "A dropped connection",
    hint: "Cut off midway, and retried",
    prompt: "What is a millrace?",
    turns: [
      () => {
        hasDropped = !hasDropped;
        return hasDropped
          ? turn.text(recovery, { cut: true })
          : turn.text(
              `${recovery}, so the loop took it back and asked again. Look for \`provider.retry\` among the events.`,
            );
      },
    ],
  },
];
