// Compiled, and never run.

import { createAgent, createChat, type InferTools, type Message, tool } from "millrace";
import { expectTypeOf } from "vitest";
import { z } from "zod";

const place = z.object({ city: z.string() });
const locate = tool({
  inputSchema: z.object({ exact: z.boolean() }),
  outputSchema: place,
  onInputStart: ({ messages }) => expectTypeOf(messages).toEqualTypeOf<Message[]>(),
  onInputDelta: ({ inputTextDelta }) => expectTypeOf(inputTextDelta).toEqualTypeOf<string>(),
  onInputAvailable: ({ input }) => expectTypeOf(input).toEqualTypeOf<{ exact: boolean }>(),
});
type Tools = InferTools<{ locate: typeof locate }>;
expectTypeOf<Tools["locate"]["output"]>().toEqualTypeOf<{ city: string }>();

const chat = createChat<Message<unknown, Record<string, unknown>, Tools>>({
  agent: createAgent({ model: "m", baseURL: "/v1", tools: { locate } }),
});
declare const anyName: string;
void chat.addToolOutput({ tool: "locate", toolCallId: "1", output: { city: "Oslo" } });
void chat.addToolOutput({ toolCallId: "1", output: 1 });
void chat.addToolOutput({ tool: anyName, toolCallId: "1", output: 1 });
// @ts-expect-error -- `city` is a string
void chat.addToolOutput({ tool: "locate", toolCallId: "1", output: { city: 1 } });

// @ts-expect-error -- `city` is a string
tool({ inputSchema: place, outputSchema: place, execute: () => ({ city: 1 }) });
// @ts-expect-error -- the input has no `town`
tool({ inputSchema: place, execute: (input: { town: string }) => input });
// @ts-expect-error -- there is no such field
tool({ inputSchema: place, needApproval: true });

// A tool that is written in place still gets its parameters' types.
createAgent({
  model: "m",
  baseURL: "/v1",
  tools: {
    plain: { inputSchema: { type: "object" }, execute: (_, { signal }) => signal.aborted },
    zod: { inputSchema: place, needsApproval: (input) => !input, execute: (_, it) => it.messages },
  },
});
