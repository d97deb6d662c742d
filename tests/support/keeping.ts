import { createChat } from "millrace";
import { turn } from "millrace/testing";
import { vi } from "vitest";
import { setUp } from "./agent.js";

/**
 * Resolves once the code that keeps a long history has loaded. No request waits for it, and a mock
 * answers before it comes. It has come when a turn no longer gives the core its history.
 */
export async function loadKeeping(): Promise<void> {
  const text = "A word. ".repeat(1_000);
  const messages = ["a", "b", "c"].map((id) => ({
    id,
    role: "user",
    parts: [{ type: "text", text }],
  }));
  const chat = createChat({ agent: setUp(() => turn.text("Yes")).agent, messages });
  const encode = vi.spyOn(TextEncoder.prototype, "encode");
  async function isKept(): Promise<boolean> {
    encode.mockClear();
    await chat.sendMessage("Hi");
    return !encode.mock.calls.some(([given]) => given?.includes(text));
  }
  await vi.waitUntil(isKept, { timeout: 10_000 });
  encode.mockRestore();
  chat.dispose();
}
