import { createAgent } from "millrace";
import { connect } from "millrace/remote";
import { anonymous, createHandler } from "millrace/server";

const options = {
  secret: "the secret of the workerd test app",
  authorize: anonymous(),
  onError: String,
};

export default {
  async fetch(request, env) {
    const { origin, pathname } = new URL(request.url);
    if (pathname === "/chat") {
      const agent = createAgent({ model: "test", baseURL: env.GATEWAY_URL });
      return createHandler(agent, options)(request);
    }
    if (pathname === "/relay") {
      const { text } = await connect({ protocol: "millrace", url: `${origin}/chat` }).send("Coat?");
      return new Response(text);
    }
    return new Response("Up");
  },
};
