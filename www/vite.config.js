import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { svelte } from "@sveltejs/vite-plugin-svelte";
import vue from "@vitejs/plugin-vue";
import { defineConfig } from "vite";

/** Writes the service worker, with the list of files that it must keep. */
const offline = {
  name: "offline",
  enforce: "post",
  generateBundle(_, bundle) {
    // The page keeps wllama's 10 MB itself, for those who run a model.
    const kept = Object.keys(bundle).filter((name) => !/wllama.*\.wasm$/.test(name));
    const files = JSON.stringify(["./", ...kept]);
    const version = createHash("sha256")
      .update(files)
      .update(bundle["index.html"].source)
      .digest("hex");
    const worker = readFileSync(new URL("offline.js", import.meta.url), "utf8");
    const source = `const FILES = ${files};\nconst VERSION = "${version}";\n${worker}`;
    this.emitFile({ type: "asset", fileName: "offline.js", source });
  },
};

export default defineConfig({
  base: "./",
  plugins: [vue(), svelte({ configFile: false }), offline],
});
