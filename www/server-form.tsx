import type { Dialect } from "millrace";

export interface Server {
  baseURL: string;
  model: string;
  dialect?: Dialect;
  token?: string;
}

interface Props {
  isConnected: boolean;
  /** Called without a server to go back to the mock. */
  onChange(server?: Server): void;
}

const dialects: Dialect[] = ["openai-chat", "openai-responses", "anthropic", "gemini", "bedrock"];

export function ServerForm({ isConnected, onChange }: Props) {
  function connect(form: HTMLFormElement): void {
    const field = (name: keyof Server): string => String(new FormData(form).get(name)).trim();
    onChange({
      baseURL: field("baseURL"),
      model: field("model"),
      dialect: dialects.find((dialect) => dialect === field("dialect")),
      token: field("token") || undefined,
    });
  }

  return (
    <form
      className="server"
      onSubmit={(event) => {
        event.preventDefault();
        connect(event.currentTarget);
      }}
    >
      <h2>Use your own server</h2>
      <label>
        Base URL
        <input name="baseURL" type="url" placeholder="http://localhost:11434/v1" required />
      </label>
      <label>
        Model
        <input name="model" placeholder="qwen3" pattern=".*\S.*" required />
      </label>
      <label>
        Dialect
        <select name="dialect">
          <option value="">From the model id</option>
          {dialects.map((dialect) => (
            <option key={dialect}>{dialect}</option>
          ))}
        </select>
      </label>
      <label>
        Bearer token
        <input name="token" type="password" placeholder="Optional" autoComplete="off" />
      </label>
      <small>The token is not stored. The server must allow this page's origin.</small>
      <button>Connect</button>
      {isConnected && (
        <button type="button" className="quiet" onClick={() => onChange()}>
          Back to the mock
        </button>
      )}
    </form>
  );
}
