import type { AgentOptions } from "../agent/options.js";
import { type Message, textOf } from "../message.js";
import type { TitleOptions } from "../run/port.js";
import { ask, type LocalDrive } from "./ask.js";
import { modelFor } from "./model.js";

const SYSTEM =
  "Write a title of at most six words for the conversation that follows, in its language. " +
  "Answer with the title alone.";
/** Of each message. The start is enough to tell what it is about. */
const MOST_READ = 1000;
const MOST_MESSAGES = 4;
/** A longer answer is no title: the model has gone on with the conversation instead. */
const LONGEST_TITLE = 100;

/** Has a model name a conversation. It gives nothing if that fails. */
export async function writeTitle(
  messages: readonly Message[],
  { model, ...request }: TitleOptions,
  agent: AgentOptions,
  drive: LocalDrive,
): Promise<string | undefined> {
  const lines = messages
    .filter(({ role }) => role !== "system")
    .slice(0, MOST_MESSAGES)
    .map((message) => `${message.role}: ${textOf(message).slice(0, MOST_READ)}`);
  const question = {
    system: SYSTEM,
    text: lines.join("\n\n"),
    ...request,
    purpose: "title" as const,
  };
  const { status, finishReason, text } = await ask(agent, modelFor(agent, model), drive, question)
    .done;
  return status === "complete" && finishReason === "stop" ? titleIn(text) : undefined;
}

/** Models wrap a title in quotes or Markdown, label it, or think aloud first. */
function titleIn(answer: string): string | undefined {
  const [line = ""] = answer
    .replace(/^[^]*<\/think>/, "")
    .trim()
    .split("\n");
  if (line.length > LONGEST_TITLE) return undefined;
  const title = line
    .replace(/^[#*\s]*title\**:/i, "")
    .replace(/^[\s#*_`"'“„«「]+|[\s*_`"'”“»」.。]+$/g, "");
  return title || undefined;
}
