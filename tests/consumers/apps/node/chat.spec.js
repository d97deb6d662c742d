/* global expect, test -- both Jest and Vitest run this file */
import { createAgent, createChat, tool } from "millrace";
import { mockModel, turn } from "millrace/testing";

test("a chat calls a tool and streams its reply", async () => {
  const fetch = mockModel([turn.toolCall("weather", { city: "Oslo" }), turn.text("Sunny. ☀️")], {
    strict: true,
  });
  const weather = tool({ inputSchema: { type: "object" }, execute: ({ city }) => ({ city }) });
  const agent = createAgent({ model: "test", baseURL: "/v1", fetch, tools: { weather } });
  const chat = createChat({ agent });
  const deltas = [];
  chat.subscribe(() => {});
  chat.listen((event) => event.type === "text.delta" && deltas.push(event.text));

  await chat.sendMessage("Coat?");

  const { status, error, messages } = chat.getState();
  expect([status, error]).toEqual(["ready", undefined]);
  expect(messages[1].parts.find((part) => part.output).output).toEqual({ city: "Oslo" });
  expect(deltas.length).toBeGreaterThan(1);
  expect(deltas.join("")).toBe("Sunny. ☀️");
  expect(typeof document).toBe(process.env.TYPEOF_DOCUMENT);
});
