import { createHash, randomUUID } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { chmod, mkdir, mkdtemp, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ActionError, messageOf } from "./errors.js";
import { log } from "./log.js";
import { withoutLogins } from "./secret-shapes.js";

/** Fetches files into `folder`. Each failure carries `remedy`. */
export function downloader(folder: string, remedy: string) {
  // A mirror's address may hold a login, and a failure goes in the comment.
  const failure = (cause: string) => new ActionError(withoutLogins(cause), remedy);

  async function save(url: string): Promise<string> {
    const { downloadTool } = await import("@actions/tool-cache");
    try {
      // The library would print a login, and not send it.
      return await downloadTool(withoutLogins(url), join(folder, randomUUID()));
    } catch (error) {
      throw failure(`Could not download ${url}: ${messageOf(error)}.`);
    }
  }

  async function text(url: string): Promise<string> {
    const file = await save(url);
    return new TextDecoder().decode(await readFile(file).finally(() => rm(file)));
  }

  return {
    async list<T>(url: string): Promise<T[]> {
      const body = await text(url);
      try {
        return [...JSON.parse(body).values()];
      } catch {
        throw failure(`${url} is not a JSON list of releases.`);
      }
    },

    /** Looks a file's digest up in a list in `sha256sum` format. */
    async digest(url: string, name: string): Promise<string> {
      const entries = (await text(url)).matchAll(/^\s*([\da-f]{64})[ \t]+\*?(?:\S*\/)?(\S+)/gim);
      const digest = [...entries].find((entry) => entry[2] === name)?.[1];
      if (digest) return digest;
      throw failure(`${url} has no SHA-256 digest for ${name}, so it was not installed.`);
    },

    /** Returns the file's path, and only if it has that SHA-256 digest. */
    async verified(url: string, digest: string): Promise<string> {
      log.info(`Downloading ${withoutLogins(url)}`);
      const file = await save(url);
      const actual = await sha256OfFile(file);
      if (actual === digest.toLowerCase()) return file;
      await rm(file);
      throw failure(
        `${url} does not match its published SHA-256 digest, so it was not installed (expected ${digest}, got ${actual}).`,
      );
    },
  };
}

// The layout of @actions/tool-cache. Loading that package would slow every run that finds its tool here, and its way
// to store a tool deletes the copy that another job on the same runner may be using.

export function toolFolder(toolCache: string, tool: string, version: string): string {
  return join(toolCache, tool, version.replace(/^v/, ""), process.arch);
}

export const isStored = (folder: string) => existsSync(`${folder}.complete`) && existsSync(folder);

/** `fill` writes the tool into an empty folder, which then takes its place in one step. */
export async function storeTool(folder: string, fill: (staging: string) => Promise<unknown>): Promise<void> {
  await mkdir(join(folder, ".."), { recursive: true });
  const staging = await mkdtemp(`${folder}-`);
  try {
    await fill(staging);
    if (isStored(folder)) return;
    await chmod(staging, 0o755);
    await rm(folder, { recursive: true, force: true });
    await rename(staging, folder);
    await writeFile(`${folder}.complete`, "");
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

export async function sha256OfFile(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path, { highWaterMark: 1 << 20 })) hash.update(chunk);
  return hash.digest("hex");
}
