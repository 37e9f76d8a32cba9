/** Reads a stream to its end, and gives up as soon as it passes the limit. */
export async function readUpTo(stream: AsyncIterable<Uint8Array> | null, mebibytes: number, what: string) {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream ?? []) {
    size += chunk.length;
    if (size > mebibytes * 1024 * 1024) throw new Error(`${what} is larger than ${mebibytes} MiB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
