import { type Turn, turn } from "millrace/testing";
import { proxy } from "./mcp.js";

export interface Story {
  title: string;
  hint: string;
  prompt: string;
  /** What the script names the thread. */
  topic: string;
  /** Offered under the last reply. */
  followUps?: string[];
  /** What supports the reply: each source, with the words that it is cited for. */
  sources?: { quote: string; title: string; url?: string }[];
  /** The model's turns. A function is given what the tools have returned so far, and whether it goes on after a cut. */
  turns: (Turn | ((results: string[], isContinued: boolean) => Turn))[];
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

/** What a tool returned. One that failed, or that a reload cut off, gave a sentence instead. */
function outputOf(result: string | undefined): Record<string, unknown> | undefined {
  return result?.startsWith("{") ? JSON.parse(result) : undefined;
}

const wasInterrupted = (result = ""): boolean => result.includes("outcome is unknown");
const hasFailed = (result = ""): boolean => wasInterrupted(result) || /^Error\b/.test(result);

export function weatherReport(results: string[]): string {
  const rows = results
    .map(outputOf)
    .filter((output) => output !== undefined)
    .map(({ city, sky, celsius }) => `| **${city}** | ${sky} | ${celsius} °C |`);
  if (rows.length === 0) return "The weather tool gave no result, so I cannot tell you.";
  const table = ["| City | Sky | Temperature |", "|---|---|--:|", ...rows].join("\n");
  return rows.length < results.length ? `${table}\n\nNot every call gave a result.` : table;
}

function refundReport(result: string | undefined): string {
  if (outputOf(result)) return "The €48 are on their way back.";
  return wasInterrupted(result)
    ? "The refund was interrupted, so I cannot tell whether it went through. Check the order first."
    : "Understood. Nothing was refunded.";
}

function billReport(result: string | undefined): string {
  if (hasFailed(result)) return "The tool gave no result, so the bill is not split.";
  if (proxy && !navigator.onLine) return `${result}`;
  return proxy
    ? `${result} Choose one above: the view keeps it, and tells me.`
    : `${result} This tool has a view, which needs a proxy on a second origin. \`npm start\` serves one.`;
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
  topic: "A day in Lisbon",
  turns: [turn.text("Start high up, and let the day run downhill to the river.")],
};

export const itinerary = {
  city: "Lisbon",
  stops: [
    { time: "09:00", place: "The castle" },
    { time: "18:00", place: "The waterfront" },
  ],
};

const wheels = { title: "Water wheel", url: "https://en.wikipedia.org/wiki/Water_wheel" };

export const stories: Story[] = [
  {
    title: "Tools",
    hint: "Two calls at once, then Markdown",
    prompt: "What is the weather in Oslo and Lima?",
    topic: "Weather in Oslo and Lima",
    followUps: ["And the weather in Kyoto?", "Have a researcher find somewhere warm."],
    turns: [
      lookUp(["Oslo", "Lima"]),
      (results) => {
        const aside = `\n\nBoth calls ran in this page. A tool is only this:\n\n${toolSource}`;
        return turn.text(weatherReport(results) + (results.every(outputOf) ? aside : ""));
      },
    ],
  },
  {
    title: "An approval",
    hint: "Reload the page before you answer",
    prompt: "Refund order A-1042.",
    topic: "Refund of order A-1042",
    turns: [
      turn.toolCall(
        "refund",
        { order: "A-1042", euros: 48 },
        {
          text: "This needs your consent. **Reload the page** first, if you like: it will still be waiting.",
        },
      ),
      ([result]) => turn.text(refundReport(result)),
    ],
  },
  {
    title: "A question",
    hint: "The model asks, and waits",
    prompt: "Book me a table for tonight.",
    topic: "A table for tonight",
    turns: [
      turn.toolCall("askUser", {
        question: "Where would you like to sit?",
        options: [
          { label: "On the terrace", description: "By the water, and a little loud" },
          { label: "Indoors", description: "Near the old millstone" },
        ],
      }),
      ([answer]) =>
        turn.text(
          hasFailed(answer)
            ? "I got no answer, so I have booked nothing."
            : `Booked for eight. You chose: ${answer}.`,
        ),
    ],
  },
  {
    title: "A sub-agent",
    hint: "With its own context and tools",
    prompt: "Have a researcher find somewhere warm.",
    topic: "Somewhere warm",
    turns: [
      turn.toolCall("scout", { task: "Compare the weather in Hanoi and Cairo." }),
      ([report]) =>
        turn.text(
          report?.includes("°C")
            ? "The researcher has reported back. Only its answer entered my context, not its calls."
            : "The researcher did not finish, so I have nowhere to suggest.",
        ),
    ],
  },
  {
    title: "Background work",
    hint: "Go on chatting, or reload, while it runs",
    prompt: "Print the catalogue.",
    topic: "The catalogue",
    followUps: ["And the weather in Kyoto?"],
    turns: [
      turn.toolCall("printCatalogue"),
      ([result]) =>
        turn.text(
          hasFailed(result)
            ? "The printing did not begin."
            : "That takes twenty seconds. Ask me something meanwhile, and I will tell you when it is done.",
        ),
    ],
  },
  {
    title: "Todos",
    hint: "A plan, and a terminal",
    prompt: "Get the release ready.",
    topic: "The release",
    turns: [
      progress(0),
      turn.toolCall("runTests"),
      ([, tests]) =>
        outputOf(tests)?.passed
          ? progress(1)
          : turn.text("The tests did not finish, so I cannot call the release ready."),
      progress(2),
      turn.text("The tests pass, and the release is ready."),
    ],
  },
  {
    title: "A tool's own view",
    hint: proxy ? "From MCP. Move the slider, then reload" : "From MCP. Here it is a plain card",
    prompt: "Split our bill of €84 between three.",
    topic: "Splitting the bill",
    turns: [
      turn.toolCall("splitBill", { euros: 84, people: 3 }),
      ([result]) => turn.text(billReport(result)),
    ],
  },
  {
    title: "Citations",
    hint: "Marks that lead to their sources",
    prompt: "Which wheel suits our mill?",
    topic: "Choosing a wheel",
    sources: [
      { quote: "a fall of 4.2 m", title: "Site survey" },
      { quote: "uses the water's weight as well as its speed.", ...wheels },
      { quote: "needs almost no fall, but wastes most of the energy.", ...wheels },
      {
        quote: "$P = \\rho g Q h$",
        title: "Hydropower",
        url: "https://en.wikipedia.org/wiki/Hydropower",
      },
      { quote: "a flow of 0.15 m³/s", title: "Site survey" },
    ],
    turns: [
      turn.text(
        [
          "An **overshot** wheel, since your race has a fall of 4.2 m.",
          "- An overshot wheel uses the water's weight as well as its speed.\n" +
            "- An undershot wheel needs almost no fall, but wastes most of the energy.",
          "The water's power is $P = \\rho g Q h$, so a flow of 0.15 m³/s brings about 6\u00a0kW to the wheel.",
        ].join("\n\n"),
      ),
    ],
  },
  structured,
  {
    title: "A dropped connection",
    hint: "Cut off midway, and retried",
    prompt: "What is a millrace?",
    topic: "What a millrace is",
    turns: [
      (_, isContinued) => {
        hasDropped = !hasDropped && !isContinued;
        return hasDropped
          ? turn.text(recovery, { cut: true })
          : turn.text(
              `${recovery}, so the loop took it back and asked again. Look for \`provider.retry\` among the events.`,
            );
      },
    ],
  },
];
