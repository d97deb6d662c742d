// The handler's types, and the app's message type in `emit`, `pending` and `read`.

import {
  type Chat,
  createAgent,
  type HookContext,
  type Message,
  tool,
  type ToolContext,
} from "millrace";
import type { AgentFactory, Handler, Identity, UserThreads } from "millrace/server";
import { z } from "zod";

type Shop = Message<
  { ticket: number },
  { progress: { done: number } },
  { refund: { input: { order: string }; output: number } }
>;

const refund = tool({
  inputSchema: z.object({ order: z.string() }),
  execute(_, { emit }: ToolContext<Shop>) {
    emit?.("progress", { done: 1 });
    // @ts-expect-error -- not this part's data
    emit?.("progress", { done: "one" });
    // @ts-expect-error -- no such part
    emit?.("other", {});
    return 49;
  },
});

export const factory: AgentFactory = () =>
  createAgent({
    model: "test",
    baseURL: "https://gateway.example/v1",
    tools: { refund },
    hooks: { beforeStep: ({ emit }: HookContext<Shop>) => emit?.("progress", { done: 0 }) },
  });

export const identity: Identity = { userId: "u", author: { id: "s" }, readOnly: true };

export async function read(
  handler: Handler,
  threads: UserThreads,
  chat: Chat<Shop>,
): Promise<void> {
  const [waiting] = await handler.pending<Shop>();
  waiting?.input.order satisfies string | undefined;
  chat.getState().pending[0]?.toolName satisfies "refund" | undefined;
  (await threads.read<Shop>("t"))?.messages[0]?.metadata?.ticket satisfies number | undefined;
}
