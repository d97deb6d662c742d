import { PartialJson, shareUnchanged } from "./partial-json.js";
import type { Progress, TextSink } from "./types.js";

/** Shows the JSON in a reply, which a model may have put in a Markdown fence. */
export class JsonReply implements TextSink {
  json: PartialJson = new PartialJson();
  /** The start of the text, until it is clear where the JSON begins. */
  #head: string | undefined = "";
  /** Backticks and space that may turn out to close the fence. */
  #tail = "";
  #isFenced = false;

  constructor(private readonly show: Progress<unknown>["show"]) {}

  append(text: string): void {
    if (this.#head !== undefined) {
      const head = (this.#head + text).trimStart();
      if (/^(`{0,2}|```\w*)$/.test(head)) return void (this.#head = head);
      text = head.replace(/^```\w*/, "");
      this.#head = undefined;
      this.#isFenced = text !== head;
    }
    if (this.#isFenced) {
      const all = this.#tail + text;
      let end = all.length;
      while (end > 0 && "` \r\n".includes(all[end - 1] as string)) end--;
      text = all.slice(0, end);
      this.#tail = all.slice(end);
    }
    this.json.push(text);
    this.show(this.#read);
  }

  replace(text: string): void {
    const before = this.#read();
    this.json = new PartialJson();
    this.#head = "";
    this.#tail = "";
    this.append(text);
    const value = shareUnchanged(before, this.#read());
    this.show(() => value);
  }

  readonly #read = (): unknown => this.json.value;
}
