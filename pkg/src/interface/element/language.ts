import type { ReactiveControllerHost } from "lit";
import { importLazily } from "../../shim/wasm/lazy.js";
import { defaultLabels, type Labels } from "./labels.js";
import { own } from "./view.js";

const translations: Record<string, () => Promise<{ labels: Labels }>> = {
  ar: importLazily(() => import("./locales/ar.js"), "labels"),
  de: importLazily(() => import("./locales/de.js"), "labels"),
  es: importLazily(() => import("./locales/es.js"), "labels"),
  fr: importLazily(() => import("./locales/fr.js"), "labels"),
  ja: importLazily(() => import("./locales/ja.js"), "labels"),
  ko: importLazily(() => import("./locales/ko.js"), "labels"),
  pt: importLazily(() => import("./locales/pt.js"), "labels"),
  zh: importLazily(() => import("./locales/zh.js"), "labels"),
};

/** The element's words in the language of its `lang` attribute. */
export class Language {
  /** Absent while the first translation loads, so that English never flashes before it. */
  words: { labels: Labels; locale: string | undefined; direction?: "rtl" } | undefined;
  #tag: string | undefined;

  constructor(private readonly host: ReactiveControllerHost) {}

  choose(tag: string): void {
    if (tag === this.#tag) return;
    this.#tag = tag;
    const locale = localeOf(tag);
    const language = locale?.split("-")[0] ?? "";
    const load = own(translations, language);
    if (!load) return void (this.words = { labels: defaultLabels, locale });
    const show = (labels: Labels): void => {
      if (tag !== this.#tag) return;
      const isArabic = language === "ar" && labels !== defaultLabels;
      this.words = { labels, locale, direction: isArabic ? "rtl" : undefined };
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
