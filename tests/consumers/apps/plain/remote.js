import { connect } from "millrace/remote";

const agent = connect({ protocol: "ai-sdk", url: "/chat" });

window.ask = () =>
  agent.send("Coat?").then(
    ({ text }) => text,
    ({ message }) => message,
  );
