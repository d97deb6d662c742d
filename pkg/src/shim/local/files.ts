// Puts the files of a run's requests in the form that its model reads. The core says which form
// that is, and after a refusal which files to go without.

import type createBindings from "../../../generated/agent-bindings.js";
import type { Access, FileCause, OfferedFile, Settings } from "../../../generated/types.js";
import type { Contents } from "../files/contents.js";
import type { DocumentText } from "../files/documents.js";
import { holdsFiles } from "../files/holds.js";
import { isWithheld, leftOutOf, NO_DATA, noteFor } from "../files/left-out.js";
import { loadFileReader } from "../files/load.js";
import { filesIn, mapFiles, type PlacedFile } from "../files/places.js";
import type { RunFiles } from "../files/run-files.js";
import { unanswered } from "../files/suspects.js";
import type { FilePart, LeftOut, Message, MessagePart } from "../message.js";
import { type Pace, pacer } from "../run/pace.js";
import type { ActiveRun } from "../run/active-run.js";
import type { Instance } from "../wasm/instance.js";
import { historyList } from "./history-list.js";
import type { Payloads } from "./payloads.js";

export type CoreInstance = Instance<ReturnType<typeof createBindings>>;
type Without = readonly (readonly [id: number, cause: FileCause])[];

/** With files of this length in all, a page too builds its request in pieces. */
const HEAVY = 2 ** 20;
/** Enough of a URL for the core to tell its kind. */
const URL_START = 200;

/** The indexes of the messages that have a file. */
const holdersIn = historyList((message, index) => (holdsFiles(message) ? [index] : []));
/** By what was read of a file. The core is not given a part again that is the same object. */
const textParts = new WeakMap<object, MessagePart>();

/** A file of the last request. */
interface Entry {
  placed: PlacedFile;
  isNew: boolean;
  /** What the core is given for it, unless that is a note. */
  offered?: MessagePart;
  /** Why it has no text to stand in for it. */
  noText?: LeftOut["cause"];
}

export class RequestFiles {
  readonly #ids = new Map<string, number>();
  /** By id. */
  readonly #entries = new Map<number, Entry>();
  /** What the core has decided for the rest of the run. */
  readonly #decided = new Map<number, FileCause>();
  #model = "";

  private constructor(
    private readonly activeRun: ActiveRun,
    private readonly files: RunFiles,
    private readonly instance: CoreInstance,
  ) {}

  /** To be called before the run's messages are read, since it takes marks off them. */
  static async begin(activeRun: ActiveRun, instance: CoreInstance): Promise<RequestFiles> {
    const [files] = await Promise.all([activeRun.followFiles(), instance.load("files")]);
    files.tryAgain();
    return new RequestFiles(activeRun, files, instance);
  }

  /** The messages with each file as itself, as its text or as a note. */
  async prepare(
    messages: readonly Message[],
    settings: Settings,
    without: Without = [],
  ): Promise<readonly Message[]> {
    if (settings.model !== this.#model) this.#decided.clear();
    this.#model = settings.model ?? "";
    this.#entries.clear();
    const holders = holdersIn(messages);
    const all = filesIn(holders.map((index) => messages[index] as Message));
    const length = all.reduce((sum, { file }) => sum + String(file.url).length, 0);
    const { request } = this.activeRun;
    if (length > HEAVY) request.pace ??= pacer();

    const contents: Contents[] = [];
    for (const { file } of all) {
      await request.pace?.();
      const cause = this.#markOf(file);
      const isNote = cause && cause !== "as-text";
      contents.push(isNote ? { problem: cause } : await contentsOf(file, request.pace));
    }
    const binary = contents.flatMap((one) => ("file" in one ? one.file : []));
    const access = accessTo(binary, settings, this.instance);
    const causes = new Map([...this.#decided, ...without]);
    const newIds = new Set(unanswered(messages).map(({ id }) => id));
    const parts: MessagePart[] = [];
    for (const [at, placed] of all.entries()) {
      await request.pace?.();
      const id = this.#idOf(placed);
      const entry = { placed, isNew: newIds.has(placed.messageId) };
      if (placed.origin !== "model") this.#entries.set(id, entry);
      const own = contents[at] as Contents;
      const reach = "file" in own ? access.shift() : undefined;
      parts.push(await this.#partFor(entry, own, reach, causes.get(id)));
    }
    const read = messages.slice();
    for (const index of holders)
      read[index] = mapFiles(messages[index] as Message, () => parts.shift() as MessagePart);
    return read;
  }

  /** What the core needs to know of the files that `prepare` gave it. */
  describe(payloads: Payloads): OfferedFile[] {
    return [...this.#entries].flatMap(([id, { placed, isNew, offered }]) => {
      if (!offered) return [];
      const file = offered.type === "file" ? offered : undefined;
      const trace = file && payloads.traceOf(file.url);
      return { id, isNew, name: placed.file.filename, mediaType: file?.mediaType, trace };
    });
  }

  /** The core has its evidence against these files. */
  leaveOut(found: Without): void {
    const crowded: PlacedFile[] = [];
    for (const [id, cause] of found) {
      const entry = this.#entries.get(id);
      if (!entry) continue;
      this.#decided.set(id, cause);
      if (cause === "crowded") crowded.push(entry.placed);
      else this.files.leaveOut(entry.placed, { cause: entry.noText ?? cause, model: this.#model });
    }
    this.files.remark(crowded, "crowded");
  }

  async #partFor(
    entry: Entry,
    contents: Contents,
    access: Access | undefined,
    cause: FileCause | undefined,
  ): Promise<MessagePart> {
    const { placed } = entry;
    const { file, origin } = placed;
    const marked = this.#markOf(file);
    if (marked && marked !== "as-text") return noteFor(file);
    if ("problem" in contents) return this.#withhold(placed, { cause: contents.problem });
    if (cause && cause !== "as-text") return noteFor(file, { cause });
    if ("text" in contents) return this.#offer(entry, textPart(file, contents));
    // Each dialect has its own way with a file that a model made.
    if (origin === "model") return contents.file;
    if (access === "unreachable") return this.#withhold(placed, { cause: access });
    const isRefused = (cause ?? marked) === "as-text";
    if (access === "read" && !isRefused) return this.#offer(entry, contents.file);

    const document = await documentIn(contents.file);
    if ("problem" in document) {
      const { problem } = document;
      // Our reader could not open it, which does not show that a provider's cannot.
      const isUnopened = problem === "unsupported" || problem === "damaged";
      if (isRefused) {
        entry.noText = isUnopened ? "refused" : problem;
        return noteFor(file, { cause: entry.noText });
      }
      if (access === "doubtful" && isUnopened) return this.#offer(entry, contents.file);
      return this.#withhold(placed, { cause: problem, model: this.#model });
    }
    const { omitted } = document;
    entry.offered = textPart(file, document);
    if (isRefused) return entry.offered;
    this.files.unmark(placed);
    if (omitted) this.files.remark([placed], "text-only", `Not sent: ${omitted}.`);
    return entry.offered;
  }

  #offer(entry: Entry, part: MessagePart): MessagePart {
    if (leftOutOf(entry.placed.file)) this.files.unmark(entry.placed);
    return (entry.offered = part);
  }

  #withhold(placed: PlacedFile, problem: Omit<LeftOut, "text">): MessagePart {
    if (placed.origin !== "model") this.files.leaveOut(placed, problem);
    return noteFor(placed.file, problem);
  }

  /** The cause of a mark that holds for this model. What one model could not take, another may. */
  #markOf(file: FilePart): LeftOut["cause"] | undefined {
    const { cause, model = this.#model } = leftOutOf(file) ?? {};
    if (model !== this.#model && file.url !== NO_DATA) return undefined;
    return cause === "as-text" || isWithheld(file) ? cause : undefined;
  }

  #idOf({ messageId, index, file }: PlacedFile): number {
    // The messages that a hook adds all have the empty id.
    const key = `${messageId} ${index} ${messageId ? "" : file.url.length}`;
    if (!this.#ids.has(key)) this.#ids.set(key, this.#ids.size);
    return this.#ids.get(key) as number;
  }
}

/** What becomes of each file in a request with these settings. Load the part `files` first. */
export function accessTo(
  files: Pick<FilePart, "mediaType" | "url">[],
  settings: Partial<Settings>,
  instance: CoreInstance,
): Access[] {
  const kinds = files.map(({ mediaType, url }) => [mediaType, String(url).slice(0, URL_START)]);
  const answer = instance.exports.fileAccess(JSON.stringify(settings), JSON.stringify(kinds));
  return JSON.parse(answer) as Access[];
}

/** The text that a model could be sent for this file, if there is one. */
export async function textIn(file: FilePart, pace?: Pace): Promise<string | undefined> {
  const contents = await contentsOf(file, pace);
  const read = "file" in contents ? await documentIn(contents.file) : contents;
  return "text" in read ? read.text : undefined;
}

/** Every model reads text, while few dialects take a text file. */
function textPart(
  { filename, mediaType }: FilePart,
  read: { text: string; omitted?: string },
): MessagePart {
  const rest = read.omitted ? `\n[Not included: its ${read.omitted}.]` : "";
  const part = textParts.get(read) ?? {
    type: "text",
    text: `Attached file ${filename ?? mediaType}:\n${read.text}${rest}`,
  };
  textParts.set(read, part);
  return part;
}

async function contentsOf(file: FilePart, pace?: Pace): Promise<Contents> {
  return isInline(file) ? (await loadFileReader()).contentsOf(file, pace) : { file };
}

async function documentIn(file: FilePart): Promise<DocumentText> {
  return isInline(file)
    ? (await loadFileReader()).documentIn(file, pacer())
    : { problem: "unsupported" };
}

function isInline({ url }: FilePart): boolean {
  return /^data:/i.test(url);
}
