// Puts a request's files in the form that a model reads, and notes which of them it was shown.

import type { AgentOptions } from "../agent/options.js";
import type { SentFile } from "../files/blame.js";
import { isRefusal, isWithheld, leftOutOf, noteFor, withLeftOut } from "../files/left-out.js";
import { loadFileReader } from "../files/load.js";
import { filesIn, mapFiles, type PlacedFile } from "../files/places.js";
import type { RunFiles } from "../files/run-files.js";
import type { FilePart, Message, MessagePart } from "../message.js";
import { randomId } from "../random.js";
import { startTurn } from "../run/agent.js";
import { type Pace, pacer } from "../run/pace.js";
import type { Selection } from "../run/port.js";
import type { Turn } from "../run/turn.js";
import type { Payloads } from "./payloads.js";
import { modelFor } from "./model.js";

/** With files of this length in all, a page too builds its request in pieces. */
const HEAVY = 2 ** 20;

/** The files of one request. */
export class RequestFiles {
  /** Those that are offered to the core, each as the part that it is offered as. */
  readonly #offered = new Map<SentFile, MessagePart>();
  #files: RunFiles | undefined;

  constructor(
    private readonly turn: Turn,
    private readonly model: string,
  ) {}

  get hasAny(): boolean {
    return !!this.#files;
  }

  /** Every model reads text, while few dialects take a text file. So one becomes text. */
  async prepare(messages: readonly Message[]): Promise<readonly Message[]> {
    const all = filesIn(messages);
    if (all.length === 0) return messages;
    const length = all.reduce((sum, { file }) => sum + String(file.url).length, 0);
    if (length > HEAVY) this.turn.request.pace ??= pacer();
    const files = (this.#files = await this.turn.followFiles());
    const describe = files.describe(messages);
    const promptId = messages.findLast(({ role }) => role === "user")?.id;
    const parts: MessagePart[] = [];
    for (const placed of all) {
      await this.turn.request.pace?.();
      const { file, origin, messageId } = placed;
      const { cause, model = this.model } = leftOutOf(file) ?? {};
      // Answering a message again with another model is how a person tries its files again.
      const isRetried = isRefusal(cause) && messageId === promptId && model !== this.model;
      if (isWithheld(file) && !isRetried) parts.push(noteFor(file));
      else if (origin === "tool") parts.push(this.#offer(describe(placed), file));
      else parts.push(await this.#inspect(placed, describe, files));
    }
    let at = 0;
    return messages.map((message) => mapFiles(message, () => parts[at++] as MessagePart));
  }

  /** The core alone knows what each model reads, and its `body` shows what it decided. */
  async noteSent(body: string, size: number, payloads: Payloads): Promise<void> {
    const files = this.#files;
    if (!files || this.turn.signal.aborted) return;
    const holds = (json: string, sent: SentFile): boolean => {
      const part = this.#offered.get(sent);
      return part?.type === "file" && json.includes(payloads.traceOf(part.url));
    };
    const shown: SentFile[] = [];
    for (const sent of this.#offered.keys()) {
      const isShown = sent.isText || holds(body, sent);
      if (isShown && leftOutOf(sent.file)) files.unmark(sent);
      if (!isShown && sent.origin === "user") files.leaveOut(sent, { cause: "unsupported" });
      if (isShown) shown.push(sent);
      await this.turn.request.pace?.();
    }
    const filesAt = (path: string[]): SentFile[] => {
      if (path.length === 0) return [];
      // The path may go on past the file's own block, in names that are the provider's.
      const end = path.findLastIndex((key) => /^\d+$/.test(key)) + 1;
      const get = (value: unknown, key: string): unknown => Object(value)[key];
      const block = JSON.stringify(path.slice(0, end).reduce(get, JSON.parse(body))) ?? "";
      return end > 0 ? shown.filter((sent) => holds(block, sent)) : [];
    };
    files.sent = { files: shown, size, filesAt };
    files.model = this.model;
  }

  async #inspect(
    placed: PlacedFile,
    describe: (placed: PlacedFile) => SentFile,
    files: RunFiles,
  ): Promise<MessagePart> {
    const { file, origin } = placed;
    const contents = await contentsOf(file, this.turn.request.pace);
    if ("problem" in contents) {
      if (origin === "user") files.leaveOut(placed, { cause: contents.problem });
      return noteFor(withLeftOut(file, { cause: contents.problem }));
    }
    const sent = describe(placed);
    if ("file" in contents) {
      return this.#offer({ ...sent, mediaType: contents.file.mediaType }, contents.file);
    }
    const text = `Attached file ${file.filename ?? file.mediaType}:\n${contents.text}`;
    return this.#offer({ ...sent, isText: true, size: text.length }, { type: "text", text });
  }

  #offer(sent: SentFile, part: MessagePart): MessagePart {
    if (sent.origin !== "model") this.#offered.set(sent, part);
    return part;
  }
}

/** The text that a model would read for this file, if it reads one. */
export async function textIn(file: FilePart, pace?: Pace): Promise<string | undefined> {
  const contents = await contentsOf(file, pace);
  return "text" in contents ? contents.text : undefined;
}

/** Whether the chosen model reads a file of this type. It builds a request, and sends nothing. */
export async function readsFile(
  agent: AgentOptions,
  { mediaType, isLink }: { mediaType: string; isLink: boolean },
  { model: chosen, mode = Object.keys(agent.modes ?? {})[0] ?? "" }: Selection,
  drive: (turn: Turn, agent: AgentOptions) => Promise<void>,
): Promise<boolean> {
  const { model, baseURL, dialect, compat } = modelFor(agent, chosen ?? agent.modes?.[mode]?.model);
  let body = "";
  const fetch: AgentOptions["fetch"] = async (_url, init) => {
    body = init.body as string;
    return new Response(null, { status: 400 });
  };
  // Zeros, which are no text and have no signature, so the type stands.
  const url = isLink ? "https://files.invalid/a" : `data:${mediaType};base64,${"A".repeat(32)}`;
  const parts: MessagePart[] = [{ type: "file", mediaType, url, filename: "a" }];
  const dry: AgentOptions = { model, baseURL, dialect, compat, fetch, retry: false };
  const port = { drive: (turn: Turn) => drive(turn, dry), warm: async () => {} };
  const message: Message = { id: randomId(), role: "user", parts };
  await startTurn(port, [message], { trigger: "send", surface: "send" }).done;
  return !body || body.includes(url.slice(url.indexOf(",") + 1));
}

async function contentsOf(file: FilePart, pace?: Pace): ReturnType<Reader["contentsOf"]> {
  return /^data:/i.test(file.url) ? (await loadFileReader()).contentsOf(file, pace) : { file };
}

type Reader = Awaited<ReturnType<typeof loadFileReader>>;
