// Bytes as text and back, without losing one. A byte that the encoding cannot give back travels in the text as a
// lone surrogate, U+DC00 plus its value, as in Python's "surrogateescape". No valid text holds one.
// iconv-lite's entry for Node is not used, as ncc breaks its import of node:stream.
import { isUtf8 } from "node:buffer";
import { analyse } from "chardet";
import { decode, encode, encodingExists } from "iconv-lite/web";

export interface TextFile {
  encoding: string;
  bom: Buffer;
  /** With every line's own ending, and with stray bytes. */
  text: string;
}

export const STRAY_BYTES = /[\udc00-\udcff]/gu;

const BOMS = ["utf-8", "utf-32le", "utf-32be", "utf-16le", "utf-16be"].map((encoding) => ({
  encoding,
  bom: Buffer.from(encode("\ufeff", encoding)),
}));
const NO_BOM = Buffer.alloc(0);
const WESTERN = "windows-1252";
const SAMPLE_BYTES = 8192;
const LONGEST_CHARACTER = 4;

const decoded = (bytes: Uint8Array, encoding: string) => decode(bytes, encoding, { stripBOM: false });
const encoded = (text: string, encoding: string) => encode(text, encoding, { addBOM: false });

/** The text of these bytes, if it gives the same bytes back. */
function exactText(bytes: Buffer, encoding: string): string | undefined {
  // Nearly every file is UTF-8, which Node checks much faster.
  if (encoding === "utf-8") return isUtf8(bytes) ? bytes.toString() : undefined;
  const text = decoded(bytes, encoding);
  // iconv-lite maps the holes of a one-byte encoding to U+FFFD and back.
  const isLossy = /\p{Surrogate}/u.test(text) || (!encoding.startsWith("utf") && text.includes("\ufffd"));
  return !isLossy && bytes.equals(encoded(text, encoding)) ? text : undefined;
}

/** The character at the start of `bytes`, or else its bytes as strays, and how many bytes that took. */
function firstCharacter(bytes: Buffer, encoding: string): [string, number] {
  const unit = encoded("a", encoding).length;
  const strays = (size: number) => String.fromCharCode(...[...bytes.subarray(0, size)].map((byte) => 0xdc00 + byte));
  for (let size = unit; size <= LONGEST_CHARACTER; size += unit) {
    const piece = bytes.subarray(0, size);
    const text = exactText(piece, encoding);
    if (text) return [text, size];
    // Shift JIS and Big5 have two spellings of some characters.
    if (/^[^\ufffd\p{Surrogate}]$/u.test(decoded(piece, encoding))) return [strays(size), size];
  }
  return [strays(unit), unit];
}

/** Takes clean stretches in steps that double, so that a stray byte costs little. */
function textWithStrays(bytes: Buffer, encoding: string): string {
  let text = "";
  for (let at = 0, step = 64; at < bytes.length; ) {
    const clean = exactText(bytes.subarray(at, at + step), encoding);
    const [piece, size] = clean ? [clean, step] : firstCharacter(bytes.subarray(at), encoding);
    text += piece;
    at += size;
    step = clean ? step * 2 : Math.max(LONGEST_CHARACTER, (step >> 3) << 2);
  }
  return text;
}

/** Guesses from the words that are not ASCII, as the code around them would make every file look English. */
function legacyEncoding(latin1: string): string {
  const words = latin1.match(/[A-Za-z]{0,12}[\x80-\xff][\x40-\xff]*/g)?.join(" ") ?? "";
  if (new Set(words.match(/[\x80-\xff]/g)).size < 4) return WESTERN;
  // The detector trusts no multi-byte encoding on a short sample.
  const sample = Buffer.alloc(SAMPLE_BYTES, `${words} `, "latin1");
  const guesses = analyse(sample).map(({ name, confidence }) =>
    /^(ISO-8859-1|windows-1252)$/.test(name)
      ? { encoding: WESTERN, weight: confidence * 1.5 }
      : { encoding: name.toLowerCase(), weight: confidence },
  );
  // In Cyrillic, Greek, Hebrew and Arabic whole words lie above ASCII, and not just a sign here and there.
  const unlikely = /[\x80-\xff]{3}/.test(words) ? /^(utf|ascii)/ : /^(utf|ascii|koi8)|8859-[5-8]|125[1356]/;
  const [best] = guesses
    .filter(({ encoding, weight }) => weight >= 15 && !unlikely.test(encoding) && encodingExists(encoding))
    .sort((a, b) => b.weight - a.weight);
  return best?.encoding ?? WESTERN;
}

/** Nothing for a binary file. */
function encodingOf(bytes: Buffer): string | undefined {
  const start = bytes.subarray(0, SAMPLE_BYTES);
  const zeros = (parity: number) => start.filter((byte, at) => byte === 0 && at % 2 === parity).length / start.length;
  const [even, odd] = start.includes(0) ? [zeros(0), zeros(1)] : [0, 0];
  if (Math.max(even, odd) > 0.2) {
    const wide = odd > even ? "utf-16le" : "utf-16be";
    // biome-ignore lint/suspicious/noControlCharactersInRegex: these tell data from text
    return /[\0-\x08]/.test(decoded(start, wide)) ? undefined : wide;
  }
  if (isUtf8(bytes)) return even + odd < 0.05 ? "utf-8" : undefined;
  if (even + odd > 0) return undefined;

  const first = bytes.findIndex((byte) => byte > 0x7f);
  const sample = bytes.subarray(Math.max(0, first - 12), first + 2 ** 20);
  // Other encodings seldom spell a valid UTF-8 character by chance, so this is UTF-8 with some damage.
  const high = sample.toString().replace(/[ -~\s]+/g, "");
  const valid = high.replaceAll("\ufffd", "");
  return Buffer.byteLength(valid) >= (high.length - valid.length) * 2
    ? "utf-8"
    : legacyEncoding(sample.toString("latin1"));
}

/** Nothing for a binary file. `declared` is the encoding that a server named. */
export function decodeFile(bytes: Buffer, declared = ""): TextFile | undefined {
  const marked = BOMS.find(({ bom }) => bom.equals(bytes.subarray(0, bom.length)));
  const encoding = marked?.encoding ?? (encodingExists(declared) ? declared.toLowerCase() : encodingOf(bytes));
  if (!encoding) return undefined;
  const bom = marked?.bom ?? NO_BOM;
  const body = bytes.subarray(bom.length);
  return { encoding, bom, text: exactText(body, encoding) ?? textWithStrays(body, encoding) };
}

/** Throws on a character that the encoding cannot hold. */
export function encodeFile({ encoding, bom, text }: TextFile): Buffer {
  const pieces = text.split(/([\udc00-\udcff]+)/u).map((piece, index) => {
    if (index % 2 === 1) return Buffer.from(piece, "latin1");
    if (encoding === "utf-8") return Buffer.from(piece);
    const bytes = encoded(piece, encoding);
    if (decoded(bytes, encoding) === piece) return bytes;
    const misfit = [...new Set(piece)].find((one) => decoded(encoded(one, encoding), encoding) !== one);
    throw new Error(
      `The file's encoding, ${encoding}, cannot hold "${misfit}", so nothing was changed. Use an escape or another character.`,
    );
  });
  return Buffer.concat([bom, ...pieces]);
}
