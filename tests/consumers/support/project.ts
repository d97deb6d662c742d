import { execFile } from "node:child_process";
import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify, stripVTControlCharacters } from "node:util";
import { afterAll, beforeAll } from "vitest";
import { capture } from "../../../scripts/lib/commands.mjs";
import { root } from "../../../scripts/lib/paths.mjs";

/** Packs the built package into `folder`, and returns the tarball's path. */
export function pack(folder: string): string {
  const command = ["npm", "pack", "--ignore-scripts", "--loglevel=warn"];
  const printed = capture([...command, "--pack-destination", folder]);
  return join(folder, printed.trim().split("\n").at(-1));
}

/** One of this repository's own development tools. */
export const tool = (name: string) => join(root, "node_modules/.bin", name);

/**
 * Gives the calling suite a project outside the repository: a copy of `app` (a folder of
 * tests/consumers/apps), with the packed tarball and `packages` installed.
 */
export function useProject(app: string, packages: string[] = []) {
  const project = {
    folder: "",
    tarball: "",
    path: (name: string) => join(project.folder, name),
    write: (name: string, text: string) => writeFileSync(project.path(name), text),

    /** Gives all that a command printed. Unlike `run`, it lets this process's servers answer. */
    async run([program, ...args]: string[], env = {}) {
      const options = { cwd: project.folder, env: { ...process.env, NODE_ENV: undefined, ...env } };
      const { stdout, stderr } = await promisify(execFile)(program, args, options).catch(
        ({ message, stdout }) => Promise.reject(new Error(`${message}\n${stdout}`)),
      );
      return stripVTControlCharacters(stdout + stderr);
    },
  };

  beforeAll(async () => {
    project.folder = mkdtempSync(join(tmpdir(), "millrace-consumer-"));
    project.write("package.json", '{ "private": true, "type": "module" }');
    cpSync(join(root, "tests/consumers/apps", app), project.folder, { recursive: true });
    project.tarball = pack(project.folder);
    const quick = ["--prefer-offline", "--no-audit", "--no-fund", "--ignore-scripts"];
    await project.run(["npm", "install", ...quick, project.tarball, ...packages]);
  });
  afterAll(() => rmSync(project.folder, { recursive: true, force: true }));
  return project;
}
