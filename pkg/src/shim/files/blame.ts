// Works out which files a request was refused for. Providers say so only in words, and seldom say which.

import type { Failure } from "../../../generated/types.js";
import type { PlacedFile } from "./places.js";

export interface SentFile extends PlacedFile {
  mediaType: string;
  isText: boolean;
  /** In characters, as it was sent. */
  size: number;
  /** No answer follows it, so no model is known to have taken it. */
  isNew: boolean;
  /** An earlier turn with it went unanswered too. */
  hasFailedBefore: boolean;
}

export interface SentRequest {
  files: SentFile[];
  /** In characters, with the files. */
  size: number;
  /** The files at a path in the body, such as `["messages", "0", "content", "1"]`. */
  filesAt?(path: string[]): SentFile[];
}

export interface Blame {
  cause: "refused" | "too-long";
  files: SentFile[];
}

/** A model charges an image as about this much text, whatever its bytes. */
const IMAGE_CHARACTERS = 4_000;

/** Failures that no file causes. */
const UNRELATED =
  /^(unauthorized|rate_limited|quota_exceeded|network|timeout|truncated|invalid_|callback|storage|wasm|unsupported)/;
/** The fault is in a tool's or an output's schema, where any word may stand. */
const IN_SCHEMA = /\btools?[.[]|schema|for function/;
const TOO_LONG =
  /string.(too long|above_max)|(request|payload|body|entity).{0,12}too (large|big)|(payload|request) size/;
const COUNTS_OTHER_THINGS = /limit of \d+ (messages|objects)/;
/** The model takes no file of the kind, so those that another model took must go too. */
const TAKES_NONE =
  /only supported by certain|(not|n't) support (\w+ )?(image|vision|file|pdf|document|audio|video|multi)|support image input|(input|images|vision|files|content)( is| are)? not (supported|enabled)|not a multi-?modal|text-only|unknown variant|must be a string|at most 0|required for image/;
/** By the words for it, a kind of file. The last is any file that is not sent as text. */
const KINDS: [words: RegExp, type: RegExp][] = [
  [/image|vision|photo|pixel/, /^image/],
  [/pdf|document/, /^(application|text)/],
  [/audio/, /^audio/],
  [/video/, /^video/],
  [
    /(?<![a-z])files?(?![a-z])|attachment|media.?type|mime.?type|multi-?modal|modality|inline.?data|base64|content.{0,20}must be a string|content type|text-only|contains an invalid argument|download/,
    /./,
  ],
];
/** A route of the AI SDK says only this, whatever went wrong. */
const OPAQUE = /an error occurred\.?$/;
const PATH = /\b(messages|input|contents)((?:\.\w+|\[\d+\])+)/;

export function blame(failure: Failure, request: SentRequest): Blame | undefined {
  const { code, status } = failure;
  const said = failure.message.toLowerCase();
  if (UNRELATED.test(code) || COUNTS_OTHER_THINGS.test(said)) return undefined;
  const binary = request.files.filter(({ isText }) => !isText);
  // Local servers answer 500 for an image that their model cannot take.
  const mayBeRefusal = !failure.retryable || TAKES_NONE.test(said);
  const kinds = mayBeRefusal && !IN_SCHEMA.test(said) ? KINDS.filter(([it]) => it.test(said)) : [];
  const ofKind = kinds.map(([, type]) => binary.filter(({ mediaType }) => type.test(mediaType)));
  // An error about an image is not about a PDF, though it also says "file".
  const isSpecific = kinds.length > 1 && kinds.at(-1) === KINDS.at(-1);
  const suspects = [...new Set((isSpecific ? ofKind.slice(0, -1) : ofKind).flat())];

  const isTooLong = code === "context_overflow" || status === 413;
  let found: Blame;
  if (suspects.length > 0 && code !== "context_overflow") {
    found = { cause: "refused", files: narrow(suspects, said, request) };
  } else if (isTooLong || (!failure.retryable && status && TOO_LONG.test(said))) {
    const isInBytes = status === 413 || /bytes|payload/.test(said);
    found = { cause: "too-long", files: heaviest(request, isInBytes) };
  } else {
    // With no word on the cause, one failure may be chance. A second with the same file is not.
    const isOpaque = code === "provider_error" && OPAQUE.test(said);
    const repeated = request.files.filter((file) => isOpaque && file.hasFailedBefore);
    found = { cause: "refused", files: repeated };
  }
  return found.files.length > 0 ? found : undefined;
}

/** Takes the first clue that singles out any of the suspects. */
function narrow(suspects: SentFile[], said: string, request: SentRequest): SentFile[] {
  const bytes = Number(/> (\d+) bytes/.exec(said)?.[1] ?? NaN);
  const megabytes = Number(/([\d.]+) ?mi?b\b/.exec(said)?.[1] ?? NaN);
  const [, list, rest] = PATH.exec(said) ?? [];
  const path = list ? [list, ...(rest?.match(/\w+/g) ?? [])] : [];
  const located = request.filesAt?.(path) ?? [];
  const isNamed = (name?: string): boolean => !!name && said.includes(`${name}`.toLowerCase());
  const clues: ((file: SentFile) => boolean)[] = [
    ({ size }) => size > (bytes || megabytes * 2 ** 20),
    () => TAKES_NONE.test(said),
    (file) => located.includes(file),
    ({ file }) => isNamed(file.filename) || (file.url.length < said.length && isNamed(file.url)),
    ({ mediaType, isNew }) => isNew && isNamed(mediaType),
    ({ isNew }) => isNew,
  ];
  return clues.map((clue) => suspects.filter(clue)).find((files) => files.length > 0) ?? suspects;
}

/** The files that made a request too large. None, if it is the conversation itself. */
export function heaviest(request: SentRequest, isInBytes: boolean): SentFile[] {
  const weigh = ({ mediaType, size }: SentFile): number =>
    isInBytes || !mediaType.startsWith("image") ? size : IMAGE_CHARACTERS;
  const sum = (files: SentFile[]): number => files.reduce((all, file) => all + weigh(file), 0);
  const total = request.files.reduce((all, file) => all - file.size + weigh(file), request.size);
  const largestOf = (files: SentFile[], share: number): SentFile[] | undefined => {
    const most = files.reduce((max, file) => Math.max(max, weigh(file)), 0);
    const large = files.filter((file) => weigh(file) >= most / 10);
    return sum(large) >= total * share ? large : undefined;
  };
  // The conversation fitted before the new files came, so a smaller share is enough to blame them.
  const fresh = request.files.filter(({ isNew }) => isNew);
  return largestOf(fresh, 0.1) ?? largestOf(request.files, 0.5) ?? [];
}
