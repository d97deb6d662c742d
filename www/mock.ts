import { mockModel, turn, type MockRequest, type Turn } from "millrace/testing";

interface WireMessage {
  role: string;
  content: string;
}

/** Model settings for a scripted stand-in that knows about the weather and little else. */
export function mockServer() {
  return { model: "mock", baseURL: "/mock", fetch: mockModel(respond, { delayMs: 25 }) };
}

function respond({ body }: MockRequest): Turn {
  const messages: WireMessage[] = body.messages;
  const asked = messages.findLastIndex(({ role }) => role === "user");
  const results = messages.slice(asked).filter(({ role }) => role === "tool");
  if (results.length > 0) return turn.text(results.map(describeWeather).join(" "));

  const question = messages[asked]?.content ?? "";
  if (/\berror\b/i.test(question)) {
    return turn.error(403, { message: "The mock refused this request, as you asked." });
  }
  const cities = /\bin ([^?.!]+)/i.exec(question)?.[1]?.split(/,? and |, /);
  if (!cities) {
    return turn.text(
      "I am only a script. Ask me about the weather in a city, or connect a real model with the form.",
    );
  }
  return turn.toolCalls(
    cities.map((city) => ({ name: "weather", input: { city: city.trim() } })),
    { reasoning: "That needs the weather tool, once for each city." },
  );
}

function describeWeather({ content }: WireMessage): string {
  const { city, sky, celsius } = JSON.parse(content);
  return `${city} is ${sky} at ${celsius} °C.`;
}
