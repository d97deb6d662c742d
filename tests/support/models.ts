import { table } from "../../pkg/generated/models.js";

export const EFFORTS = [undefined, "none", "minimal", "low", "medium", "high", "xhigh", "max"];

const HOSTS = { Groq: "https://api.groq.com/openai/v1", Mistral: "https://api.mistral.ai/v1" };

function dialectsOf({ scope, takes }) {
  if (scope === "Bedrock" || scope === "Gemini") return [scope.toLowerCase()];
  const own = {
    OpenAi: ["openai-responses", "bedrock"],
    Anthropic: ["anthropic", "bedrock"],
    Google: ["gemini"],
  };
  // With no dialect, Claude goes to its own, and any other model to Chat or Responses.
  return [undefined, ...(own[takes.maker] ?? [])];
}

/** Model settings made up from each row of the table, in each dialect that serves it. */
export const TABLE_MODELS = table.flatMap((row) => {
  const [family, variant] = [row.family, row.variant].map((words) => words.split("|")[0]);
  const version = row.until < 1000 && `${Math.floor(row.until / 100)}.${(row.until % 100) % 20}`;
  const model = [family.replace("*", "") || "other", version, variant].filter(Boolean).join("-");
  return dialectsOf(row).map((dialect) => ({ model, dialect, baseURL: HOSTS[row.scope] ?? "/v1" }));
});
