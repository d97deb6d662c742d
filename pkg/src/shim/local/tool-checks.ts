// Gathers the facts about a call from the app's schemas, guardrails and callbacks. From those the
// core decides whether it runs, waits or fails.

import type { Effect, ToolCall, ToolCheck } from "../../../generated/types.js";
import { planSettingsOf } from "../agent/plans.js";
import { RESUMABLE, type Tool } from "../agent/tool.js";
import { fatal, messageOf, MillraceError } from "../error.js";
import {
  type Message,
  type Terms,
  type ToolNotes,
  type ToolPart,
  toolNameOf,
  toolNotesOf,
} from "../message.js";
import { randomId } from "../random.js";
import { callIn } from "../run/call-notes.js";
import { grantedCallsIn, grantsIn } from "../run/grants.js";
import { withAdded, withoutAdded } from "./added-input.js";
import { isApprovedAs } from "./approvers.js";
import type { RunContext } from "./context.js";
import { copyAsJson } from "./copy-json.js";
import { applyGuardrails } from "./guardrails.js";
import type * as Schemas from "./json-schema/index.js";
import type { Requests } from "./requests.js";
import { callContext, type InputCallbacks } from "./tool-input.js";

export type CheckTool = Extract<Effect, { effect: "checkTool" }>;

export interface CheckedCall {
  call: ToolCall;
  /** The input as the messages have it, without what is only for the tool. */
  shownInput: unknown;
  tool: Tool;
  /** The input as the schema returned it, with its defaults and transforms. */
  value: unknown;
  isApproved: boolean;
  /** It was deferred, and this has come in place of what its tool returns. */
  later?: ToolNotes["later"];
}

export class ToolChecker {
  readonly #checked = new Map<string, CheckedCall>();

  constructor(
    private readonly run: RunContext,
    private readonly requests: Requests,
    private readonly loadSchemas: () => Promise<typeof Schemas>,
    private readonly inputs: InputCallbacks,
  ) {}

  async check(effect: CheckTool): Promise<ToolCheck> {
    const { toolCallId, toolName } = effect;
    const tools = await this.requests.tools();
    const tool = tools.get(toolName);
    if (!tool) {
      const known =
        tools.size > 0 ? `The tools are: ${[...tools.keys()].join(", ")}.` : "There are none.";
      return { toolCallId, errorText: `Unknown tool "${toolName}". ${known}` };
    }
    const nextMode = planSettingsOf(tool)?.nextMode;
    if (nextMode !== undefined && !Object.hasOwn(this.run.agent.modes ?? {}, nextMode)) {
      throw fatal("invalid_options", `tools.${toolName} names "${nextMode}", which is no mode.`);
    }
    const check = await this.#checkInput(tool, effect);
    const { messages } = this.run.activeRun.display.read();
    const isGrantable =
      tool.needsApproval && !tool.approver && !effect.isApproved && !check.needsApproval;
    const granted = isGrantable ? termsOfGrant(messages, toolName) : undefined;
    const isShown = effect.isApproved || check.needsApproval || granted;
    const definition = isShown ? await this.#definitionOf(tool, toolName) : undefined;
    return { ...check, polls: !!tool.polls, definition, granted, nextMode };
  }

  /** The core runs only calls that have passed their check, and each of them once. */
  take(toolCallId: string): CheckedCall {
    const checked = this.#checked.get(toolCallId) as CheckedCall;
    this.#checked.delete(toolCallId);
    return checked;
  }

  async #checkInput(tool: Tool, effect: CheckTool): Promise<ToolCheck> {
    const { toolCallId, toolName, isApproved, correction } = effect;
    const { activeRun, lineage, tasks } = this.run;
    const part = callIn(activeRun, toolCallId) as ToolPart;
    const notes = toolNotesOf(part);
    const later = lineage.isTask ? notes.later : undefined;
    // In both cases the tool has had its turn, and only the outcome is left to record.
    if (later) {
      const { input } = effect;
      const call = { toolCallId, toolName, input };
      const checked = { call, shownInput: input, tool, value: input, isApproved: false, later };
      this.#checked.set(toolCallId, checked);
      return { toolCallId, idempotent: true };
    }
    if (tasks?.has(toolCallId)) return { toolCallId, keepsTasks: true, hasTask: true };
    const isCorrected = correction !== undefined;
    if (isCorrected && tool.editable === false) {
      return { toolCallId, errorText: `The input of "${toolName}" cannot be changed.` };
    }
    let shownInput = isCorrected ? correction : effect.input;
    // A guardrail or a schema may change the input in place.
    let input: unknown = copyAsJson(shownInput);
    if (!tool.execute) this.run.lineage.pageCalls?.add(toolCallId);
    let parsed = await this.#parse(tool, toolName, input);
    if ("errorText" in parsed) return { toolCallId, ...parsed };

    const toCall = (current: unknown): ToolCall => ({ toolCallId, toolName, input: current });
    const verdict = await applyGuardrails(this.run.agent.guardrails?.tool, input, toCall, this.run);
    if (verdict.blocks.length > 0) return { toolCallId, verdict };
    const rewrite = verdict.rewrites.at(-1);
    const isServed = this.run.activeRun.request.surface === "handler";
    if (isCorrected && rewrite) {
      const shown = isServed ? withoutAdded(rewrite.value, correction) : rewrite.value;
      if (JSON.stringify(shown) !== JSON.stringify(correction)) {
        // The core asks again. Naming a field must not be a way to see what a guardrail puts in it.
        rewrite.value = isServed ? withoutAdded(shown, effect.input) : shown;
        return { toolCallId, verdict };
      }
    }
    if (isApproved) {
      // An approved call runs with the values that were shown, or not at all.
      verdict.rewrites = [];
      input = rewrite && isServed ? withAdded(rewrite.value, shownInput) : shownInput;
    } else if (rewrite) {
      input = rewrite.value;
      shownInput = isServed ? withoutAdded(input, shownInput) : input;
      rewrite.value = shownInput;
    }
    if (rewrite) {
      parsed = await this.#parse(tool, toolName, input);
      if ("errorText" in parsed) return { toolCallId, ...parsed };
    }

    const { value } = parsed;
    // A task's own call has told the tool of its input already, in the reply that began it.
    const isMoved = lineage.isTask && lineage.depth === 0;
    if (!isApproved && !isMoved) await this.inputs.finish(tool, toolCallId, value);
    const { approver } = tool;
    const hasApproval = isApproved && (!approver || isApprovedAs(approver, this.run, part));
    let needsApproval: boolean;
    try {
      needsApproval = !hasApproval && (await this.#needsApproval(tool, toCall(value)));
    } catch (error) {
      return { toolCallId, errorText: `The tool was not run: ${messageOf(error)}` };
    }
    this.#checked.set(toolCallId, { call: toCall(input), shownInput, tool, value, isApproved });
    return {
      toolCallId,
      verdict,
      needsApproval,
      approver,
      isQuestion: !tool.execute,
      sequential: !!tool.sequential,
      idempotent: !!tool.idempotent,
      background: !!tool.background,
      keepsCheckpoints: RESUMABLE in tool && !!activeRun.request.checkpoint,
      keepsTasks: !!activeRun.request.tasks,
    };
  }

  /** What an approval of the tool is bound to. */
  async #definitionOf(tool: Tool, name: string): Promise<object> {
    const { schemaForModel } = await this.loadSchemas();
    const plan = planSettingsOf(tool);
    let schema: unknown;
    try {
      const field = `tools.${name}.inputSchema`;
      schema = schemaForModel("input", field, tool.inputSchema, tool.jsonSchema);
    } catch (error) {
      // It has become unusable during the pause, which is a change like any other.
      this.run.notify(messageOf(error));
    }
    return {
      description: tool.description,
      schema,
      salt: randomId(),
      isEditable: tool.editable !== false,
      ...(plan && { isPlan: true, nextMode: plan.nextMode }),
    };
  }

  /** The input as the tool's schema returns it, or what to tell the model. */
  async #parse(
    tool: Tool,
    name: string,
    input: unknown,
  ): Promise<{ value: unknown } | { errorText: string }> {
    try {
      const { validate } = await this.loadSchemas();
      const parsed = await validate(tool.inputSchema, input, `tools.${name}.inputSchema`);
      if (parsed.problem === undefined) return parsed;
      return { errorText: `Invalid input for "${name}": ${parsed.problem}` };
    } catch (error) {
      // The validator could not be downloaded, which is no fault of the tool's.
      if (error instanceof MillraceError && error.code === "network") throw error;
      this.run.notify(messageOf(error));
      return { errorText: `The tool "${name}" is not available, as its own schema is faulty.` };
    }
  }

  async #needsApproval(
    tool: Tool,
    { toolCallId, toolName: name, input }: ToolCall,
  ): Promise<boolean> {
    if (!(tool.needsApproval ?? tool.approver)) return false;
    // Each plan is another one, which no earlier `always` has covered.
    if (planSettingsOf(tool)) return true;
    const { lineage, activeRun } = this.run;
    const grants = [...lineage.grants, ...grantsIn(activeRun.display.read().messages)];
    if (grants.includes(name) && !tool.approver) return false;
    if (typeof tool.needsApproval !== "function") return true;
    return !!(await tool.needsApproval(
      input,
      callContext(activeRun, toolCallId, activeRun.signal),
    ));
  }
}

/** Those of the latest `always` for the tool. */
function termsOfGrant(messages: readonly Message[], toolName: string): Terms | undefined {
  const grant = grantedCallsIn(messages).findLast((it) => toolNameOf(it) === toolName);
  return grant && toolNotesOf(grant).terms;
}
