// Sends heavy attachments from the element, and then goes on talking.
import { createAgent, createChat } from "millrace";
import "millrace/element";
import { connect } from "millrace/remote";
import { indexedDBStorage } from "millrace/storage";

const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
const local = (options) => createAgent({ model: "gpt-4o", baseURL: "/v1", ...options });
const remote = (options) => connect({ protocol: "millrace", url: "/chat", ...options });

const setups = {
  "local loop": () => ({ agent: local() }),
  IndexedDB: () => ({ agent: local(), storage: indexedDBStorage() }),
  compaction: () => ({ agent: local({ compaction: { contextWindow: 200_000 } }) }),
  handler: () => ({ agent: remote() }),
  "handler with a store": () => ({ agent: remote({ threads: "server" }) }),
};

const makers = {
  "a CSV of 5 MB": () => [new File(['1,"Tromsø",東京,12.50\n'.repeat(209_000)], "sales.csv")],
  "six photos": () => Promise.all([1, 2, 3, 4, 5, 6].map(photo)),
};

/** As from a phone: 12 megapixels, with enough grain to take about 3 MB. */
async function photo(number) {
  const grain = new ImageData(504, 378);
  grain.data.forEach((_, at) => (grain.data[at] = at % 4 === 3 ? 255 : Math.random() * 256));
  const canvas = new OffscreenCanvas(4032, 3024);
  canvas.getContext("2d").drawImage(await createImageBitmap(grain), 0, 0, 4032, 3024);
  const blob = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.75 });
  return new File([blob], `${number}.jpg`, { type: blob.type });
}

let files;
const element = document.body.appendChild(document.createElement("millrace-chat"));

async function open(setup) {
  element.chat?.dispose();
  element.chat = createChat(setups[setup]());
  await element.chat.settled();
  await frame();
}

async function say(message) {
  await element.chat.sendMessage(message);
  await element.chat.settled();
  await frame();
  const { error, storageError, notices } = element.chat.getState();
  const problem = error?.message ?? storageError?.message ?? notices[0]?.text;
  if (problem) throw new Error(problem);
}

export async function prepare(kind, setup) {
  files = await makers[kind]();
  await open(setup);
}

/** Three more turns make the files old enough to be compacted. A stored chat is opened anew. */
export async function talk(setup) {
  await say({ text: "Look at this.", files });
  for (const text of ["And then?", "Why?", "Go on."]) await say({ text });
  if (/IndexedDB|store/.test(setup)) await open(setup).then(() => say({ text: "Once more." }));
  const shown = element.chat.getState().messages[0].parts.filter(({ type }) => type === "file");
  if (shown.length !== files.length) throw new Error("The files are not in the history.");
}
