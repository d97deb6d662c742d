// What the app's hooks, guardrails and tools are given, with which they add to the reply.

import type { HookContext } from "../agent/checks.js";
import type { ReplyWriter } from "../agent/tool.js";
import { check } from "../error.js";
import type { Span } from "../message.js";
import { isObject } from "../run/input.js";
import type { ActiveRun } from "../run/active-run.js";
import type { Input } from "../../../generated/types.js";
import { copyAsJson } from "./copy-json.js";

interface WrittenRun {
  activeRun: ActiveRun;
  step: number;
  input(input: Input): void;
}

export function replyWriterOf(run: WrittenRun): ReplyWriter {
  const emit: ReplyWriter["emit"] = (name, data, { id, transient } = {}) => {
    check(id === undefined || (id && typeof id === "string"), "id", "a string");
    const options = { id, transient: transient ? true : undefined };
    run.input({ data: { name: String(name), data: copyAsJson(data), ...options } });
  };
  const isUnseen = run.activeRun.listening === "none" && run.activeRun.request.surface === "send";
  return {
    emit: isUnseen ? undefined : emit,
    addSource: (source) => {
      const { url, title, filename, mediaType, span } = source ?? {};
      const fields = [url, title, filename, mediaType];
      const isValid = fields.every((field) => field === undefined || typeof field === "string");
      check(isValid && (url || title || filename), "source", "{url, title} or {title, filename}");
      const { start, end } = span ?? {};
      check(!span || isSpan(span), "source.span", "{start, end}: whole numbers from 0, in order");
      run.input({ source: { url, title, filename, mediaType, start, end } });
    },
    setMetadata: (fields) => {
      check(
        isObject(fields) && !("millrace" in fields),
        "metadata",
        "an object without `millrace`",
      );
      run.input({ metadata: copyAsJson(fields) });
    },
  };
}

export function hookContextOf(run: WrittenRun): HookContext {
  const { runId, signal, display, request } = run.activeRun;
  const { messages } = display.read();
  const resumed = request.trigger === "resume";
  return { runId, signal, step: run.step, messages, resumed, ...replyWriterOf(run) };
}

/** The core counts in 32 bits. */
function isSpan({ start, end }: Span): boolean {
  return start === start >>> 0 && end === end >>> 0 && start <= end;
}
