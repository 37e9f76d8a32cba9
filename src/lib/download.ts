import { randomUUID } from "node:crypto";
import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { downloadTool } from "@actions/tool-cache";
import { ActionError, messageOf } from "./errors.js";
import { log } from "./log.js";
import { withoutLogins } from "./secret-shapes.js";
import { sha256OfFile } from "./tool-cache.js";

/** Fetches files into `folder`. Each failure carries `remedy`. */
export function downloader(folder: string, remedy: string) {
  // A mirror's address may hold a login, and a failure goes in the comment.
  const failure = (cause: string) => new ActionError(withoutLogins(cause), remedy);

  async function save(url: string): Promise<string> {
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
