// The mark on a file that the model was not shown, and the words that explain it.

import {
  fieldsOf,
  type FileNotice,
  type FilePart,
  type LeftOut,
  type TextPart,
} from "../message.js";

/** The cause and the remedy. `{name}` and `{limit}` are filled in. */
export const FILE_PROBLEMS = {
  empty: "{name} is empty. Save it again, then attach it.",
  encoding: "{name} is not in UTF-8. Save it as UTF-8 (in Excel, “CSV UTF-8”), then attach it.",
  damaged: "{name} is damaged and cannot be opened. Save it again, then attach it.",
  unreadable:
    "{name} could not be read. It is a folder, or has changed since it was chosen. Remove it, then attach the file again.",
  "too-large": "{name} is over the limit of {limit} MB. Attach a smaller file.",
  "too-many": "{name} is over the limit of {limit} files. Send it in another message.",
  unprepared: "{name} could not be uploaded or converted. Try again, or remove it.",
  unsupported: "The model cannot read {name}. Attach it as text, PDF, JPEG or PNG if you can.",
  "no-files": "This chat takes no files, so it cannot read {name}. Paste its text instead.",
  refused: "The model refused {name}, so it is left out. Try a smaller file or another format.",
  "too-long": "{name} is too large for this conversation, so it is left out. Attach less of it.",
  unreachable:
    "The model cannot fetch {name} from its address. The app must send its contents, or a full URL that is public.",
  password: "{name} is protected by a password. Save a copy without one, then attach that.",
  "no-text":
    "{name} has no text that this model can read. If it is a scan, attach its pages as pictures.",
  "as-text": "The model refused {name}, so it is sent only its text, without any pictures.",
  "text-only": "The model is sent only the text of {name}, without its pictures or charts.",
  crowded: "The model takes no more files at once, so this reply goes without the oldest: {name}.",
} satisfies Record<FileNotice["cause"], string>;

type Problem = { cause: FileNotice["cause"]; limit?: number };

/** Stands for contents that were not kept. */
export const NO_DATA = "data:,";

export function nameOf({ filename, mediaType }: Pick<FilePart, "filename" | "mediaType">): string {
  return typeof filename === "string" && filename ? filename : `the ${mediaType} file`;
}

export function isCause(cause: unknown): cause is LeftOut["cause"] {
  return typeof cause === "string" && Object.hasOwn(FILE_PROBLEMS, cause) && !isRemark(cause);
}

/** Whether a notice with this cause leaves no mark on its file. */
export function isRemark(cause: unknown): cause is "text-only" | "crowded" {
  return cause === "text-only" || cause === "crowded";
}

/** A mark may come from storage or a client, so one that is malformed counts as none. */
export function leftOutOf(file: Pick<FilePart, "providerMetadata">): LeftOut | undefined {
  const mark = file.providerMetadata?.millrace?.leftOut as LeftOut | undefined;
  return isCause(mark?.cause) ? mark : undefined;
}

export function withLeftOut(
  file: FilePart,
  problem: (Omit<LeftOut, "text"> & { text?: string }) | undefined,
): FilePart {
  const { millrace, ...others } = fieldsOf(file.providerMetadata);
  const marked = { ...file, providerMetadata: others } as FilePart;
  if (problem) {
    const leftOut = { ...problem, text: explain(nameOf(file), problem) };
    marked.providerMetadata = { ...marked.providerMetadata, millrace: { ...millrace, leftOut } };
  } else if (Object.keys(others).length === 0) {
    delete marked.providerMetadata;
  }
  return marked;
}

/** Whether a note is sent in place of the file. With the other marks, each request looks again. */
export function isWithheld(file: FilePart): boolean {
  const cause = leftOutOf(file)?.cause ?? "unsupported";
  return cause !== "unsupported" && cause !== "unreachable" && cause !== "as-text";
}

export function isRefusal(cause: LeftOut["cause"] | undefined): boolean {
  return cause === "refused" || cause === "too-long" || cause === "as-text";
}

/** What the model reads in place of a file. Of the mark it uses only the cause and a number. */
export function noteFor(file: FilePart, problem = leftOutOf(file) as Problem): TextPart {
  return { type: "text", text: `[File not shown. ${explain(nameOf(file), problem)}]` };
}

export function explain(name: string, { cause, limit }: Problem): string {
  return FILE_PROBLEMS[cause]
    .replace("{limit}", String(Number(limit)))
    .replace("{name}", () => name);
}
