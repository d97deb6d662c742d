import { importLazily } from "../../shim/wasm/lazy.js";

export const loadChat: () => Promise<typeof import("./embed.js")> = importLazily(
  () => import("./embed.js"),
  "embedChat",
);
