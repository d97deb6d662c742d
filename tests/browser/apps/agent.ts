import { createAgent, tool } from "millrace";

const query = new URLSearchParams(location.search);

export const agent = createAgent({
  model: query.get("model") ?? "test",
  baseURL: query.get("baseURL") ?? "/v1",
  token: "page-token",
  retry: false,
  tools: {
    weather: tool({
      description: "Weather in a city",
      inputSchema: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
      execute: ({ city }) => `Sunny in ${city}`,
    }),
  },
});

export const question = { text: "Weather in Oslo?" };

/** One line for each part of a message that a reader would see. */
export function linesOf(message): string[] {
  return (message?.parts ?? [])
    .filter((part) => part.type !== "step-start")
    .map((part) => part.text ?? `${part.type}: ${part.output ?? part.state}`);
}

export function describeError(error): string {
  return error ? `${error.name} ${error.code} ${error.status ?? "-"}: ${error.message}` : "";
}
