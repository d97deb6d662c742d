// Follows the files of one run, on any driver: tells of those left out, and marks those refused.

import type { Failure } from "../../../generated/types.js";
import type { FileNotice, FilePart, LeftOut, Message, Notice } from "../message.js";
import { blame, heaviest, type SentFile, type SentRequest } from "./blame.js";
import {
  explain,
  isCause,
  isRefusal,
  isWithheld,
  leftOutOf,
  nameOf,
  withLeftOut,
} from "./left-out.js";
import { filesIn, mapFiles, type PlacedFile, withFileNotes } from "./places.js";

const MAX_NOTICES = 100;

type Shown = { messages: Message[]; notices: Notice[] };
type Problem = Omit<LeftOut, "text">;

/** What this needs of a run. */
interface Host {
  display: { read(): Shown; update(fields: Partial<Shown>): void };
  request: { trigger: string; surface: string };
  emit(event: { type: "notice" } & Notice): void;
}

export class RunFiles {
  /** Set by a driver that knows just what it sent. Otherwise all the messages count as sent. */
  sent: SentRequest | undefined;
  /** The model that it was sent to. */
  model: string | undefined;
  /** Here, so that a driver need not download it for a run that has no files. */
  readonly withNotes: (message: Message) => Message = withFileNotes;
  /** Those that wait for `run.start` to have gone out. */
  #unannounced: Notice[] = [];
  /** The texts of the refusals in this run. */
  readonly #refusals: string[] = [];

  constructor(private readonly host: Host) {}

  /** Tells of the new message's files. Returns why the run must not start, if it must not. */
  begin(): Failure | undefined {
    const { display, request } = this.host;
    const last = display.read().messages.at(-1);
    // The page that read the files has told of them.
    if (last?.role !== "user" || request.surface === "handler") return undefined;
    const marked = filesIn([last]).filter(({ file }) => isWithheld(file));
    // The person believes that such a file is there, so the text does not go without it.
    const unread = marked.filter(({ file }) => leftOutOf(file)?.cause === "unreadable");
    if (unread.length > 0) {
      const message = unread.map((placed) => noticeOf(placed).text).join(" ");
      return { code: "invalid_options", message, retryable: false };
    }
    if (request.trigger === "send") this.#unannounced = marked.map(noticeOf);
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
    if (event.type === "notice" && event.file) this.#take(event.file as FileNotice);
    else if (event.type === "error" && event.error) event.error = this.#explain(event.error);
  }

  /** Marks a file in its message, and tells of it unless it was marked so already. */
  leaveOut(sent: PlacedFile, problem: Problem): void {
    const placed = this.#find(sent);
    if (!placed) return;
    const isNews = leftOutOf(placed.file)?.cause !== problem.cause;
    const file = withLeftOut(placed.file, problem);
    if (isNews || problem.model) this.#replace(placed, file);
    if (!isNews) return;
    this.host.emit({ type: "notice", ...noticeOf({ ...placed, file }) });
  }

  /** The model has been shown this file after all. */
  unmark(sent: PlacedFile): void {
    const placed = this.#find(sent);
    if (placed && leftOutOf(placed.file))
      this.#replace(placed, withLeftOut(placed.file, undefined));
  }

  /** Whether files, and not the words around them, make the conversation too large to post. */
  areHeavy(): boolean {
    return heaviest(this.#request(), true).length > 0;
  }

  /** Adds to a file what the messages tell of it. */
  describe(messages: readonly Message[]): (placed: PlacedFile) => SentFile {
    const isAnswer = ({ role, parts }: Message): boolean =>
      role === "assistant" && parts.some(({ type }) => /^(text|reasoning|.*tool)/.test(type));
    const unanswered = new Set(
      messages.slice(messages.findLastIndex(isAnswer) + 1).map(({ id }) => id),
    );
    const prompt = messages.findLast(({ role }) => role === "user");
    return (placed) => {
      const { file, messageId } = placed;
      const isUnanswered = unanswered.has(messageId);
      return {
        ...placed,
        mediaType: String(file.mediaType),
        isText: false,
        size: String(file.url).length,
        // A steer or a tool's file is in the reply that is being written.
        isNew: isUnanswered || messageId === messages.at(-1)?.id,
        hasFailedBefore: isUnanswered && messageId !== prompt?.id,
      };
    };
  }

  /** A notice of ours, or a handler's about a file that it left out. */
  #take({ messageId, index, name, cause }: FileNotice): void {
    // A page may have posted a note in place of an earlier file, which shifts the count.
    const placed = this.#filesOf(messageId)
      .slice(index)
      .find(({ file }) => nameOf(file) === name);
    if (!placed || !isCause(cause)) return;
    const isMarked = leftOutOf(placed.file)?.cause === cause;
    const file = isMarked ? placed.file : withLeftOut(placed.file, { cause });
    if (!isMarked) this.#replace(placed, file);
    const notice = noticeOf({ ...placed, file });
    if (!isMarked && isRefusal(cause)) this.#refusals.push(notice.text);
    this.#show([notice]);
  }

  #explain(failure: Failure): Failure {
    const found = this.#refusals.length > 0 ? undefined : blame(failure, this.#request());
    for (const sent of found?.files ?? []) {
      const problem = {
        cause: found?.cause ?? "refused",
        ...(this.model && { model: this.model }),
      };
      this.leaveOut(sent, problem);
      this.#refusals.push(noticeOf({ ...sent, file: withLeftOut(sent.file, problem) }).text);
    }
    if (this.#refusals.length === 0) return failure;
    return { ...failure, message: [...this.#refusals, failure.message].join(" ") };
  }

  #request(): SentRequest {
    if (this.sent) return this.sent;
    const { messages } = this.host.display.read();
    const files = filesIn(messages)
      .filter(({ file, origin }) => origin !== "model" && !isWithheld(file))
      .map(this.describe(messages));
    const rest = messages.map((message) =>
      mapFiles(withFileNotes(message), () => ({ type: "text", text: "" })),
    );
    return {
      files,
      size: files.reduce((all, { size }) => all + size, JSON.stringify(rest).length),
    };
  }

  /** A hook may have moved the file in what was sent, so it is found again by its contents. */
  #find({ messageId, index, file }: PlacedFile): PlacedFile | undefined {
    const same = this.#filesOf(messageId).filter((other) => other.file.url === file.url);
    return same.find((other) => other.index === index) ?? same[0];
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
    if (news.length > 0) display.update({ notices: [...notices, ...news].slice(-MAX_NOTICES) });
  }
}

function noticeOf({ file, messageId, index }: PlacedFile): Notice {
  const problem = leftOutOf(file) as LeftOut;
  const { cause, details } = problem;
  const text = explain(file, problem);
  return {
    text: details ? `${text} (${details})` : text,
    level: "warning",
    file: { name: nameOf(file), cause, messageId, index },
  };
}
