import { createAgent, createChat, tool, type Chat } from "millrace";
import { z } from "zod";
import { mockServer } from "./mock.js";
import type { Server } from "./server-form.js";

const skies = ["sunny", "overcast", "drizzly", "windy", "foggy"];

const weather = tool({
  description: "The weather in a city now",
  inputSchema: z.object({ city: z.string() }),
  execute({ city }) {
    // Made up from the name, so that the demo needs no weather service.
    const seed = [...city].reduce((sum, letter) => sum + letter.charCodeAt(0), 0);
    return { city, sky: skies[seed % skies.length], celsius: 4 + (seed % 23) };
  },
});

/** A new chat with a server or, without one, with the mock. */
export function chatWith(server?: Server): Chat {
  const agent = createAgent({
    ...(server ?? mockServer()),
    system: "Be brief.",
    tools: { weather },
  });
  return createChat({ agent });
}
