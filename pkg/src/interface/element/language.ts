import type { ReactiveControllerHost } from "lit";
import { importLazily } from "../../shim/wasm/lazy.js";
import { defaultLabels, type Labels } from "./labels.js";
import { own } from "./view.js";

const translations: Record<string, () => Promise<{ labels: Labels }>> = {
  de: importLazily(() => import("./locales/de.js"), "labels"),
  es: importLazily(() => import("./locales/es.js"), "labels"),
  fr: importLazily(() => import("./locales/fr.js"), "labels"),
  ja: importLazily(() => import("./locales/ja.js"), "labels"),
  zh: importLazily(() => import("./locales/zh.js"), "labels"),
};

/** The element's words in the language of its `lang` attribute. */
export class Language {
  /** Absent while the first translation loads, so that English never flashes before it. */
  words: { labels: Labels; locale: string | undefined } | undefined;
  #tag: string | undefined;

  constructor(private readonly host: ReactiveControllerHost) {}

  choose(tag: string): void {
    if (tag === this.#tag) return;
    this.#tag = tag;
    const locale = localeOf(tag);
    const load = own(translations, locale?.split("-")[0] ?? "");
    if (!load) return void (this.words = { labels: defaultLabels, locale });
    const show = (labels: Labels): void => {
      if (tag !== this.#tag) return;
      this.words = { labels, locale };
      this.host.requestUpdate();
    };
    load().then(
      ({ labels }) => show(labels),
      // A chat in English is of more use than none.
      () => show(defaultLabels),
    );
  }
}

/** Pages also write `de_DE`, or nonsense, on which `Intl` would throw. */
function localeOf(tag: string): string | undefined {
  try {
    return Intl.getCanonicalLocales(tag.trim().replaceAll("_", "-"))[0];
  } catch {
    return undefined;
  }
}
