// What protocols need to know of a turn, and what they make of it.

import type { RemoteEffect, RunSetup } from "../../../generated/types.js";
import { fatal } from "../error.js";
import { isFixed, resolve } from "../http/credentials.js";
import type { ModelChoice } from "../run/options.js";
import type { ActiveRun } from "../run/active-run.js";
import type { ConnectOptions } from "./options.js";
import type { RequestPlan } from "./request.js";

export interface PostPlan extends Partial<RequestPlan> {
  /** What the protocol's reader needs to know. */
  setup?: Partial<RunSetup>;
  /** For a request that joins a stream: what to send if there is none. */
  otherwise?: PostPlan;
  /** `warn` shows a notice. */
  onStatus?(status: number, warn: (text: string) => void): void;
  /** What a handler says that it allows. */
  onOffer?(offer: unknown): void;
  /** The backend has sent its whole conversation. */
  onHistory?(history: RemoteEffect & { effect: "history" }): void;
}

/** Says what to send for a turn, if anything. `body` holds the app's own fields. */
export type Planner = (
  activeRun: ActiveRun,
  options: ConnectOptions,
  body: object,
) => PostPlan | undefined;

/** The app's own fields: the agent's, and those given to one action. */
export async function bodyOf(
  options: ConnectOptions,
  request?: { body?: object },
): Promise<object> {
  return { ...(await resolve("body", options.body)), ...request?.body };
}

/** What `bodyOf` would give, unless the app has to be asked. */
export function fixedBodyOf(
  { body }: ConnectOptions,
  request: { body?: object },
): object | undefined {
  return isFixed(body) ? { ...body, ...request.body } : undefined;
}

/** The model and mode that the app has chosen, if it has. */
export function selectionOf({ request }: ActiveRun): { model?: string; mode?: string } {
  const { model, mode } = request.selection?.() ?? request;
  return { ...(model && { model: modelIdOf(model) }), ...(mode && { mode }) };
}

export function modelIdOf(model: ModelChoice | undefined): string | undefined {
  if (typeof model !== "object") return model;
  throw fatal("unsupported", "A backend takes a model's id, not its whole settings.");
}

/** Whether `resumeStream` finds the conversation finished. */
export function hasNothingToJoin({ request, display }: ActiveRun): boolean {
  const last = display.read().messages.at(-1);
  const isFinished =
    !last || (last.role === "assistant" && (last.status ?? "complete") === "complete");
  return !!request.rejoin && isFinished && !request.replies?.length;
}

/** The thread's id, or else the chat's. Chats that were given no id must not share one. */
export function conversationIdOf({ display, runId }: ActiveRun): string {
  const { id, threadId, messages } = display.read();
  return threadId ?? (id && id !== "default" ? id : (messages[0]?.id ?? runId));
}

/** The ids that a backend's new message must not take. */
export function takenIdsOf({ display, resumed }: ActiveRun): string[] {
  return display
    .read()
    .messages.map(({ id }) => id)
    .filter((id) => id !== resumed?.id);
}

/** Adds to a URL's path, keeping its query. */
export function below(url: string, ...names: string[]): string {
  const path = names.map((name) => `/${encodeURIComponent(name)}`).join("");
  return url.replace(/\/*(?=\?|$)/, () => path);
}
