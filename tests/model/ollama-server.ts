import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { capture, which } from "../../scripts/lib/commands.mjs";
import { ensureTool, fromCondaForge } from "../../scripts/lib/install.mjs";
import { type Server, startProgram } from "../support/server.js";
import { ensureModel } from "./llama-server.js";

/** Starts an Ollama of its own, which has SmolLM2 under each name with that name's template. */
export async function startOllama(templates: Record<string, string>): Promise<Server> {
  ensureTool({
    name: "ollama-0.24.0",
    isUsable: () => Boolean(which("ollama")),
    installers: (prefix) => [
      fromCondaForge(prefix, "ollama=0.24.0=cpu*"),
      { command: ["brew", "install", "ollama"] },
    ],
  });
  const home = mkdtempSync(join(tmpdir(), "millrace-ollama-"));
  const ollamaAt = (port: string): string[] => [
    "env",
    `HOME=${home}`,
    `OLLAMA_MODELS=${join(home, "models")}`,
    `OLLAMA_HOST=127.0.0.1:${port}`,
    "OLLAMA_NO_CLOUD=1",
    "ollama",
  ];
  const server = await startProgram((port) => [...ollamaAt(port), "serve"], { healthPath: "/" });
  for (const [name, template] of Object.entries(templates)) {
    const file = join(home, name);
    const small = "PARAMETER num_thread 1\nPARAMETER num_ctx 1024";
    writeFileSync(file, `FROM ${ensureModel()}\n${small}\nTEMPLATE """${template}"""\n`);
    capture([...ollamaAt(new URL(server.url).port), "create", name, "--file", file]);
  }
  const close = (): Promise<void> => server.close().then(() => rmSync(home, { recursive: true }));
  return { url: server.url, close };
}
