import highlighter from "highlight.js/lib/core";
import javascript from "highlight.js/lib/languages/javascript";
import json from "highlight.js/lib/languages/json";
import xml from "highlight.js/lib/languages/xml";
import { html, type TemplateResult } from "lit";
import { unsafeHTML } from "lit/directives/unsafe-html.js";

const languages = { javascript, json, xml };
for (const [name, grammar] of Object.entries(languages))
  highlighter.registerLanguage(name, grammar);

/** For the site's own text, which highlight.js escapes. */
export function code(text: string, language: keyof typeof languages): TemplateResult {
  const { value } = highlighter.highlight(text, { language });
  return html`<pre tabindex="0"><code>${unsafeHTML(value)}</code></pre>`;
}
