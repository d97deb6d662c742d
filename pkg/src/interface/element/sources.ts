import { html, nothing } from "lit";
import type { Citation } from "../markdown/options.js";
import { linkTarget } from "../markdown/urls.js";
import type { Source } from "../markdown/with-citations.js";
import { link } from "./media.js";
import type { View } from "./view.js";

/** The list under a reply. A source that is cited has the number of its marks. */
export function sourceList(sources: Source[], { labels }: View): unknown {
  if (sources.length === 0) return nothing;
  const item = ({ number, url, title }: Source): unknown =>
    html`<li class="chip" data-number=${number ?? nothing} tabindex=${number ? -1 : nothing}>
      ${number ? html`<span class="number">${number}</span>` : nothing}
      <bdi
        >${url ? link(url, title ?? (linkTarget(url)?.host || url)) : (title ?? labels.file)}</bdi
      >
    </li>`;
  return html`<ul class="sources" part="sources" aria-label=${labels.sources}>
    ${sources.map(item)}
  </ul>`;
}

/** A mark that is no link, such as a document's, leads to its source in the list. */
export function showSource({ number }: Citation, { target }: Event): void {
  const mark = target as Element;
  if (mark.closest("a")) return;
  mark
    .closest("article")
    ?.querySelector<HTMLElement>(`.sources > [data-number="${number}"]`)
    ?.focus();
}
