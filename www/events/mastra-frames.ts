// Short sessions, which between them have every type of event that Mastra's AgentController sends.

export type Frame = { type: string; [field: string]: unknown };

const start = { type: "agent_start" };
const about = (toolCallId: string, toolName: string) => ({ toolCallId, toolName });
const gauge = about("call-1", "read_gauge");
const sluice = about("call-2", "open_sluice");
const ask = about("call-3", "ask_user");
const scout = { toolCallId: "call-4", agentType: "scout" };
const question = { question: "Which weir?", options: [{ label: "Upper" }, { label: "Lower" }] };
const cycle = { cycleId: "cycle-1" };
const observing = { ...cycle, operationType: "observation" };

const message = (text: string) => ({
  id: "reply-1",
  role: "assistant",
  content: { format: 2, parts: [{ type: "text", text }] },
});

const reply: Frame[] = [
  start,
  { type: "message_start", message: message("The race is") },
  { type: "message_update", id: "reply-1", event: { type: "text-delta", delta: " running" } },
  { type: "message_end", message: message("The race is running high.") },
  { type: "usage_update", usage: { promptTokens: 420, completionTokens: 12, totalTokens: 432 } },
  { type: "follow_up_queued", count: 1 },
  { type: "agent_end", reason: "complete" },
];

const command: Frame[] = [
  start,
  { type: "tool_input_start", ...gauge },
  { type: "tool_input_delta", ...gauge, argsTextDelta: '{"station":"upper weir"}' },
  { type: "tool_input_end", toolCallId: gauge.toolCallId },
  { type: "tool_start", ...gauge, args: { station: "upper weir" } },
  { type: "tool_update", toolCallId: gauge.toolCallId, partialResult: "Lowering the probe" },
  {
    type: "shell_output",
    toolCallId: gauge.toolCallId,
    stream: "stdout",
    output: "level: 1.4 m\n",
  },
  { type: "command_exit", toolCallId: gauge.toolCallId, exitCode: 0, success: true },
  { type: "tool_end", toolCallId: gauge.toolCallId, result: { metres: 1.4 }, isError: false },
  { type: "tool_approval_required", ...sluice, args: { gate: 2 } },
];

const suspension: Frame[] = [
  start,
  { type: "tool_suspended", ...ask, args: question, suspendPayload: question },
  { type: "tool_suspension_cancelled", ...ask, reason: "The flood has passed." },
];

const delegation: Frame[] = [
  start,
  { type: "tool_start", ...about(scout.toolCallId, "subagent"), args: { agentType: "scout" } },
  { type: "subagent_start", ...scout, task: "Walk the bank", modelId: "small" },
  { type: "subagent_tool_start", ...scout, subToolName: "look", subToolArgs: { at: "the weir" } },
  {
    type: "subagent_tool_end",
    ...scout,
    subToolName: "look",
    subToolResult: "A log",
    isError: false,
  },
  { type: "subagent_text_delta", ...scout, textDelta: "A log is stuck in the weir." },
  {
    type: "subagent_end",
    ...scout,
    result: "A log is stuck in the weir.",
    isError: false,
    durationMs: 900,
  },
];

const failure: Frame[] = [
  { type: "error", error: { name: "Error", message: "The model is overloaded." } },
];

const settings: Frame[] = [
  { type: "info", message: "The gauge was calibrated this morning." },
  { type: "mode_changed", modeId: "build", previousModeId: "plan" },
  { type: "model_changed", modelId: "larger" },
  { type: "subagent_model_changed", modelId: "small", scope: "thread", agentType: "scout" },
  { type: "state_changed", state: { station: "upper weir" }, changedKeys: ["station"] },
  {
    type: "task_updated",
    tasks: [
      {
        id: "1",
        content: "Clear the weir",
        activeForm: "Clearing the weir",
        status: "in_progress",
      },
    ],
  },
  {
    type: "task_complete_evaluation",
    payload: { iteration: 1, passed: false, results: [], reason: "The log is still there." },
  },
  {
    type: "goal_evaluation",
    payload: {
      objective: "Get the wheel turning",
      iteration: 1,
      maxRuns: 5,
      passed: false,
      status: "active",
      results: [],
      reason: "The weir is blocked.",
    },
  },
  { type: "workspace_status_changed", status: "initializing" },
  { type: "workspace_ready", workspaceId: "workspace-1", workspaceName: "mill" },
  {
    type: "display_state_changed",
    displayState: { isRunning: false, modifiedFiles: { "levels.csv": { operations: ["write"] } } },
  },
  { type: "workspace_error", error: { name: "Error", message: "The disk is full." } },
];

const threads: Frame[] = [
  { type: "thread_created", thread: { id: "thread-2", resourceId: "demo", title: "Floods" } },
  { type: "thread_title_updated", threadId: "thread-2", title: "Spring floods" },
  {
    type: "om_thread_title_updated",
    ...cycle,
    threadId: "thread-2",
    newTitle: "The flood in March",
  },
  { type: "thread_owner_changed", threadId: "thread-2", toOwnerId: "night-shift" },
  { type: "thread_changed", threadId: "thread-1", previousThreadId: "thread-2" },
  { type: "thread_deleted", threadId: "thread-2" },
];

const memory: Frame[] = [
  {
    type: "om_status",
    threadId: "thread-1",
    windows: {
      active: {
        messages: { tokens: 2400, threshold: 3000 },
        observations: { tokens: 500, threshold: 4000 },
      },
    },
  },
  { type: "om_observation_start", ...observing, tokensToObserve: 2400 },
  {
    type: "om_observation_end",
    ...cycle,
    durationMs: 800,
    tokensObserved: 2400,
    observationTokens: 60,
    observations: "Asks for levels in metres.",
  },
  { type: "om_observation_failed", ...cycle, error: "The observer timed out.", durationMs: 9000 },
  { type: "om_reflection_start", ...cycle, tokensToReflect: 4000 },
  {
    type: "om_reflection_end",
    ...cycle,
    durationMs: 700,
    compressedTokens: 900,
    observations: "Prefers metric units.",
  },
  { type: "om_reflection_failed", ...cycle, error: "The reflector timed out.", durationMs: 9000 },
  { type: "om_buffering_start", ...observing, tokensToBuffer: 1200 },
  { type: "om_buffering_end", ...observing, tokensBuffered: 1200, bufferedTokens: 80 },
  {
    type: "om_activation",
    ...observing,
    chunksActivated: 1,
    tokensActivated: 1200,
    observationTokens: 80,
  },
  { type: "om_model_changed", role: "observer", modelId: "small" },
  { type: "om_buffering_failed", ...observing, error: "The observer is unavailable." },
];

export const sessions: Frame[][] = [
  reply,
  command,
  suspension,
  delegation,
  failure,
  settings,
  threads,
  memory,
];
