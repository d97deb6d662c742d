import { html, nothing, type TemplateResult } from "lit";
import { AsyncDirective, directive } from "lit/async-directive.js";
import { leftOutOf, NO_DATA } from "../../shim/files/left-out.js";
import type { FilePart } from "../../shim/message.js";
import { fileProblem } from "./attachments.js";
import { icon } from "./controls.js";
import { fill } from "./labels.js";
import { revealed } from "./revealed.js";
import { toText } from "./text.js";
import { downloadTarget, imageSource, linkTarget } from "../markdown/urls.js";
import type { View } from "./view.js";

/** A browser parses a URL when it is drawn, which for a photo takes about as long as a frame. */
const LONG_URL = 100_000;

/** Images with long URLs are drawn one after another, each in a task of its own. */
let lastImage: Promise<void> = Promise.resolve();

/** Only its content, if the URL is not one to follow. */
export function link(url: string, content: unknown): unknown {
  const href = linkTarget(url)?.href;
  if (!href) return content;
  return html`<a href=${href} title=${href} target="_blank" rel="noopener noreferrer"
    >${content}</a
  >`;
}

class GatedImage extends AsyncDirective {
  /** The one URL that the reader has asked for. */
  #accepted: string | undefined;
  #drawn: string | undefined;
  #long: { url: string; isDue: boolean } | undefined;

  render(url: string, alt: string, view: View): unknown {
    this.#drawn = url;
    const source = imageSource(url, view.imageOrigins);
    if (!source) return alt;
    if (!source.host || this.#accepted === url) {
      if (url.length > LONG_URL && !this.#isDue(url, alt, view)) return nothing;
      return html`<img part="image" src=${source.src} alt=${alt} referrerpolicy="no-referrer" />`;
    }
    const accept = (event: Event): void => {
      // The image may be inside a link.
      event.preventDefault();
      this.#accepted = url;
      this.setValue(this.render(url, alt, view));
    };
    return html`<button
      type="button"
      class="chip"
      part="button"
      title=${source.src}
      @click=${accept}
    >
      ${icon("image")}<span>${fill(view.labels.loadImage, { host: source.host })}</span>
      <bdi class="muted">${alt}</bdi>
    </button>`;
  }

  #isDue(url: string, alt: string, view: View): boolean {
    if (this.#long?.url === url) return this.#long.isDue;
    const long = { url, isDue: false };
    this.#long = long;
    lastImage = lastImage.then(async () => {
      await new Promise((resolve) => setTimeout(resolve));
      long.isDue = true;
      if (this.#drawn === url) this.setValue(this.render(url, alt, view));
    });
    return false;
  }
}

/** An image's URL can carry the conversation away, or act as the user, so it waits for a click. */
export const image: (url: string, alt: string, view: View) => unknown = directive(GatedImage);

export function file(part: Omit<FilePart, "type">, view: View): TemplateResult {
  const name = revealed(toText(part.filename || view.labels.file));
  const url = toText(part.url);
  const leftOut = leftOutOf(part);
  const problem = leftOut && fileProblem(name, leftOut, view.labels);
  if (toText(part.mediaType).startsWith("image/") && imageSource(url, view.imageOrigins)) {
    return html`<div part="file">${image(url, name, view)}${problem}</div>`;
  }
  const href = url !== NO_DATA && downloadTarget(url);
  // A long link is set only when it is used.
  const follow = ({ currentTarget }: Event): void =>
    (currentTarget as Element).setAttribute("href", href || "");
  const content = html`${icon(leftOut ? "alert" : "file")}<bdi>${name}</bdi>`;
  return html`<div part="file">
    ${
      href
        ? html`<a
            class="chip"
            href=${href.length > LONG_URL ? "#" : href}
            @click=${follow}
            @pointerdown=${follow}
            download=${name}
            target="_blank"
            rel="noopener noreferrer"
            >${content}</a
          >`
        : html`<span class="chip">${content}</span>`
    }${problem}
  </div>`;
}
