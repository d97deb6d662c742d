import { createAgent, type InferTools, type Message, tool } from "millrace";
import { mockModel, turn } from "millrace/testing";
import { z } from "zod";

const tools = {
  plan: tool({
    inputSchema: z.object({ city: z.string(), stops: z.array(z.string()) }),
    execute: ({ stops }) => ({ euros: 20 * stops.length }),
  }),
  book: tool({
    inputSchema: z.object({ euros: z.number() }),
    needsApproval: true,
    execute: () => ({ code: "LIS-4711" }),
  }),
};

export type TripMessage = Message<unknown, Record<never, never>, InferTools<typeof tools>>;
export type TripPart = TripMessage["parts"][number];

const stops = ["Coffee in Alfama", "Tram 28 to Graça", "The tower of Belém", "Fado after dark"];

const fetch = mockModel(
  ({ body }) => {
    const { role, content } = body.messages.at(-1);
    const text = typeof content === "string" ? content : "a file";
    if (role === "user") {
      if (/plan|trip/i.test(text)) return turn.toolCall("plan", { city: "Lisbon", stops });
      return turn.text(`You said “${text}”. Ask me to **plan a trip**, and write while I answer.`);
    }
    const euros = /"euros":(\d+)/.exec(text)?.[1];
    if (euros) return turn.toolCall("book", { euros: Number(euros) });
    return turn.text(/LIS-/.test(text) ? "It is **booked**." : "Nothing was booked.");
  },
  { delayMs: 60 },
);

export const agent = createAgent({ model: "mock", baseURL: "/mock", fetch, tools });

export const textOf = ({ parts }: TripMessage): string =>
  parts.map((part) => (part.type === "text" ? part.text : "")).join("");
