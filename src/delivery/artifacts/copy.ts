// What is published is a copy that the agent cannot reach: bounded, redacted, and under a name that is safe anywhere.
import { isUtf8 } from "node:buffer";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, extname, join } from "node:path";
import { readAgentFile } from "../../edges/agent-file.js";
import { holdsSecret, redact } from "../../text/redact.js";
import { messageOf } from "../../values/error.js";
import { imageFormatOf } from "../../values/image.js";
import type { Found } from "./find.js";

const MOST_FILES = 200;
const MOST_BYTES = 200 * 1024 * 1024;

export interface Copy {
  name: string;
  path: string;
  size: number;
  isImage: boolean;
}

export interface LeftOut {
  name: string;
  why: string;
}

function withoutSecrets(bytes: Buffer): Buffer {
  const encoding = isUtf8(bytes) ? "utf8" : "latin1";
  const text = bytes.toString(encoding);
  if (encoding === "utf8" || !bytes.includes(0)) return Buffer.from(redact(text), encoding);
  // A mask would corrupt a binary format. Without its zeros, UTF-16 reads as plain text.
  if (holdsSecret(text.replaceAll("\0", ""))) throw new Error("holds a secret");
  return bytes;
}

/** GitHub refuses a whole artifact for one name that Windows could not hold. */
function freeName(given: string, taken: Copy[]): string {
  const safe = redact(given).replace(/["*:<>?\\|\p{C}]/gu, "_");
  const extension = extname(safe);
  let name = safe;
  for (let n = 2; taken.some((copy) => copy.name.toLowerCase() === name.toLowerCase()); n++)
    name = `${safe.slice(0, safe.length - extension.length)}-${n}${extension}`;
  return name;
}

export function copyInto(folder: string, found: Found[]) {
  const copies: Copy[] = [];
  const leftOut: LeftOut[] = [];
  let room = MOST_BYTES;
  for (const file of found) {
    try {
      if (copies.length === MOST_FILES) throw new Error(`over the limit of ${MOST_FILES} files`);
      const original = readAgentFile(file.path, room);
      if (!original) throw new Error("over the limit of 200 MiB in all");
      const bytes = withoutSecrets(original);
      const name = freeName(file.name, copies);
      const path = join(folder, name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, bytes);
      room -= bytes.length;
      const isImage = /\.svg$/i.test(name) || (/\.(png|jpe?g|gif|webp)$/i.test(name) && Boolean(imageFormatOf(bytes)));
      copies.push({ name, path, size: bytes.length, isImage });
    } catch (error) {
      leftOut.push({ name: file.name, why: (error as NodeJS.ErrnoException).code ?? messageOf(error) });
    }
  }
  return { copies, leftOut };
}
