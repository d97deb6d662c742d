import type { Tool } from "../shim/agent/tool.js";

export interface Question {
  question: string;
  options?: (string | { label: string; description?: string })[];
  multiSelect?: boolean;
}

/**
 * Lets the model ask the user. The run pauses until `addToolOutput` gives the answer.
 *
 * @example
 * const agent = createAgent({ model, baseURL, tools: { ask: askUser() } });
 */
export function askUser(options: { description?: string } = {}): Tool<Question, string | string[]> {
  return {
    description:
      options.description ??
      "Ask the user a question and wait for the answer. Offer options if there are only a few good answers.",
    inputSchema: {
      type: "object",
      properties: {
        question: { type: "string" },
        options: {
          type: "array",
          description: "Leave out for a free-text answer.",
          items: {
            anyOf: [
              {
                type: "object",
                properties: { label: { type: "string" }, description: { type: "string" } },
                required: ["label"],
              },
              { type: "string" },
            ],
          },
        },
        multiSelect: { type: "boolean", description: "Whether several options may be chosen." },
      },
      required: ["question"],
    },
  };
}
