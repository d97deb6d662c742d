// Every event of Mastra's AgentController. The manual's table and the demo's page come from here.

/** A CSS part of `<millrace-chat>`. */
export type ElementPart =
  | "message"
  | "reasoning"
  | "tool"
  | "approval"
  | "question"
  | "subagent"
  | "terminal"
  | "todos"
  | "goal"
  | "memory"
  | "workspace"
  | "usage"
  | "notices"
  | "error"
  | "queue"
  | "threads"
  | "mode"
  | "model"
  | "status"
  | "app-state";

export interface MastraEvent {
  type: string;
  meaning: string;
  /** The field of the chat's state that it changes. */
  state: string;
  element: ElementPart;
}

// prettier-ignore
const ROWS: [type: string, meaning: string, state: string, element: ElementPart][] = [
  ["agent_start", "A run begins, asked for or not", "status", "status"],
  ["agent_end", "The run is complete, suspended, aborted or failed", "status", "status"],
  ["message_start", "A reply begins, or the user's turn is echoed", "messages", "message"],
  ["message_update", "Text, reasoning or a call is added to a reply", "messages", "message"],
  ["message_end", "A reply is whole", "messages", "message"],
  ["tool_input_start", "The model begins a call", "messages", "tool"],
  ["tool_input_delta", "More of a call's input", "messages", "tool"],
  ["tool_input_end", "A call's input is whole", "messages", "tool"],
  ["tool_start", "A call is handed to its tool", "messages", "tool"],
  ["tool_approval_required", "A call waits for approval", "pending", "approval"],
  ["tool_suspended", "A tool asks a question, or submits a plan for approval", "pending", "question"],
  ["tool_suspension_cancelled", "The question or plan is withdrawn", "pending", "question"],
  ["tool_update", "A tool reports progress", "messages", "tool"],
  ["tool_end", "A tool returned, failed or was denied", "messages", "tool"],
  ["shell_output", "A command wrote to stdout or stderr", "shell", "terminal"],
  ["command_exit", "A command exited", "shell", "terminal"],
  ["usage_update", "The tokens of one step", "usage", "usage"],
  ["info", "A notice for the user", "notices", "notices"],
  ["error", "Why the run fails; a notice if it does not", "error", "error"],
  ["follow_up_queued", "The number of queued messages changed", "queue", "queue"],
  ["mode_changed", "The session has another mode", "mode", "mode"],
  ["model_changed", "The session has another model", "model", "model"],
  ["thread_created", "A new thread, which becomes current", "threads", "threads"],
  ["thread_changed", "Another thread is current", "threadId", "threads"],
  ["thread_deleted", "A thread is gone", "threads", "threads"],
  ["thread_title_updated", "A thread was renamed", "threads", "threads"],
  ["thread_owner_changed", "A thread was handed to another owner", "threads", "threads"],
  ["state_changed", "The app's own session state changed", "appState", "app-state"],
  ["task_updated", "The whole todo list", "todos", "todos"],
  ["task_complete_evaluation", "A check of whether the task is done", "notices", "notices"],
  ["goal_evaluation", "The goal is being judged, or has a verdict", "goal", "goal"],
  ["subagent_start", "A sub-agent takes a task", "subagents", "subagent"],
  ["subagent_text_delta", "More of a sub-agent's text", "subagents", "subagent"],
  ["subagent_tool_start", "A sub-agent calls a tool", "subagents", "subagent"],
  ["subagent_tool_end", "A sub-agent's tool returned or failed", "subagents", "subagent"],
  ["subagent_end", "A sub-agent finished or failed", "subagents", "subagent"],
  ["subagent_model_changed", "Sub-agents will use another model", "subagentModels", "model"],
  ["workspace_status_changed", "The workspace has another status", "workspace", "workspace"],
  ["workspace_ready", "The workspace can be used", "workspace", "workspace"],
  ["workspace_error", "The workspace failed", "workspace", "workspace"],
  ["om_status", "How full the memory's token windows are", "memory", "memory"],
  ["om_observation_start", "Memory begins to observe messages", "memory", "memory"],
  ["om_observation_end", "Memory has new observations", "memory", "memory"],
  ["om_observation_failed", "Observing failed", "memory", "memory"],
  ["om_reflection_start", "Memory begins to condense its observations", "memory", "memory"],
  ["om_reflection_end", "The observations were condensed", "memory", "memory"],
  ["om_reflection_failed", "Condensing failed", "memory", "memory"],
  ["om_buffering_start", "Memory begins to work ahead, in the background", "memory", "memory"],
  ["om_buffering_end", "Observations are ready for later", "memory", "memory"],
  ["om_buffering_failed", "Working ahead failed", "memory", "memory"],
  ["om_activation", "Buffered observations are put to use", "memory", "memory"],
  ["om_model_changed", "The observer or reflector has another model", "memory", "memory"],
  ["om_thread_title_updated", "Memory gave the thread a title", "threads", "threads"],
  ["display_state_changed", "A snapshot: the base after a reconnect, and the modified files", "workspace", "workspace"],
];

export const mastraEvents: readonly MastraEvent[] = ROWS.map(([type, meaning, state, element]) => ({
  type,
  meaning,
  state,
  element,
}));
