// Follows the files of one run, on any driver: marks those that are left out, and tells of them.

import type { Failure } from "../../../generated/types.js";
import type { FileNotice, FilePart, LeftOut, Message, Notice } from "../message.js";
import {
  explain,
  isCause,
  isRefusal,
  isRemark,
  isWithheld,
  leftOutOf,
  nameOf,
  NO_DATA,
  withLeftOut,
} from "./left-out.js";
import { filesIn, mapFiles, type PlacedFile, withFileNotes } from "./places.js";
import { heaviest, judge } from "./suspects.js";

const MAX_NOTICES = 100;
/** In one notice about several files. */
const MAX_NAMES = 5;

type Shown = { messages: Message[]; notices: Notice[] };
type Problem = Omit<LeftOut, "text">;

/** What this needs of a run. */
interface Host {
  display: { read(): Shown; update(fields: Partial<Shown>): void };
  request: { trigger: string; surface: string };
  emit(event: { type: "notice" } & Notice): void;
}

export class RunFiles {
  /** Set by a driver if a failure would come from something other than our loop. */
  judgesFailures = false;
  /** Here, so that a driver need not download it for a run that has no files. */
  readonly withNotes: (message: Message) => Message = withFileNotes;
  /** Those that wait for `run.start` to have gone out. */
  #unannounced: Notice[] = [];
  /** The texts of the remarks in this run. */
  readonly #remarks = new Set<string>();

  constructor(private readonly host: Host) {}

  /** Tells of the new message's files. Returns why the run must not start, if it must not. */
  begin(): Failure | undefined {
    const { request } = this.host;
    // The page that read the files has told of them.
    if (request.surface === "handler") return undefined;
    const marked = this.#promptFiles().filter(({ file }) => isWithheld(file));
    // The person believes that such a file is there, so the text does not go without it.
    const unread = marked.filter(({ file }) => leftOutOf(file)?.cause === "unreadable");
    if (unread.length > 0) {
      const message = unread.map((placed) => noticeOf(placed).text).join(" ");
      return { code: "invalid_options", message, retryable: false };
    }
    const news = marked.filter(({ file }) => !isRefusal(leftOutOf(file)?.cause));
    if (request.trigger === "send") this.#unannounced = news.map(noticeOf);
    this.#show(this.#unannounced);
    return undefined;
  }

  /** To be called before each event goes out. It may emit notices first, and reword an error. */
  hear(event: { type: string; error?: Failure; file?: unknown }): void {
    if (event.type === "run.start") return;
    if (this.#unannounced.length > 0) {
      for (const notice of this.#unannounced.splice(0))
        this.host.emit({ type: "notice", ...notice });
    }
    if (event.type === "notice" && event.file) this.#take(event as unknown as Required<Notice>);
    else if (event.type === "error" && event.error && this.judgesFailures) {
      event.error = this.#judge(event.error);
    }
  }

  /** Having a message answered again is how a person tries its files again. */
  tryAgain(except?: LeftOut["cause"]): void {
    for (const placed of this.#promptFiles()) {
      const { cause } = leftOutOf(placed.file) ?? {};
      const mayPass = isRefusal(cause) || cause === "no-text" || cause === "password";
      if (mayPass && cause !== except && placed.file.url !== NO_DATA) this.unmark(placed);
    }
  }

  /** Marks a file in its message, and tells of it unless it was marked so already. */
  leaveOut(sent: PlacedFile, problem: Problem): void {
    const placed = this.#find(sent);
    if (!placed) return;
    const before = leftOutOf(placed.file);
    const isNews = before?.cause !== problem.cause;
    const file = withLeftOut(placed.file, problem);
    if (isNews || before.model !== problem.model) this.#replace(placed, file);
    if (isNews) this.host.emit({ type: "notice", ...noticeOf({ ...placed, file }) });
  }

  /** Tells, once in a run, of something about these files that leaves no mark on them. */
  remark(files: PlacedFile[], cause: "crowded" | "text-only", details?: string): void {
    if (!files[0]) return;
    const names = files.slice(0, MAX_NAMES).map(({ file }) => nameOf(file));
    if (files.length > MAX_NAMES) names.push(`… (+${files.length - MAX_NAMES})`);
    const name = names.join(", ");
    const text = withDetails(explain(name, { cause }), details);
    if (this.#remarks.has(text)) return;
    this.#remarks.add(text);
    const { messageId, index } = files[0];
    const file = { name, cause, messageId, index };
    this.host.emit({ type: "notice", text, level: "warning", file });
  }

  /** The model is shown this file after all. */
  unmark(sent: PlacedFile): void {
    const placed = this.#find(sent);
    if (!placed || !leftOutOf(placed.file)) return;
    this.#replace(placed, withLeftOut(placed.file, undefined));
    const { display } = this.host;
    const isAboutIt = ({ file }: Notice): boolean =>
      file?.messageId === placed.messageId && file.index === placed.index;
    display.update({ notices: display.read().notices.filter((notice) => !isAboutIt(notice)) });
  }

  /** Whether files, and not the words around them, make the conversation too large to post. */
  areHeavy(): boolean {
    return heaviest(this.host.display.read().messages, true).length > 0;
  }

  /** A notice of ours, or a handler's about a file that it left out. */
  #take({ text, level, file: about }: Required<Notice>): void {
    const { messageId, index, name, cause } = about;
    if (isRemark(cause)) return this.#show([{ text, level, file: about }]);
    // A page may have posted a note in place of an earlier file, which shifts the count.
    const placed = this.#filesOf(messageId)
      .slice(index)
      .find(({ file }) => nameOf(file) === name);
    if (!placed || !isCause(cause)) return;
    const isMarked = leftOutOf(placed.file)?.cause === cause;
    const file = isMarked ? placed.file : withLeftOut(placed.file, { cause });
    if (!isMarked) this.#replace(placed, file);
    this.#show([noticeOf({ ...placed, file })]);
  }

  #judge(failure: Failure): Failure {
    const { cause, blamed, cleared } = judge(failure, this.host.display.read().messages);
    for (const placed of cleared) this.unmark(placed);
    for (const placed of blamed) this.leaveOut(placed, { cause });
    const reasons = blamed.map(({ file }) => explain(nameOf(file), { cause }));
    return { ...failure, message: [...reasons, failure.message].join(" ") };
  }

  /** A hook may have moved the file in what was sent, or have given it another URL. */
  #find({ messageId, index, file }: PlacedFile): PlacedFile | undefined {
    const all = this.#filesOf(messageId);
    const byUrl = all.filter((other) => other.file.url === file.url);
    const same = byUrl[0] ? byUrl : all.filter((other) => other.file.filename === file.filename);
    return same.find((other) => other.index === index) ?? same[0];
  }

  #promptFiles(): PlacedFile[] {
    const last = this.host.display.read().messages.at(-1);
    return last?.role === "user" ? filesIn([last]) : [];
  }

  #filesOf(messageId: string): PlacedFile[] {
    return filesIn(this.host.display.read().messages.filter(({ id }) => id === messageId));
  }

  #replace({ messageId, index }: PlacedFile, file: FilePart): void {
    const { display } = this.host;
    const change = (placed: PlacedFile): FilePart => (placed.index === index ? file : placed.file);
    const { messages } = display.read();
    display.update({
      messages: messages.map((one) => (one.id === messageId ? mapFiles(one, change) : one)),
    });
  }

  #show(added: Notice[]): void {
    const { display } = this.host;
    const { notices } = display.read();
    const known = new Set(notices.map(({ file }) => JSON.stringify(file)));
    const news = added.filter(({ file }) => !known.has(JSON.stringify(file)));
    if (news.length === 0) return;
    // Which files gave way is told anew for each request.
    const isOutdated = (notice: Notice): boolean => isCrowded(notice) && news.some(isCrowded);
    const kept = notices.filter((notice) => !isOutdated(notice));
    display.update({ notices: [...kept, ...news].slice(-MAX_NOTICES) });
  }
}

function noticeOf({ file, messageId, index }: PlacedFile): Notice {
  const problem = leftOutOf(file) as LeftOut;
  const about: FileNotice = { name: nameOf(file), cause: problem.cause, messageId, index };
  const text = withDetails(explain(about.name, problem), problem.details);
  return { text, level: "warning", file: about };
}

function withDetails(text: string, details: string | undefined): string {
  return details ? `${text} (${details})` : text;
}

function isCrowded({ file }: Notice): boolean {
  return file?.cause === "crowded";
}
