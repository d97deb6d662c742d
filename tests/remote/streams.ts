// Streams that hold every type of chunk and event, for our decoders and for the reference clients.

const providerMetadata = { test: { signature: "s" } };
const call = (toolCallId: string) => ({ toolCallId, toolName: "find", input: { q: toolCallId } });

export const aiSdkStreams: Record<string, object[]> = {
  content: [
    { type: "start", messageId: "m", messageMetadata: { at: 1, deep: { a: 1, list: [1] } } },
    { type: "start-step" },
    { type: "reasoning-start", id: "0" },
    { type: "reasoning-delta", id: "0", delta: "Hm", providerMetadata },
    { type: "text-start", id: "0" },
    { type: "text-start", id: "1", providerMetadata },
    { type: "text-delta", id: "1", delta: "B" },
    { type: "text-delta", id: "0", delta: "A \ud83d" },
    { type: "text-delta", id: "0", delta: "\udc4b" },
    { type: "reasoning-end", id: "0" },
    { type: "text-end", id: "0" },
    { type: "finish-step" },
    { type: "text-end", id: "1" },
    { type: "start-step" },
    { type: "text-start", id: "0" },
    { type: "text-delta", id: "0", delta: "Taken back" },
    { type: "reset-step" },
    { type: "source-url", sourceId: "u", url: "https://example.com", title: "T", providerMetadata },
    { type: "source-document", sourceId: "d", mediaType: "text/plain", title: "D", filename: "d" },
    { type: "file", url: "data:,a", mediaType: "text/plain" },
    { type: "reasoning-file", url: "data:,b", mediaType: "text/plain" },
    { type: "custom", kind: "test.block", providerMetadata },
    { type: "steering-message", id: "s", parts: [{ type: "text", text: "Also" }] },
    { type: "data-bar", id: "b", data: 1 },
    { type: "data-log", data: null },
    { type: "data-log", data: "again" },
    { type: "data-bar", id: "b", data: 2 },
    { type: "data-toast", data: "gone", transient: true },
    { type: "message-metadata", messageMetadata: { deep: { b: null, list: [2] } } },
    { type: "finish", finishReason: "stop", messageMetadata: { at: 2 } },
  ],
  tools: [
    { type: "start", messageId: "m" },
    {
      type: "tool-input-start",
      toolCallId: "a",
      toolName: "find",
      title: "Find",
      toolMetadata: { k: 1 },
    },
    { type: "tool-input-delta", toolCallId: "a", inputTextDelta: '{"q":"a' },
    { type: "tool-input-available", ...call("a"), providerMetadata },
    { type: "tool-output-available", toolCallId: "a", output: 1, preliminary: true },
    { type: "tool-output-available", toolCallId: "a", output: null, providerMetadata },
    { type: "tool-input-available", ...call("b"), dynamic: true },
    { type: "tool-output-error", toolCallId: "b", errorText: "No" },
    { type: "tool-input-error", ...call("c"), errorText: "Bad input" },
    { type: "tool-input-available", ...call("d"), providerExecuted: true },
    { type: "tool-input-available", ...call("e") },
    { type: "tool-approval-request", toolCallId: "e", approvalId: "E", isAutomatic: true },
    { type: "tool-approval-response", approvalId: "E", approved: false, reason: "Policy" },
    { type: "tool-output-denied", toolCallId: "e" },
    { type: "tool-input-available", ...call("f") },
    { type: "tool-approval-request", toolCallId: "f", approvalId: "F" },
    { type: "tool-approval-response", approvalId: "F", approved: true },
    { type: "tool-output-available", toolCallId: "f", output: "ok" },
    { type: "start-step" },
    { type: "tool-input-available", ...call("a") },
    { type: "tool-input-available", ...call("g") },
    {
      type: "tool-approval-request",
      toolCallId: "g",
      approvalId: "G",
      signature: "s",
      reason: "Why",
    },
    { type: "finish", finishReason: "tool-calls" },
  ],
};

export function agUiRun(events: object[], finish: object = {}): object[] {
  const ids = { threadId: "t", runId: "r" };
  return [{ type: "RUN_STARTED", ...ids }, ...events, { type: "RUN_FINISHED", ...ids, ...finish }];
}

const text = (messageId: string, delta: string) => [
  { type: "TEXT_MESSAGE_START", messageId, role: "assistant" },
  { type: "TEXT_MESSAGE_CONTENT", messageId, delta },
  { type: "TEXT_MESSAGE_END", messageId },
];

export const agUiStreams: Record<string, object[]> = {
  longhand: agUiRun([
    { type: "STEP_STARTED", stepName: "think" },
    { type: "REASONING_START", messageId: "span" },
    { type: "REASONING_MESSAGE_START", messageId: "r", role: "reasoning" },
    { type: "REASONING_MESSAGE_CONTENT", messageId: "r", delta: "Hm" },
    { type: "REASONING_MESSAGE_END", messageId: "r" },
    { type: "REASONING_ENCRYPTED_VALUE", subtype: "message", entityId: "r", encryptedValue: "x" },
    { type: "REASONING_END", messageId: "span" },
    { type: "STEP_FINISHED", stepName: "think" },
    ...text("a", "Looking."),
    { type: "TOOL_CALL_START", toolCallId: "c", toolCallName: "find", parentMessageId: "a" },
    { type: "TOOL_CALL_ARGS", toolCallId: "c", delta: '{ "q":' },
    { type: "TOOL_CALL_ARGS", toolCallId: "c", delta: " 1 }" },
    { type: "TOOL_CALL_END", toolCallId: "c" },
    { type: "TOOL_CALL_RESULT", messageId: "c-out", toolCallId: "c", content: '{ "n": 2 }' },
    { type: "CUSTOM", name: "ping", value: 1 },
    { type: "RAW", event: {} },
    ...text("b", "Two."),
  ]),
  shorthand: agUiRun([
    { type: "REASONING_MESSAGE_CHUNK", messageId: "r", delta: "Hm" },
    { type: "TEXT_MESSAGE_CHUNK", messageId: "a", delta: "One" },
    { type: "TEXT_MESSAGE_CHUNK", delta: " more" },
    { type: "TOOL_CALL_CHUNK", toolCallId: "c", toolCallName: "find", delta: "{" },
    { type: "TOOL_CALL_CHUNK", delta: "}" },
    { type: "TOOL_CALL_RESULT", messageId: "c-out", toolCallId: "c", content: "plain" },
  ]),
  state: agUiRun([
    { type: "STATE_SNAPSHOT", snapshot: { list: [1, 2], "a/b": { "~": 1 }, gone: true } },
    {
      type: "STATE_DELTA",
      delta: [
        { op: "test", path: "/a~1b/~0", value: 1 },
        { op: "add", path: "/list/1", value: null },
        { op: "add", path: "/list/-", value: 3 },
        { op: "copy", from: "/list", path: "/copy" },
        { op: "move", from: "/list/0", path: "/first" },
        { op: "replace", path: "/a~1b", value: [] },
        { op: "remove", path: "/gone" },
      ],
    },
    {
      type: "STATE_DELTA",
      delta: [
        { op: "add", path: "/half", value: 1 },
        { op: "remove", path: "/absent" },
      ],
    },
  ]),
  snapshot: agUiRun([
    ...text("a", "A draft"),
    {
      type: "MESSAGES_SNAPSHOT",
      messages: [
        { id: "u", role: "user", content: "Hi" },
        { id: "old", role: "assistant", content: "Earlier" },
        { id: "u2", role: "user", content: "Again" },
        { id: "a", role: "assistant", content: "A" },
      ],
    },
  ]),
};
