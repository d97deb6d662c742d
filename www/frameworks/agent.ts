import { createAgent } from "millrace";
import { mockModel, turn } from "millrace/testing";

const fetch = mockModel(
  ({ body }) =>
    turn.text(
      `You said “${body.messages.at(-1).content}”. This reply streams through the same loop in every framework.`,
    ),
  { delayMs: 25 },
);

export const agent = createAgent({ model: "mock", baseURL: "/mock", fetch });
