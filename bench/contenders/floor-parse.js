// Floor: split events, JSON.parse each, append to a string. No snapshots; tool input is parsed once, at the end.
import { createParser } from "eventsource-parser";

export function create({ provider, model, fetch, baseURL, history, show }) {
  let text = "";
  let json = "";
  let input;
  const parser = createParser({
    onEvent({ data }) {
      if (data === "[DONE]") return;
      const event = JSON.parse(data);
      if (provider === "openai") {
        const delta = event.choices[0]?.delta;
        text += delta?.content ?? "";
        json += delta?.tool_calls?.[0].function.arguments ?? "";
      } else {
        text += event.delta?.text ?? "";
        json += event.delta?.partial_json ?? "";
      }
      show(text);
    },
  });
  return {
    async send(prompt) {
      const messages = [
        ...history.map((m) => ({ role: m.role, content: m.text })),
        { role: "user", content: prompt },
      ];
      const response = await fetch(baseURL, {
        method: "POST",
        body: JSON.stringify({ model, messages, stream: true }),
      });
      const reader = response.body.getReader();
      const decoder = new TextDecoder();
      for (let chunk; !(chunk = await reader.read()).done;)
        parser.feed(decoder.decode(chunk.value, { stream: true }));
      if (json) show(text, (input = JSON.parse(json)));
    },
    result: () => ({ text, input }),
  };
}
