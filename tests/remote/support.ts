/* eslint-disable @typescript-eslint/no-explicit-any -- wire JSON has no types */
import { createChat, type AgentEvent, type Chat, type ChatOptions } from "millrace";
import { connect, type ConnectOptions } from "millrace/remote";
import { onTestFinished } from "vitest";

const encoder = new TextEncoder();

/** Each record as one SSE event. A string goes out as it is. */
export function sse(...records: unknown[]): string {
  const data = records.map((record) =>
    typeof record === "string" ? record : JSON.stringify(record),
  );
  return data.map((line) => `data: ${line}\n\n`).join("");
}

/** A response body that the test writes to as it goes. */
export class Feed {
  isCancelled = false;
  #controller!: ReadableStreamDefaultController<Uint8Array>;
  readonly response = new Response(
    new ReadableStream({
      start: (controller) => void (this.#controller = controller),
      cancel: () => void (this.isCancelled = true),
    }),
  );

  write(bytes: string | Uint8Array): this {
    if (!this.isCancelled) {
      this.#controller.enqueue(typeof bytes === "string" ? encoder.encode(bytes) : bytes);
    }
    return this;
  }

  send(...records: unknown[]): this {
    return this.write(sse(...records));
  }

  end(): this {
    if (!this.isCancelled) this.#controller.close();
    return this;
  }

  break(): void {
    this.#controller.error(new Error("reset"));
  }
}

export type Sent = { method: string; url: string; headers: Record<string, string>; body: any };
type Answer = string | Feed | Response;

/** A `fetch` that gives these answers in turn, or asks a function, and lists what it was sent. */
export function backend(answers: Answer[] | ((request: Sent) => Answer | Promise<Answer>)) {
  const requests: Sent[] = [];
  async function fetch(url: string, { method, headers, body }: RequestInit): Promise<Response> {
    const request = { method, url, headers, body: body && JSON.parse(body as string) } as Sent;
    requests.push(request);
    const answer = Array.isArray(answers) ? answers[requests.length - 1] : await answers(request);
    if (answer === undefined) throw new Error(`No answer is left for ${url}`);
    if (typeof answer === "string") return new Response(answer);
    return answer instanceof Feed ? answer.response : answer;
  }
  return { fetch, requests };
}

/** A chat on a backend, with the events that it has emitted. */
export function chatOn(
  options: Omit<ConnectOptions, "url"> & { url?: string },
  chatOptions: Partial<ChatOptions> = {},
): Chat & { events: AgentEvent[] } {
  const agent = connect({ url: "http://backend.test/api", ...options });
  const events: AgentEvent[] = [];
  const chat = createChat({ agent, onEvent: (event) => events.push(event), ...chatOptions });
  onTestFinished(() => (chat.dispose(), agent.dispose()));
  return Object.assign(chat, { events });
}

export function partsOf(chat: Chat, index = -1): any[] {
  const parts = chat.getState().messages.at(index)?.parts ?? [];
  return parts.filter((part) => part.type !== "step-start");
}

/** One line for each message: its role, and its texts and calls. */
export function transcriptOf(chat: Chat): string[] {
  return chat.getState().messages.map(({ role }, index) => {
    const parts = partsOf(chat, index).map((part) => {
      if (part.type === "text") return part.text;
      return `[${[part.type, part.toolCallId ? part.state : part.text].filter(Boolean).join(" ")}]`;
    });
    return `${role}: ${parts.join(" | ")}`;
  });
}
