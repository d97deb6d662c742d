import { createAgent, createChat } from "millrace";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { file, fixture, leftOut } from "../support/files.js";
import { startLlamaServer } from "./llama-server.js";

const PNG =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

let server;
beforeAll(async () => {
  server = await startLlamaServer();
});
afterAll(() => server?.close());

describe.each(["openai-chat", "anthropic", "openai-responses"])("SmolLM2 in %s", (dialect) => {
  // In Anthropic's dialect the PDF goes as text at once, and so is never refused.
  const pdfMarks = dialect === "anthropic" ? {} : { "lease.pdf": "as-text" };

  test.each([
    ["a PDF", fixture("lease.pdf"), "The rent is 900", pdfMarks],
    ["a workbook", fixture("stock.xlsx"), "Sheet: Hours", {}],
    ["a photo", file(Buffer.from(PNG, "base64"), "a.png"), "refused a.png", { "a.png": "refused" }],
  ])("answers a message with %s", async (_, attached, read, marks) => {
    const bodies = [];
    const agent = createAgent({
      dialect,
      model: "smollm2",
      baseURL: `${server.url}/v1`,
      maxOutputTokens: 8,
      fetch: (url, init) => (bodies.push(init.body), fetch(url, init)),
    });
    const chat = createChat({ agent });
    await chat.sendMessage({ text: "What is this?", files: [attached] });

    expect(chat.getState().error).toBeUndefined();
    expect(bodies.at(-1)).toContain(read);
    expect(leftOut(chat.getState())).toEqual(marks);
  });
});
