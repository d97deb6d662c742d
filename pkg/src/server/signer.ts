import { fromBase64, toBase64 } from "@exodus/bytes/base64.js";
import { fromHex, toHex } from "@exodus/bytes/hex.js";
import { check } from "../shim/error.js";
import { pacer } from "../shim/run/pace.js";
import { jsonPieces } from "../shim/run/paced-json.js";
import { snapshotOf } from "../shim/snapshot.js";
import { VerifiedClaims } from "./verified.js";

const ALGORITHM = { name: "HMAC", hash: "SHA-256" };
const SIGNATURE = /^(\d{1,16})\.([0-9a-f]{64})(?:\.|$)/;
/** Every page holds signatures, against which a short secret can be guessed offline. */
const MIN_SECRET = 32;
const IV_BYTES = 12;
const LONE_SURROGATE = /\p{Surrogate}/gu;

/** Signs and verifies on behalf of one user, so that nothing signed for another will pass. */
export interface Signer {
  /**
   * Gives `<expiry>.<mac>`. Without `lifetimeMs` the expiry is 0, which never comes.
   * A `hidden` value is encrypted, and follows after another dot.
   */
  sign(claim: unknown, lifetimeMs?: number, hidden?: object): Promise<string>;
  /** The `hidden` value of a signature that has been verified, if it has one that is intact. */
  reveal(signature: string): Promise<object | undefined>;
  verify(claim: unknown, signature: unknown): Promise<"valid" | "expired" | "invalid">;
}

export function signerFactory(
  secret: string | readonly string[],
): (userId: string) => Promise<Signer> {
  const secrets = [secret].flat();
  const isLong = (one: unknown): boolean => typeof one === "string" && one.length >= MIN_SECRET;
  check(
    secrets.length > 0 && secrets.every(isLong),
    "secret",
    `a random string of at least ${MIN_SECRET} characters, or a list of them. \`openssl rand -hex 32\` makes one`,
  );
  const encoder = new TextEncoder();
  const importKey = (one: string): Promise<CryptoKey> =>
    crypto.subtle.importKey("raw", encoder.encode(one), ALGORITHM, false, ["sign", "verify"]);
  const verified = new VerifiedClaims();
  let importing: Promise<CryptoKey[]> | undefined;
  let deriving: Promise<CryptoKey[]> | undefined;
  const cipherKeys = (): Promise<CryptoKey[]> =>
    (deriving ??= Promise.all(secrets.map((one) => deriveCipherKey(encoder.encode(one)))));

  return async (userId) => {
    const keys = await (importing ??= Promise.all(secrets.map(importKey)));
    const pace = pacer();
    async function bytesOf(claim: unknown, expiry: number): Promise<Uint8Array<ArrayBuffer>> {
      const pieces = await jsonPieces(["millrace 1", userId, expiry, claim], pace, canonical);
      return encoder.encode(pieces.join(""));
    }
    async function isSigned(claim: unknown, expiry: number, hex: string): Promise<boolean> {
      // Joined, so that it holds on to no signature, whose hidden value may be long.
      const name = [expiry, hex, userId].join(" ");
      if (verified.has(name, claim)) return true;
      const snapshot = verified.hasSeen(name) ? snapshotOf(claim) : undefined;
      const bytes = await bytesOf(claim, expiry);
      for (const key of keys) {
        if (!(await crypto.subtle.verify(ALGORITHM, key, fromHex(hex), bytes))) continue;
        verified.add(name, snapshot, bytes.length);
        return true;
      }
      return false;
    }
    return {
      async sign(claim, lifetimeMs, hidden) {
        const expiry = lifetimeMs ? Date.now() + lifetimeMs : 0;
        const mac = await crypto.subtle.sign(
          ALGORITHM,
          keys[0] as CryptoKey,
          await bytesOf(claim, expiry),
        );
        const signature = `${expiry}.${toHex(new Uint8Array(mac))}`;
        if (!hidden) return signature;
        const iv = crypto.getRandomValues(new Uint8Array(IV_BYTES));
        const encrypted = await crypto.subtle.encrypt(
          { name: "AES-GCM", iv, additionalData: encoder.encode(signature) },
          (await cipherKeys())[0] as CryptoKey,
          encoder.encode(JSON.stringify(hidden)),
        );
        return `${signature}.${toBase64(iv)}${toBase64(new Uint8Array(encrypted))}`;
      },
      async reveal(signature) {
        const [expiry, mac, sealed] = signature.split(".", 3);
        if (!sealed) return undefined;
        const additionalData = encoder.encode(`${expiry}.${mac}`);
        for (const key of await cipherKeys()) {
          try {
            const bytes = fromBase64(sealed);
            const cipher = { name: "AES-GCM", iv: bytes.subarray(0, IV_BYTES), additionalData };
            const plain = await crypto.subtle.decrypt(cipher, key, bytes.subarray(IV_BYTES));
            return JSON.parse(new TextDecoder().decode(plain)) as object;
          } catch {
            // It was altered, or another of the secrets encrypted it.
          }
        }
        return undefined;
      },
      async verify(claim, signature) {
        const [, stamp, hex] = (typeof signature === "string" && SIGNATURE.exec(signature)) || [];
        if (!hex) return "invalid";
        const expiry = Number(stamp);
        if (!(await isSigned(claim, expiry, hex))) return "invalid";
        return expiry > 0 && expiry < Date.now() ? "expired" : "valid";
      },
    };
  };
}

async function deriveCipherKey(secret: Uint8Array<ArrayBuffer>): Promise<CryptoKey> {
  const info = new TextEncoder().encode("millrace 1 errors");
  return crypto.subtle.deriveKey(
    { name: "HKDF", hash: "SHA-256", salt: new Uint8Array(), info },
    await crypto.subtle.importKey("raw", secret, "HKDF", false, ["deriveKey"]),
    { name: "AES-GCM", length: 256 },
    false,
    ["encrypt", "decrypt"],
  );
}

/** Evens out what a database or the core may change: the order of keys, and half an emoji. */
export function canonical(_: string, value: unknown): unknown {
  if (typeof value === "string") return value.replace(LONE_SURROGATE, "\uFFFD");
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}
