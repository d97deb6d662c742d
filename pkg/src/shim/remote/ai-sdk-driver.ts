// All the code that a client of an AI SDK route needs for a reply, as one chunk.

import type { Message } from "../message.js";
import type { ActiveRun } from "../run/active-run.js";
import { startRun } from "../run/agent.js";
import { draftMessage } from "../run/input.js";
import { aiSdk, writeUiMessages } from "./ai-sdk.js";
import { postWith, warmWith } from "./drive.js";
import type { ConnectOptions } from "./options.js";

const EMPTY_REPLY = 'data: {"type":"finish"}\n\n';

export async function warm(options: ConnectOptions, history?: readonly Message[]): Promise<void> {
  await warmWith(writeUiMessages, options, history);
  // Only a chat with no run to wait for gives its history.
  if (history) rehearse(options);
}

export function post(activeRun: ActiveRun, options: ConnectOptions): Promise<void> {
  return postWith(aiSdk, activeRun, options);
}

/**
 * Plays a turn that goes nowhere while the person types, so that the engine has compiled its code
 * by the first Send. None of the app's code runs.
 */
function rehearse({ protocol, url }: ConnectOptions): void {
  const options: ConnectOptions = { protocol, url, fetch: async () => new Response(EMPTY_REPLY) };
  const port = { drive: (activeRun: ActiveRun) => post(activeRun, options), warm: async () => {} };
  startRun(port, [draftMessage("?").message], { trigger: "send", surface: "chat" });
}
