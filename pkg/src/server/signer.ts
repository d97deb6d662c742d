import { check } from "../error.js";

const ALGORITHM = { name: "HMAC", hash: "SHA-256" };
const SIGNATURE = /^(\d{1,16})\.([0-9a-f]{64})$/;
const LONE_SURROGATE = /\p{Surrogate}/gu;

/** Signs and verifies on behalf of one user, so that nothing signed for another will pass. */
export interface Signer {
  /** Gives `<expiry>.<mac>`. Without `lifetimeMs` the expiry is 0, which never comes. */
  sign(claim: unknown, lifetimeMs?: number): Promise<string>;
  verify(claim: unknown, signature: unknown): Promise<"valid" | "expired" | "invalid">;
}

export function signerFactory(
  secret: string | readonly string[],
): (userId: string) => Promise<Signer> {
  const secrets = [secret].flat();
  const isValid = secrets.length > 0 && secrets.every((one) => one && typeof one === "string");
  check(isValid, "secret", "a long random string, or a list of them");
  const encoder = new TextEncoder();
  const importKey = (one: string): Promise<CryptoKey> =>
    crypto.subtle.importKey("raw", encoder.encode(one), ALGORITHM, false, ["sign", "verify"]);
  let importing: Promise<CryptoKey[]> | undefined;

  return async (userId) => {
    const keys = await (importing ??= Promise.all(secrets.map(importKey)));
    const bytesOf = (claim: unknown, expiry: number): Uint8Array<ArrayBuffer> =>
      encoder.encode(JSON.stringify(["millrace 1", userId, expiry, claim], canonical));
    return {
      async sign(claim, lifetimeMs) {
        const expiry = lifetimeMs ? Date.now() + lifetimeMs : 0;
        const mac = await crypto.subtle.sign(
          ALGORITHM,
          keys[0] as CryptoKey,
          bytesOf(claim, expiry),
        );
        const digits = Array.from(new Uint8Array(mac), (byte) =>
          byte.toString(16).padStart(2, "0"),
        );
        return `${expiry}.${digits.join("")}`;
      },
      async verify(claim, signature) {
        const [, stamp, hex] = (typeof signature === "string" && SIGNATURE.exec(signature)) || [];
        if (!hex) return "invalid";
        const mac = Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16));
        const expiry = Number(stamp);
        const bytes = bytesOf(claim, expiry);
        for (const key of keys) {
          if (!(await crypto.subtle.verify(ALGORITHM, key, mac, bytes))) continue;
          return expiry > 0 && expiry < Date.now() ? "expired" : "valid";
        }
        return "invalid";
      },
    };
  };
}

/** Evens out what a database or the core may change: the order of keys, and half an emoji. */
function canonical(_: string, value: unknown): unknown {
  if (typeof value === "string") return value.replace(LONE_SURROGATE, "\uFFFD");
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}
