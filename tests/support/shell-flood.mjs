// Reads 100 MB of a backend's shell output through `send()`, which never looks at the state. It
// runs as a process of its own so that its memory can be capped.
import { connect } from "millrace/remote";

const call = { toolCallId: "c", toolName: "run" };
const text = "x".repeat(10_000);
const [opening, output, ending] = {
  millrace: [
    [{ type: "tool.input.done", ...call, input: {} }],
    { type: "shell.output", ...call, stream: "stdout", text },
    { type: "run.done", result: { status: "complete" } },
  ],
  "mastra-turn": [
    [{ type: "agent_start" }, { type: "tool_start", ...call, args: {} }],
    { type: "shell_output", ...call, output: text },
    { type: "agent_end", reason: "complete" },
  ],
}[process.argv[2]];

function* records() {
  yield* opening;
  for (let count = 0; count < 10_000; count++) yield output;
  yield ending;
}
function* reads() {
  for (const record of records()) yield Buffer.from(`data: ${JSON.stringify(record)}\n\n`);
}

const fetch = async () => new Response(ReadableStream.from(reads()));
const agent = connect({ protocol: process.argv[2], url: "/stream", fetch });
const { status, messages } = await agent.send("Hi");
const { chunks, truncated } = messages[1].parts.at(-1).toolMetadata.millrace.shell;
const kept = chunks.reduce((sum, chunk) => sum + chunk.text.length, 0);
console.log(JSON.stringify({ status, truncated, kept }));
