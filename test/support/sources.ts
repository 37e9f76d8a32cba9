import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const PROJECT = resolve(fileURLToPath(new URL("../..", import.meta.url)));

/** The TypeScript files under a folder of the project, with paths from its root. */
export const sourcesIn = (folder: string) =>
  readdirSync(join(PROJECT, folder), { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".ts"))
    .map((name) => ({ path: join(folder, name), text: readFileSync(join(PROJECT, folder, name), "utf8") }));
