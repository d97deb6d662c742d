// The files of a message that is being written or edited, and why any of them is left out.

import { html, nothing, type TemplateResult } from "lit";
import { type Attachment, blocksSending } from "../controllers/attachments.js";
import type { FilePart, LeftOut } from "../../shim/message.js";
import { icon, iconButton } from "./controls.js";
import { fill, type Labels } from "./labels.js";
import { revealed } from "./revealed.js";
import { toText } from "./text.js";

const ICONS = { working: "busy", ready: "file", failed: "alert" } as const;

/** The cause and the remedy, with the file's name. */
export function fileProblem(name: string, problem: LeftOut, labels: Labels): TemplateResult {
  const { cause, limit, details } = problem;
  const text = fill(labels[`file.${cause}`], { name, limit: Number(limit) });
  // The app's own words, such as "The upload is over your quota".
  const more = cause === "unprepared" && details ? html` <bdi>(${toText(details)})</bdi>` : nothing;
  return html`<p class="file-problem" part="file-problem" dir="auto">${text}${more}</p>`;
}

export function draftFiles(
  attachments: readonly Attachment[],
  labels: Labels,
  actions: { remove(file: File): void; retry(file: File): void },
): unknown {
  if (attachments.length === 0) return nothing;
  const nameOf = (file: File): string => revealed(file.name || labels.file);
  const chips = attachments.map((attachment) => {
    const { file, status } = attachment;
    const name = nameOf(file);
    const retry = (): void => actions.retry(file);
    return html`<li class="chip" data-status=${status} aria-busy=${status === "working"}>
      ${icon(ICONS[status])}<bdi>${name}</bdi>
      ${status === "working" ? html`<span class="muted">${labels.fileWorking}</span>` : nothing}
      ${blocksSending(attachment) ? iconButton("again", fill(labels.retryFile, { name }), retry) : nothing}
      ${iconButton("close", fill(labels.remove, { name }), () => actions.remove(file))}
    </li>`;
  });
  const problems = attachments.flatMap(({ file, problem }) =>
    problem ? fileProblem(nameOf(file), problem, labels) : [],
  );
  return html`<ul class="row wrap" part="attachments">
      ${chips}
    </ul>
    ${problems.length > 0 ? html`<div class="file-problems" role="alert" tabindex="0">${problems}</div>` : nothing}`;
}

export function editedFiles(
  files: readonly (FilePart | File)[],
  labels: Labels,
  remove: (file: FilePart | File, event: Event) => void,
): unknown {
  if (files.length === 0) return nothing;
  const chips = files.map((file) => {
    const name = revealed(toText(("url" in file ? file.filename : file.name) || labels.file));
    return html`<li class="chip">
      ${icon("file")}<bdi>${name}</bdi>
      ${iconButton("close", fill(labels.remove, { name }), (event) => remove(file, event))}
    </li>`;
  });
  return html`<ul class="row wrap" part="attachments">
    ${chips}
  </ul>`;
}
