// Read, and the reading of what WebFetch got.

import { count, firstCharacters, plural } from "../../lib/format.js";
import { readBytes } from "./bytes.js";
import { saveInScratch } from "./change.js";
import { htmlText, isPdf, notebookText, pdfText } from "./documents.js";
import { decodeFile } from "./encoding.js";
import { withoutHiddenParts } from "./hidden-parts.js";
import { pathToRead, type ToolScope } from "./reach.js";

export interface ReadRequest {
  file_path: string;
  offset?: number;
  limit?: number;
  /** Where to start in the first line. */
  column?: number;
}

const DEFAULT_LINES = 2000;

/** What a result keeps free for the note on what it left out. */
export const NOTE_CHARACTERS = 300;

/** The wanted lines and how many there are in all, without an array of every line. */
function linesFrom(text: string, first: number, most: number): { lines: string[]; total: number } {
  const lines = [];
  let total = 0;
  for (let at = 0; at < text.length; ) {
    const next = text.indexOf("\n", at) + 1 || text.length + 1;
    if (++total >= first && lines.length < most) lines.push(text.slice(at, next - 1));
    at = next;
  }
  return { lines, total };
}

function numberedPage(text: string, { offset, limit, column }: ReadRequest, room: number): string {
  const first = offset || 1;
  const { lines, total } = linesFrom(text, first, Math.min(limit || DEFAULT_LINES, room));
  if (total === 0) return "The file is empty.";
  if (lines.length === 0) return `There are no lines at that offset: the file has ${plural(total, "line")}.`;

  const skipped = (column || 1) - 1;
  const whole = lines[0] ?? "";
  const start = firstCharacters(whole.slice(skipped), room);
  const reached = skipped + start.length;
  if (reached < whole.length) {
    const next = `offset ${first} and column ${reached + 1}`;
    return `${first}\t${start}\n[This line has ${count(whole.length)} characters, and the file ${plural(total, "line")}. Read on with ${next}.]`;
  }

  let page = `${first}\t${start}`;
  let last = first;
  for (const line of lines.slice(1)) {
    if (page.length + line.length > room) break;
    page += `\n${++last}\t${line}`;
  }
  return last < total ? `${page}\n[${plural(total - last, "more line")}. Read on with offset ${last + 1}.]` : page;
}

const binaryKind = (bytes: Buffer) => `binary data of ${plural(bytes.length, "byte")}, not text`;

export async function readText(request: ReadRequest, scope: ToolScope): Promise<string> {
  const path = pathToRead(request.file_path, scope);
  const bytes = readBytes(path);
  const room = scope.room - NOTE_CHARACTERS;
  if (isPdf(bytes)) return numberedPage(await pdfText(bytes), request, room);
  const file = decodeFile(bytes);
  if (!file) throw new Error(`The file is ${binaryKind(bytes)}.`);
  const page = numberedPage(notebookText(path, file.text) ?? withoutHiddenParts(file.text), request, room);
  // Only the Unicode encodings are certain, and hold whatever the model may write.
  return file.encoding.startsWith("utf") ? page : `${page}\n[Not UTF-8. Read as ${file.encoding}.]`;
}

export interface FetchedPage {
  url: string;
  contentType: string;
  base64: string;
  download?: boolean;
}

async function readablePage(bytes: Buffer, { url, contentType }: FetchedPage): Promise<string> {
  if (isPdf(bytes)) return pdfText(bytes);
  const file = decodeFile(bytes, /charset="?([\w-]+)/i.exec(contentType)?.[1]);
  if (!file) throw new Error(`The answer is ${binaryKind(bytes)}. Set download to save it.`);
  const text = withoutHiddenParts(file.text);
  return /html/i.test(contentType) ? htmlText(text, url) : text;
}

/** A page that does not fit is saved whole, so that the rest costs no second request. */
export async function showFetched(page: FetchedPage, scope: ToolScope): Promise<string> {
  const bytes = Buffer.from(page.base64, "base64");
  const lastName = new URL(page.url).pathname.split("/").at(-1) ?? "";
  const name =
    lastName
      .replace(/[^\w.-]/g, "_")
      .slice(-100)
      .replace(/^\.+/, "") || "download";
  if (page.download) return `Saved to ${saveInScratch(name, bytes, scope)}`;

  const text = (await readablePage(bytes, page)).trimEnd();
  if (text.length <= scope.room) return text || "The page has no text.";
  const path = saveInScratch("page.txt", Buffer.from(text), scope);
  const shown = firstCharacters(text, scope.room - NOTE_CHARACTERS - path.length);
  const rest = plural(text.length - shown.length, "more character");
  return `${shown}\n[${rest}. Grep ${path}, or Read it with offset ${shown.split("\n").length}.]`;
}
