// The life of one view: loading, the handshake, its call's input and result, and teardown.

import type { ToolSet } from "../../shim/agent/tool.js";
import type { Chat } from "../../conversation/chat/types.js";
import { defaultLabels } from "../element/labels.js";
import { LONGEST_TIMER_MS } from "../../shim/http/deadline.js";
import { type Message, toolNameOf, type ToolPart } from "../../shim/message.js";
import { callStateOf, isOpen } from "../../shim/run/call-state.js";
import { closeReasonOf } from "../../shim/run/stored-calls.js";
import { grantsIn } from "../../shim/run/grants.js";
import { isObject } from "../../shim/run/input.js";
import type { Origin } from "../../tools/mcp/origin.js";
import { viewNotesOf } from "../../tools/mcp/views.js";
import { Channel, type Handlers, type Params } from "./channel.js";
import { SandboxFrame } from "./frame.js";
import { MAX_NOTE_BYTES, NoteWriter } from "./notes.js";
import { requestHandlers } from "./requests.js";
import { readView, type Resource } from "./resource.js";
import type { MountOptions } from "./types.js";

const PROTOCOL_VERSION = "2026-01-26";
const TEARDOWN_MS = 3000;

/** A call, its message, and that message's place among the visible ones. */
export interface ViewedCall {
  index: number;
  message: Message;
  part: ToolPart;
}

export interface Setting extends MountOptions {
  container: Element;
  origin: Origin;
  proxy: URL;
  timeoutMs: number;
  listTools(): Promise<ToolSet>;
  fail(error: Error): void;
}

export class McpView {
  readonly #controller = new AbortController();
  readonly #frame: SandboxFrame;
  readonly #channel: Channel;
  readonly #timer: ReturnType<typeof setTimeout>;
  #phase: "loading" | "starting" | "greeted" | "shown" | "closing" = "loading";
  #resource: Resource | undefined;
  #call: ViewedCall;
  /** The input is kept from the view, which could pass it on, until the person has let the call run. */
  #mayNeedApproval = true;
  #modes = ["inline", "fullscreen"];
  /** What the view has been told. */
  readonly #sent: { context: Params; partial?: unknown; hasInput?: boolean; end?: string } = {
    context: {},
  };

  constructor(
    private readonly setting: Setting,
    call: ViewedCall,
  ) {
    const { container, origin, proxy, timeoutMs, toolCallId, listTools } = setting;
    const { signal } = this.#controller;
    const chat = setting.chat as Chat;
    const labels = { ...defaultLabels, ...setting.labels };
    const title = origin.info.title ?? origin.info.name;
    this.#call = call;
    const frame = (this.#frame = new SandboxFrame(container, title, labels, signal));
    frame.onChange = () => this.#tellContext();

    const writer = new NoteWriter(chat, call.message.id, toolCallId);
    const requests = requestHandlers({
      ...{ chat, origin, frame, title, labels, signal, listTools },
      notes: () => viewNotesOf(this.#call.message, toolCallId),
      save: (change) => writer.save(change),
    });
    const handlers = { ...this.#afterHandshake(requests), ...this.#lifecycleHandlers() };
    const onFlood = (): void => this.#fail(new Error("The view sent too many messages."));
    this.#channel = new Channel(frame.iframe, proxy.origin, handlers, onFlood, signal);

    const late = (): void => {
      const who =
        this.#phase !== "loading" ? "view" : this.#resource ? `proxy at ${proxy}` : "server";
      this.#fail(new Error(`The ${who} did not answer within ${timeoutMs} ms.`));
    };
    this.#timer = setTimeout(late, Math.min(timeoutMs, LONGEST_TIMER_MS));
    this.#load().catch((error: Error) => this.#fail(error));
  }

  update(call: ViewedCall): void {
    const isSame = call.part === this.#call.part;
    this.#call = call;
    if (!isSame) this.#tellCall();
  }

  /** The view goes out of sight at once, and is given a moment to finish. */
  async close(): Promise<void> {
    if (this.#phase === "closing") return;
    const wasShown = this.#phase === "shown";
    this.#phase = "closing";
    if (wasShown) {
      this.#frame.setAside();
      const patience = new Promise((done) => setTimeout(done, TEARDOWN_MS));
      await Promise.race([this.#channel.request("ui/resource-teardown", {}), patience]);
    }
    this.#destroy();
  }

  async #load(): Promise<void> {
    const { origin, proxy, listTools, chat } = this.setting;
    const name = toolNameOf(this.#call.part);
    const [resource, tools] = await Promise.all([readView(origin), listTools()]);
    const isGranted = grantsIn(chat.getState().messages).includes(name);
    this.#mayNeedApproval = !!tools[name]?.needsApproval && !isGranted;
    this.#resource = resource;
    this.#frame.iframe.src = proxy.href;
  }

  /** A view may still save its state while it is taken down, but nothing else. */
  #afterHandshake(handlers: Handlers): Handlers {
    const entries = Object.entries(handlers).map(([method, handler]) => {
      const isSave = method === "ui/set-view-state" || method === "ui/update-model-context";
      const guarded = (params: Params): unknown => {
        const isAllowed = this.#phase === "shown" || (this.#phase === "closing" && isSave);
        if (!isAllowed) throw new Error("The view is not initialized.");
        return handler(params);
      };
      return [method, guarded];
    });
    return Object.fromEntries(entries);
  }

  #lifecycleHandlers(): Handlers {
    const frame = this.#frame;
    return {
      "ui/notifications/sandbox-proxy-ready": () => {
        if (this.#phase === "closing" || !this.#resource) return;
        // A frame that is moved in the page loads again.
        this.#phase = "starting";
        const { html, csp } = this.#resource;
        this.#channel.notify("ui/notifications/sandbox-resource-ready", { html, csp });
      },
      "ui/notifications/sandbox-view-left": () => this.#fail(new Error("The view left its page.")),
      "ui/initialize": (params) => this.#greet(params),
      "ui/notifications/initialized": () => {
        if (this.#phase !== "greeted") return;
        this.#phase = "shown";
        clearTimeout(this.#timer);
        frame.show(!!this.#resource?.hasBorder);
        this.#tellCall();
        this.#tellContext();
      },
      "ui/notifications/size-changed": ({ height }) => {
        if (typeof height === "number" && !frame.isFullScreen) frame.resize(height);
      },
      "ui/notifications/request-teardown": () => void this.close(),
      "ui/request-display-mode": ({ mode }) => {
        // A view that could take the screen at will could keep the person from the page.
        const isAllowed = mode === "inline" || (frame.isInUse && this.#modes.includes(`${mode}`));
        if (isAllowed && this.#phase === "shown") frame.setFullScreen(mode === "fullscreen");
        return { mode: frame.context.displayMode };
      },
    };
  }

  #greet({ appCapabilities }: Params): object {
    if (this.#phase === "loading" || this.#phase === "closing")
      throw new Error("The view is closed.");
    const { origin, toolCallId } = this.setting;
    // The resource's list comes before the view's own, which the specification has deprecated.
    const declared = [
      this.#resource?.modes,
      (Object(appCapabilities) as Params).availableDisplayModes,
    ].find(Array.isArray);
    const hasFullScreen = !declared || declared.includes("fullscreen");
    this.#modes = hasFullScreen ? ["inline", "fullscreen"] : ["inline"];
    this.#phase = "greeted";
    const { context } = this.#frame;
    Object.assign(this.#sent, { context, partial: undefined, hasInput: false, end: undefined });
    return {
      protocolVersion: PROTOCOL_VERSION,
      hostInfo: { name: "millrace", version: "1" },
      hostCapabilities: {
        openLinks: {},
        serverTools: {},
        serverResources: {},
        message: { text: {} },
        updateModelContext: { text: {}, structuredContent: {} },
        viewState: { maxBytes: MAX_NOTE_BYTES },
        sandbox: { csp: this.#resource?.csp, permissions: {} },
      },
      hostContext: {
        ...context,
        toolInfo: { id: toolCallId, tool: origin.info },
        availableDisplayModes: this.#modes,
        platform: "web",
        locale: navigator.language,
        timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
        viewState: viewNotesOf(this.#call.message, toolCallId).state ?? null,
      },
    };
  }

  #tellContext(): void {
    if (this.#phase !== "shown") return;
    const before = this.#sent.context;
    const now = this.#frame.context;
    const changed = Object.entries(now).filter(
      ([name, value]) => JSON.stringify(value) !== JSON.stringify(before[name]),
    );
    this.#sent.context = now;
    if (changed.length > 0) this.#notify("host-context-changed", Object.fromEntries(changed));
  }

  #tellCall(): void {
    if (this.#phase !== "shown") return;
    const { part, message } = this.#call;
    const sent = this.#sent;
    const state = callStateOf(part, message);
    const mayRead =
      !this.#mayNeedApproval || part.approval?.approved || /^(running|succeeded)$/.test(state);
    if (mayRead && !sent.hasInput && isObject(part.input)) {
      if (state === "streaming") {
        if (part.input !== sent.partial)
          this.#notify("tool-input-partial", { arguments: part.input });
        sent.partial = part.input;
      } else {
        sent.hasInput = true;
        this.#notify("tool-input", { arguments: part.input });
      }
    }

    if (isOpen(part) || sent.end === state) return;
    sent.end = state;
    if (part.state === "output-available") return this.#notify("tool-result", part.output);
    if (part.state === "output-error" && !closeReasonOf(part)) {
      const content = [{ type: "text", text: part.errorText }];
      return this.#notify("tool-result", { content, isError: true });
    }
    this.#notify("tool-cancelled", { reason: part.errorText ?? "The call was denied." });
  }

  #notify(name: string, params: unknown): void {
    this.#channel.notify(`ui/notifications/${name}`, params);
  }

  #fail(error: Error): void {
    if (this.#phase !== "closing") this.setting.fail(error);
    this.#phase = "closing";
    this.#destroy();
  }

  #destroy(): void {
    clearTimeout(this.#timer);
    this.#controller.abort();
    this.#frame.remove();
  }
}
