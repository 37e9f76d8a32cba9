import { existsSync, lstatSync } from "node:fs";
import { copyFile, mkdir, rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import { sha256OfFile } from "../lib/download.js";
import { log } from "../lib/log.js";
import type { RunContext } from "../run/context.js";
import { lfsObjectsFolder } from "../sandbox/open.js";

export const objectPath = (store: string, id: string) => join(store, id.slice(0, 2), id.slice(2, 4), id);

/**
 * Copies an object from the agent's store to the checkout's, and returns its file there. The agent can put anything in
 * its store, so the id is checked. Only the scan for secrets calls this, so nothing is uploaded that it has not read.
 */
export async function adoptLfsObject({ folders, job, config }: RunContext, id: string): Promise<string | undefined> {
  const from = objectPath(lfsObjectsFolder(folders, job, config.sandbox), id);
  const to = objectPath(lfsObjectsFolder(folders, job, false), id);
  if (existsSync(to)) return to;
  if (!lstatSync(from, { throwIfNoEntry: false })?.isFile()) return undefined;
  await mkdir(dirname(to), { recursive: true });
  await copyFile(from, `${to}.new`);
  if ((await sha256OfFile(`${to}.new`)) !== id) return void log.warning(`The LFS object ${id} does not match its id.`);
  await rename(`${to}.new`, to);
  return to;
}

/** The LFS objects that the commits add, each with its file in the checkout's store. */
export async function newLfsObjects(
  run: RunContext,
  from: string,
  to: string,
): Promise<{ id: string; path: string }[]> {
  const { folders, job, hostGit } = run;
  const store = lfsObjectsFolder(folders, job, false);
  if (!existsSync(store)) return [];
  const search = ["log", "--patch", "-m", "--format=", "--no-textconv", "--no-ext-diff", "-G^oid sha256:"];
  const pointers = await hostGit([...search, `${from}..${to}`]);
  const ids = new Set(pointers.match(/(?<=^\+oid sha256:)[0-9a-f]{64}$/gm));
  return [...ids].map((id) => ({ id, path: objectPath(store, id) })).filter(({ path }) => existsSync(path));
}

/** Does what the pre-push hook of git-lfs would: a pointer must not reach the remote before its content. */
export async function uploadLfsObjects(run: RunContext, from: string, to: string): Promise<void> {
  const ids = (await newLfsObjects(run, from, to)).map(({ id }) => id);
  if (ids.length > 0) await run.pushLfs(run.hostGit, ids);
}
