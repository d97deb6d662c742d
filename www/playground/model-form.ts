import { html, nothing, type TemplateResult } from "lit";
import { DEFAULT_URL, deleteGgufs, type Gguf, ggufAt, ggufFrom } from "./gguf.js";

/** wllama's own code, as it is served before compression. */
const ENGINE_MB = 10;

/** Offers a model in the page. Nothing is downloaded until the visitor has seen its size. */
export class ModelForm {
  #found: Gguf | undefined;
  #status = "";
  #problem = "";
  /** Counts the questions asked, so that a late answer to an earlier one is ignored. */
  #asked = 0;

  constructor(
    private readonly redraw: () => void,
    private readonly run: (model: Gguf | undefined) => void,
  ) {}

  render(): TemplateResult {
    return html`<details class="page-model">
      <summary>Run a small model in this page</summary>
      <form @submit=${this.#check}>
        <label
          >A GGUF file on Hugging Face
          <input
            name="url"
            inputmode="url"
            autocapitalize="off"
            value=${DEFAULT_URL}
            required
            @input=${() => this.#attempt("", async () => undefined)}
        /></label>
        <button>Check its size</button>
        <p role="status">${this.#found ? sizeOf(this.#found) : this.#status}</p>
        ${this.#problem ? html`<p role="alert">${this.#problem}</p>` : nothing}
        ${
          this.#found
            ? html`<button type="button" class="primary" @click=${this.#accept}>
                Use this model
              </button>`
            : nothing
        }
        <label
          >Or a GGUF file on this device <input type="file" accept=".gguf" @change=${this.#pick}
        /></label>
        <small>It needs no key and no server, and works offline once it has answered.</small>
        <button type="button" @click=${this.#delete}>Delete stored models</button>
      </form>
    </details>`;
  }

  readonly #check = (event: SubmitEvent): void => {
    event.preventDefault();
    const url = String(new FormData(event.target as HTMLFormElement).get("url")).trim();
    void this.#attempt("Checking…", () => ggufAt(url));
  };

  readonly #accept = (): void => {
    const model = this.#found;
    this.#found = undefined;
    if (model) this.run(model);
  };

  readonly #pick = async ({ target }: Event): Promise<void> => {
    const picker = target as HTMLInputElement;
    const file = picker.files?.[0];
    // Otherwise the same file could not be chosen again.
    picker.value = "";
    if (!file) return;
    await this.#attempt("Copying…", () => ggufFrom(file));
    this.#accept();
  };

  readonly #delete = (): void => {
    this.run(undefined);
    void this.#attempt("Deleting…", async () => void (await deleteGgufs()));
  };

  async #attempt(status: string, work: () => Promise<Gguf | undefined>): Promise<void> {
    const question = ++this.#asked;
    this.#found = undefined;
    this.#status = status;
    this.#problem = "";
    this.redraw();
    const outcome = await work().catch((error: Error) => error);
    if (question !== this.#asked) return;
    this.#status = "";
    if (outcome instanceof Error) this.#problem = outcome.message;
    else this.#found = outcome;
    this.redraw();
  }
}

function sizeOf({ name, bytes }: Gguf): string {
  if (bytes === 0) return `${name} is in this browser already.`;
  const size = `${Math.ceil(bytes / 1e6)} MB, and the engine ${ENGINE_MB} MB`;
  return `${name} is ${size}. The download starts with your first message, and Stop cancels it.`;
}
