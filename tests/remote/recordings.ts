import { readdirSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const folder = fileURLToPath(new URL("../corpus/remote/", import.meta.url));

export function namesIn(server: string): string[] {
  return readdirSync(folder + server).flatMap((file) => /(.+)\.sse$/.exec(file)?.[1] ?? []);
}

export function read(server: string, name: string): string {
  return readFileSync(`${folder}${server}/${name}.sse`, "utf8");
}
