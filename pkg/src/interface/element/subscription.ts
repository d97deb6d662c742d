import type { ReactiveController, ReactiveControllerHost } from "lit";
import type { Chat } from "../../conversation/chat/types.js";

/** Attaches to the host's current chat for as long as the host is in the page. */
export class Subscription implements ReactiveController {
  #chat: Chat | undefined;
  #detach: (() => void)[] = [];

  constructor(
    private readonly host: ReactiveControllerHost & Element,
    private readonly current: () => Chat | undefined,
    private readonly attach: (chat: Chat) => (() => void)[],
  ) {
    host.addController(this);
  }

  hostConnected(): void {
    this.hostUpdate();
    this.host.requestUpdate();
  }

  hostDisconnected(): void {
    this.hostUpdate();
  }

  hostUpdate(): void {
    const chat = this.host.isConnected ? this.current() : undefined;
    if (chat === this.#chat) return;
    for (const detach of this.#detach) detach();
    this.#chat = chat;
    this.#detach = chat ? this.attach(chat) : [];
  }
}
