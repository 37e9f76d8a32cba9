// Reading many objects of any size from one git process, in bounded memory.
import type { Git } from "./git.js";

/** Yields each object's content in pieces of at most `most` bytes. Read one to its end before asking for the next. */
export async function* readObjects(git: Git, ids: string[], most: number): AsyncGenerator<AsyncIterable<Buffer>> {
  if (ids.length === 0) return;
  const running = await git.start(["cat-file", "--batch", "--buffer"]);
  running.stdin.end(`${ids.join("\n")}\n`);
  running.stderr.resume();
  const output: AsyncIterator<Buffer> = running.stdout[Symbol.asyncIterator]();
  let unread: Buffer = Buffer.alloc(0);

  async function buffer(bytes: number): Promise<void> {
    const parts = [unread];
    for (let length = unread.length; length < bytes; length += parts.at(-1)?.length ?? 0) {
      const { done, value } = await output.next();
      if (done) throw new Error("git cat-file ended early.");
      parts.push(value);
    }
    if (parts.length > 1) unread = Buffer.concat(parts);
  }
  async function take(bytes: number): Promise<Buffer> {
    await buffer(bytes);
    const taken = unread.subarray(0, bytes);
    unread = unread.subarray(bytes);
    return taken;
  }
  async function* content(size: number): AsyncGenerator<Buffer> {
    for (let left = size; left > 0; left -= most) yield take(Math.min(left, most));
    await take("\n".length);
  }

  try {
    for (const id of ids) {
      while (!unread.includes("\n")) await buffer(unread.length + 1);
      const size = Number(String(await take(unread.indexOf("\n") + 1)).split(" ")[2]);
      if (Number.isNaN(size)) throw new Error(`git lacks the object ${id}.`);
      yield content(size);
    }
  } finally {
    await output.return?.();
    await running.exit;
  }
}
