import { useState } from "react";
import { create } from "../contenders/floor-parse.js";
import { paced } from "../lib/list.jsx";

const variant = (schedule) => (options) => () => {
  const [messages, setMessages] = useState(options.history);
  function send(prompt) {
    const before = [...options.history, { id: "prompt", text: prompt }];
    let latest;
    let pending = false;
    const flush = () => {
      pending = false;
      setMessages([...before, { id: "reply", text: latest }]);
    };
    const show = (text) => {
      latest = text;
      if (pending) return;
      pending = true;
      schedule(flush);
    };
    return create({ ...options, show }).send(prompt);
  }
  return { messages, send };
};

export default paced(
  {
    "every delta": variant((flush) => flush()),
    "every frame": variant((flush) => requestAnimationFrame(flush)),
    "every 50 ms": variant((flush) => setTimeout(flush, 50)),
  },
  (message) => message.text,
);
