import { existsSync, lstatSync } from "node:fs";
import { copyFile, mkdir, rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import { sha256OfFile } from "../lib/download.js";
import type { RunContext } from "../run/context.js";
import { lfsObjectsFolder } from "../sandbox/open.js";

export const objectPath = (store: string, id: string) => join(store, id.slice(0, 2), id.slice(2, 4), id);

/** Moves an object from the agent's store to the checkout's. The agent can put anything there, so the id is checked. */
async function adopt(from: string, to: string, id: string): Promise<boolean> {
  if (existsSync(to)) return true;
  if (!lstatSync(from, { throwIfNoEntry: false })?.isFile()) return false;
  await mkdir(dirname(to), { recursive: true });
  await copyFile(from, `${to}.new`);
  if ((await sha256OfFile(`${to}.new`)) !== id) throw new Error(`The LFS object ${id} does not match its id.`);
  await rename(`${to}.new`, to);
  return true;
}

/** The LFS objects that the commits add, each with its file in the checkout's store. */
export async function newLfsObjects(
  run: RunContext,
  from: string,
  to: string,
): Promise<{ id: string; path: string }[]> {
  const { folders, job, config, hostGit } = run;
  const agentStore = lfsObjectsFolder(folders, job, config.sandbox);
  if (!existsSync(agentStore)) return [];
  const search = ["log", "--patch", "-m", "--format=", "--no-textconv", "--no-ext-diff", "-G^oid sha256:"];
  const pointers = await hostGit([...search, `${from}..${to}`]);
  const objects = [];
  for (const id of new Set(pointers.match(/(?<=^\+oid sha256:)[0-9a-f]{64}$/gm))) {
    const path = objectPath(lfsObjectsFolder(folders, job, false), id);
    if (await adopt(objectPath(agentStore, id), path, id)) objects.push({ id, path });
  }
  return objects;
}

/** Does what the pre-push hook of git-lfs would: a pointer must not reach the remote before its content. */
export async function uploadLfsObjects(run: RunContext, from: string, to: string): Promise<void> {
  const ids = (await newLfsObjects(run, from, to)).map(({ id }) => id);
  if (ids.length > 0) await run.pushLfs(run.hostGit, ids);
}
