import * as fs from "node:fs";
import { dirname, join } from "node:path";

/**
 * Makes a folder hold exactly these files. One that is already right is not touched, so a build
 * that changes nothing does not disturb a server or a test that is reading the last one.
 * @param {string} folder
 * @param {Map<string, string | Buffer>} files by full path
 * @param {string} kept a subfolder to leave as it is
 */
export function updateFolder(folder, files, kept) {
  for (const [path, contents] of files) {
    if (fs.existsSync(path) && fs.readFileSync(path).equals(Buffer.from(contents))) continue;
    fs.mkdirSync(dirname(path), { recursive: true });
    fs.writeFileSync(path, contents);
  }
  /** @param {string} parent */
  function prune(parent) {
    for (const entry of fs.readdirSync(parent, { withFileTypes: true })) {
      const path = join(parent, entry.name);
      if (path === kept || files.has(path)) continue;
      if (entry.isDirectory()) prune(path);
      else fs.rmSync(path);
    }
    if (fs.readdirSync(parent).length === 0) fs.rmdirSync(parent);
  }
  prune(folder);
}
