import { mockModel, type MockRequest, type Turn, turn } from "millrace/testing";
import { itinerary, lookUp, stories, type Story, weatherReport } from "./stories.js";

const CHARACTERS_PER_TOKEN = 4;

/** Model settings for a script that knows the stories, and a little about the weather. */
export function mockServer() {
  return { model: "mock", baseURL: "/mock", fetch: mockModel(respond, { delayMs: 18 }) };
}

function respond({ body }: MockRequest): Turn {
  const next = body.response_format
    ? turn.text(JSON.stringify(itinerary))
    : body.tools
      ? restOfTurn(body.messages)
      : turn.text(titleFor(String(body.messages.at(-1).content)));
  const tokensIn = (value: unknown): number =>
    Math.ceil(JSON.stringify(value).length / CHARACTERS_PER_TOKEN);
  return { ...next, usage: { inputTokens: tokensIn(body), outputTokens: tokensIn(next) } } as Turn;
}

type Said = { role: string; content: unknown };

/** The one request that offers no tools asks for a thread's title. */
function titleFor(conversation: string): string {
  const story = stories.find(({ prompt }) => conversation.includes(prompt));
  const city = /weather in ([^?.!\n]+)/i.exec(conversation)?.[1];
  return story?.topic ?? (city ? `Weather in ${city}` : "");
}

const asksToContinue = (message?: Said): boolean =>
  String(message?.content).startsWith("Your last message was cut off");
const wasNotRun = ({ content }: Said): boolean =>
  /cancelled before|was not run/.test(String(content));

/** The call with which the loop tells of a task that has ended, or its result. */
const isDelivery = (message: Said): boolean =>
  /"(tool_call_)?id":"result_/.test(JSON.stringify(message));

/** What the turn would have been with no cut, less what was said before Continue. */
function restOfTurn(messages: Said[]): Turn {
  const uncut: Said[] = [];
  let said = "";
  for (const message of messages) {
    if (!asksToContinue(message)) {
      uncut.push(message);
      if (message.role === "user" || (message.role === "tool" && !wasNotRun(message))) said = "";
      continue;
    }
    while (uncut.at(-1)?.role === "tool" && wasNotRun(uncut.at(-1)!)) uncut.pop();
    if (uncut.at(-1)?.role === "assistant") said += uncut.pop()?.content ?? "";
  }
  const whole = nextTurn(uncut, said !== "");
  if (!said || whole.kind === "error" || !whole.text?.startsWith(said)) return whole;
  return { ...whole, reasoning: undefined, text: whole.text.slice(said.length) };
}

/** Worked out from the request alone, so that a story goes on after a reload. */
function nextTurn(messages: Said[], isContinued: boolean): Turn {
  const last = messages.at(-1);
  if (last?.role === "tool" && /^The task \S+ \(\w+\) is done/.test(String(last.content))) {
    return turn.text("The catalogue is printed.");
  }
  const asked = messages.findLastIndex(({ role }) => role === "user");
  const since = messages.slice(asked).filter((message) => !isDelivery(message));
  const prompt = typeof since[0]?.content === "string" ? since[0].content : "";
  if (prompt === "What do we each pay now?") return viewReport(messages);
  const turns = stories.find((story) => story.prompt === prompt)?.turns ?? improvise(prompt);
  const step = since.filter(({ role }) => role === "assistant").length;
  const next = turns[Math.min(step, turns.length - 1)] as Story["turns"][number];
  const results = since.filter(({ role }) => role === "tool").map(({ content }) => String(content));
  return typeof next === "function" ? next(results, isContinued) : next;
}

/** A view's model context is at the end of its call's result. */
function viewReport(messages: Said[]): Turn {
  const result = String(messages.findLast(({ role }) => role === "tool")?.content);
  const context = /has reported:\n(.+)/.exec(result)?.[1];
  return turn.text(context ? `The view tells me: ${context}` : "No view has told me that.");
}

function improvise(prompt: string): Story["turns"] {
  if (/\berror\b/i.test(prompt))
    return [turn.error(403, { message: "The mock refused this request, as you asked." })];
  const cities = /weather in ([^?.!]+)/i.exec(prompt)?.[1]?.split(/,? and |, /);
  if (cities) return [lookUp(cities), (results) => turn.text(weatherReport(results))];
  return [
    turn.text(
      "I am only a script. Pick a story, ask for *the weather in* a city or for an *error*, or connect a real model.",
    ),
  ];
}
