// Reading and replacing the bytes of plain files.
import {
  closeSync,
  constants,
  fchmodSync,
  fstatSync,
  ftruncateSync,
  mkdirSync,
  openSync,
  readFileSync,
  rmSync,
  writeSync,
} from "node:fs";
import { dirname } from "node:path";

const MOST_MEBIBYTES = 64;

/** Without O_NONBLOCK, opening a named pipe would wait for its other end. */
function withFile<T>(path: string, flags: number, use: (file: number) => T): T {
  const file = openSync(path, flags | constants.O_NONBLOCK | constants.O_NOFOLLOW);
  try {
    return use(file);
  } finally {
    closeSync(file);
  }
}

export const readBytes = (path: string): Buffer =>
  withFile(path, constants.O_RDONLY, (file) => {
    const stats = fstatSync(file);
    if (stats.isDirectory()) throw new Error("That is a folder. Tree lists it.");
    if (!stats.isFile()) throw new Error("That is a pipe or a device, not a file.");
    if (stats.size > MOST_MEBIBYTES * 2 ** 20) {
      throw new Error(`The file is larger than ${MOST_MEBIBYTES} MiB. Use Grep, or head, tail or sed in Bash.`);
    }
    return readFileSync(file);
  });

function writeRange(file: number, bytes: Buffer, start: number, end: number): void {
  for (let at = start; at < end; ) at += writeSync(file, bytes, at, end - at, at);
}

/** Makes the file and its folders. A file that cannot be finished is removed. */
export function createFile(path: string, bytes: Buffer): void {
  mkdirSync(dirname(path), { recursive: true });
  withFile(path, constants.O_WRONLY | constants.O_CREAT | constants.O_EXCL, (file) => {
    try {
      writeRange(file, bytes, 0, bytes.length);
    } catch (error) {
      rmSync(path);
      throw error;
    }
  });
}

/**
 * Writes in place, so that the owner, the mode and hard links stay. What the file grows by is written first: a full
 * disk then fails before any of the old bytes is touched.
 */
export function replaceBytes(path: string, before: Buffer, after: Buffer): void {
  const shared = Math.min(before.length, after.length);
  let first = 0;
  while (first < shared && before[first] === after[first]) first++;

  withFile(path, constants.O_WRONLY, (file) => {
    const { mode } = fstatSync(file);
    try {
      writeRange(file, after, shared, after.length);
      writeRange(file, after, first, shared);
      ftruncateSync(file, after.length);
    } catch (error) {
      // A file system that copies on write can also run out of room while overwriting.
      ftruncateSync(file, before.length);
      writeRange(file, before, first, shared);
      throw error;
    } finally {
      // The kernel drops the set-user-id and set-group-id bits on a write.
      if (fstatSync(file).mode !== mode) fchmodSync(file, mode);
    }
  });
}
