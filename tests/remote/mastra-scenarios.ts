// What a UI shows after each recorded scenario, as the corpus's README describes it.

const hello = "assistant: Hello, wörld 👋\nSecond line.";
const orchard = "The orchard has pear trees, plum trees and a small pond. ";
const weather = "[tool-get_weather output-available]";
const observed = `assistant: ${orchard.repeat(6)} | ${weather}`;
const observations =
  "* The user has an orchard with pear and plum trees\n* There is a small pond\n* Paris was 18 degrees";
const paris = { input: { city: "Paris" }, output: { city: "Paris", tempC: 18 } };
const question = { question: "Which colour?", options: [{ label: "Red" }, { label: "Blue" }] };
const memoryFailure = { memory: { status: "failed", error: "scripted memory failure" } };
const failure = (message: unknown) => ({ status: "error", error: { message } });

export interface Scenario {
  /** The messages after the first. */
  shown: string[];
  /** What the user says, if not the scenario's name. */
  said?: string;
  tokens?: number;
  /** Why the first reply is incomplete. */
  reason?: string;
  calls?: object[];
  state?: object;
  /** What the user does at each prompt. */
  actions?: (boolean | "stop" | { output: unknown })[];
  /** What differs in 1.85.0. */
  newer?: Partial<Scenario>;
}

export const scenarios: Record<string, Scenario> = {
  text: { shown: [hello], tokens: 15 },
  attachment: { said: "text | [file]", shown: [hello] },
  reasoning: { shown: ["assistant: [reasoning Two plus two is four.] | It is 4."] },
  tool: {
    shown: [`assistant: Checking. | ${weather} | 18 °C in Paris.`],
    calls: [paris],
    tokens: 30,
  },
  "tool-parallel": {
    shown: [`assistant: ${weather} | ${weather} | Both are mild.`],
    calls: [paris, { output: { city: "Oslo" } }],
  },
  "tool-error": {
    shown: ["assistant: [tool-explode output-error] | The tool failed."],
    calls: [{ errorText: "scripted tool failure" }],
  },
  "tool-progress": {
    shown: ["assistant: [tool-long_job output-available] | Job finished."],
    calls: [{ output: { done: true } }],
    state: { shell: { call_12: { chunks: [{ text: "working: 1/2\nworking: 2/2\n" }] } } },
  },
  "approval-approve": {
    said: "approval",
    actions: [true],
    shown: ["assistant: [tool-save_note output-available] | Decision noted."],
    calls: [{ output: { saved: true }, approval: { approved: true } }],
    tokens: 30,
  },
  "approval-decline": {
    said: "approval",
    actions: [false],
    shown: ["assistant: [tool-save_note output-denied] | Decision noted."],
  },
  "approval-two": {
    actions: [true, false],
    shown: [
      "assistant: [tool-save_note output-available] | [tool-save_note output-denied] | Both decided.",
    ],
  },
  "approval-abort": {
    said: "approval",
    actions: ["stop"],
    shown: ["assistant: [tool-save_note output-error]"],
    calls: [{ errorText: "The tool was not run, because the run ended first." }],
    reason: "aborted",
  },
  "ask-suspend": {
    said: "ask",
    shown: ["assistant: One question. | [tool-ask_user input-available]"],
    state: { pending: [{ kind: "question", toolName: "ask_user", input: question }] },
  },
  "ask-resume": {
    said: "ask",
    actions: [{ output: "Blue" }],
    shown: ["assistant: One question. | [tool-ask_user output-available] | Good choice."],
    calls: [{ input: question, output: { content: "User answered: Blue" } }],
  },
  "ask-multi": {
    actions: [{ output: ["Red", "Blue"] }],
    shown: ["assistant: [tool-ask_user output-available] | Good choices."],
    calls: [{ input: { multiSelect: true } }],
  },
  "ask-abort": {
    said: "ask",
    actions: ["stop"],
    shown: ["assistant: One question. | [tool-ask_user output-error]"],
    reason: "aborted",
  },
  "ask-cancelled": {
    shown: ["assistant: [tool-ask_user output-error]"],
    state: failure("scripted storage failure"),
    reason: "error",
  },
  plan: {
    actions: [true],
    shown: ["assistant: [tool-submit_plan output-available] | Starting on the plan."],
    state: { mode: "chat" },
  },
  subagent: {
    shown: ["assistant: [tool-subagent output-available] | The helper reported back."],
    state: {
      subagents: {
        call_35: {
          toolName: "helper",
          task: "helper-job",
          status: "complete",
          model: "scripted/local/small",
          text: "Paris is 18 °C.",
          tools: [{ toolName: "get_weather", state: "output-available", ...paris }],
        },
      },
    },
  },
  tasks: {
    shown: [
      "assistant: [tool-task_write output-available] | [tool-task_complete output-available] | One of two done.",
    ],
    tokens: 45,
    state: {
      todos: [
        { content: "Pick pears", status: "completed" },
        { content: "Bake tart", status: "pending" },
      ],
    },
  },
  shell: {
    shown: ["assistant: [tool-mastra_workspace_execute_command output-available] | Command ran."],
    state: {
      shell: {
        call_42: {
          chunks: [
            { stream: "stdout", text: "one\n" },
            { stream: "stderr", text: "oops\n" },
            { stream: "stdout", text: "two\n" },
          ],
        },
      },
    },
  },
  settings: {
    shown: ["assistant: Settings changed."],
    state: {
      mode: "plan",
      model: "scripted/local/small",
      appState: { theme: "dark" },
      subagentModels: { helper: "scripted/local/large" },
      memory: { models: { observer: "scripted/local/large" } },
    },
  },
  threads: { shown: ["assistant: Threads shuffled."], state: { threads: [{}] } },
  "follow-up": {
    said: "slow",
    shown: ["assistant: One two three four five.", "user: text", hello],
  },
  steer: {
    said: "slow",
    shown: ["assistant: One two"],
    reason: "aborted",
    newer: { shown: ["assistant: One two", "user: text", hello] },
  },
  abort: { said: "slow", shown: ["assistant: One two"], reason: "aborted" },
  error: { shown: [], state: failure("scripted provider failure") },
  "error-midstream": {
    shown: ["assistant: Partial answer"],
    state: failure("scripted stream failure"),
    reason: "error",
  },
  length: {
    shown: ["assistant: Cut off mid"],
    state: failure(
      "The model stopped because it reached its maximum output length before finishing.",
    ),
    reason: "error",
  },
  info: {
    shown: ["assistant: Answered by a fallback."],
    state: {
      notices: [
        {
          text: "The selected model declined this turn; the response was generated by fallback model backup-model.",
        },
      ],
    },
  },
  goal: {
    shown: ["assistant: Working on it. | Working on it."],
    state: {
      goal: {
        objective: "Finish the tart",
        status: "done",
        passed: true,
        judging: false,
        iteration: 2,
        maxRuns: 3,
        verdicts: [
          { passed: false, reason: "Not there yet." },
          { passed: true, reason: "Objective met." },
        ],
      },
    },
  },
  "workspace-error": {
    shown: ["assistant: Noted."],
    state: { workspace: { status: "error", error: "scripted workspace failure" } },
  },
  om: {
    shown: [`${observed} | Noted.`],
    state: {
      memory: { status: "idle", text: observations, messages: { threshold: 60 } },
      threads: [{ title: "Orchard notes" }],
    },
  },
  "om-reflect": { shown: [`${observed} | Noted.`], state: { memory: { text: "* Orchard" } } },
  "om-buffer": {
    said: `om-buffer ${orchard.repeat(8).trim()}`,
    shown: [`${observed} | Noted.`, `user: text ${orchard.repeat(16).trim()}`, hello],
    state: {
      memory: { text: observations, activations: 1 },
      threads: [{ title: "Orchard notes" }],
    },
    newer: {
      state: {
        memory: { text: observations, activations: 2 },
        threads: [{ title: "Orchard notes" }],
      },
    },
  },
  "om-fail": { shown: [observed], state: memoryFailure, reason: "aborted" },
  "om-reflect-fail": { shown: [observed], state: memoryFailure, reason: "aborted" },
  "om-buffer-fail": {
    said: `om-buffer-fail ${orchard.repeat(8).trim()}`,
    shown: [],
    state: memoryFailure,
    newer: { shown: [`${observed} | Noted.`] },
  },
};
