import type { AgentOptions } from "../agent/options.js";
import type { FileType, FileVerdict } from "../files/options.js";
import type { Selection } from "../run/port.js";
import type { CoreInstance } from "./files.js";
import { loadFiles } from "./load-files.js";
import { modelFor } from "./model.js";

/** Tells before a file is sent whether the chosen model would go without it. */
export async function checkFile(
  agent: AgentOptions,
  type: FileType,
  selection: Selection,
  loadCore: () => Promise<CoreInstance>,
): Promise<FileVerdict> {
  const mode = agent.modes?.[selection.mode ?? Object.keys(agent.modes ?? {})[0] ?? ""];
  const chosen = modelFor(agent, selection.model ?? mode?.model);
  const { model, baseURL, object, compat = {} } = chosen;
  const dialect = chosen.dialect ?? (object && "ai-sdk");
  const sdk = dialect === "ai-sdk" ? { provider: object?.provider } : null;
  const [{ accessTo }, instance] = await Promise.all([loadFiles(), loadCore()]);
  // A hook may swap a link for its contents, so only the file's kind counts here.
  const file = { mediaType: type.mediaType, url: type.isLink ? "https://a" : "data:;base64,A" };
  const [access] = accessTo([file], { model, baseURL, dialect, compat, sdk }, instance);
  return access === "unsupported" ? access : undefined;
}
