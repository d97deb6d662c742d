// Finds and changes the files in a message, wherever they are in it.

import {
  type FilePart,
  isToolPart,
  type Message,
  type MessagePart,
  toolNameOf,
  toolNotesOf,
  type ToolPart,
  withToolNotes,
} from "../message.js";
import { isWithheld, leftOutOf, NO_DATA, noteFor, withLeftOut } from "./left-out.js";

export interface PlacedFile {
  file: FilePart;
  messageId: string;
  /** Counts the message's files. */
  index: number;
  origin: "user" | "model" | "tool";
}

type ToolFile = Pick<FilePart, "mediaType" | "url">;

/** What has been read of a file is kept by its part, so a tool's file keeps the same one. */
const toolFileParts = /* @__PURE__ */ new WeakMap<ToolFile, FilePart>();

/** A file that becomes text leaves its place to that text. What does not change keeps its identity. */
export function mapFiles(message: Message, change: (placed: PlacedFile) => MessagePart): Message {
  let index = 0;
  const visit = (file: FilePart, origin: PlacedFile["origin"]): MessagePart =>
    change({ file, origin, messageId: message.id, index: index++ });

  function mapParts(parts: MessagePart[], origin: PlacedFile["origin"]): MessagePart[] {
    const changed = parts.map((part) => {
      if (part.type === "file") return visit(part, origin);
      if (isToolPart(part)) return mapToolFiles(part, (file) => visit(file, "tool"));
      if (part.type !== "steering-message") return part;
      const inner = mapParts(part.parts, "user");
      return inner === part.parts ? part : ({ ...part, parts: inner } as MessagePart);
    });
    return changed.every((part, at) => part === parts[at]) ? parts : changed;
  }

  const parts = mapParts(message.parts, message.role === "assistant" ? "model" : "user");
  return parts === message.parts ? message : { ...message, parts };
}

export function filesIn(messages: readonly Message[]): PlacedFile[] {
  const found: PlacedFile[] = [];
  for (const message of messages) mapFiles(message, (placed) => (found.push(placed), placed.file));
  return found;
}

/** For a backend that knows nothing of the marks: each file that is left out becomes its note. */
export function withFileNotes(message: Message): Message {
  return mapFiles(message, ({ file }) => (isWithheld(file) ? noteFor(file) : file));
}

/** For our own handler, which needs the mark but not the bytes. A tool's files are signed. */
export function withoutLeftOutData(message: Message): Message {
  return mapFiles(message, ({ file, origin }) =>
    origin !== "tool" && isWithheld(file) ? { ...file, url: NO_DATA } : file,
  );
}

/** A handler signs `modelOutput`, so the marks on its files are kept beside it. */
function mapToolFiles(part: ToolPart, change: (file: FilePart) => MessagePart): ToolPart {
  const { modelOutput, leftOut } = toolNotesOf(part);
  if (!Array.isArray(modelOutput?.files)) return part;
  const before = modelOutput.files.map((file, at) => {
    const named = toolFilePart(file, `file ${at + 1} from ${toolNameOf(part)}`);
    const mark = leftOutOf({ providerMetadata: { millrace: { leftOut: leftOut?.[at] as never } } });
    return mark ? withLeftOut(named, mark) : named;
  });
  const after = before.map(change);
  if (after.every((file, at) => file === before[at])) return part;
  const notes = after.flatMap((one) => (one.type === "text" ? one.text : []));
  return withToolNotes(part, {
    leftOut: after.flatMap((one) => (one.type === "file" ? [leftOutOf(one) ?? null] : [])),
    modelOutput: {
      text: [modelOutput.text, ...notes].join("\n\n"),
      files: modelOutput.files.flatMap((file, at) => {
        const one = after[at];
        if (one?.type !== "file") return [];
        const isSame = one.url === file?.url && one.mediaType === file?.mediaType;
        return [isSame ? file : { ...file, mediaType: one.mediaType, url: one.url }];
      }),
    },
  });
}

function toolFilePart(file: ToolFile, filename: string): FilePart {
  const known = toolFileParts.get(file);
  if (known?.filename === filename) return known;
  const part: FilePart = { type: "file", filename, mediaType: file?.mediaType, url: file?.url };
  if (Object(file) === file) toolFileParts.set(file, part);
  return part;
}
