export const count = (n: number) => String(n).replace(/\B(?=(\d{3})+$)/g, ",");

export const plural = (n: number, noun: string) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

export const shortSha = (sha: string) => sha.slice(0, 7);

export function duration(ms: number): string {
  const seconds = Math.round(ms / 1000);
  const [h, m, s] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60];
  return h > 0 ? `${h}h ${m}m ${s}s` : m > 0 ? `${m}m ${s}s` : `${s}s`;
}

/** Four places keep a cheap run from reading as free. Amounts that should add up share those of the `smallest`. */
export const dollars = (amount: number, smallest = amount) =>
  `$${amount.toFixed(smallest > 0 && smallest < 0.01 ? 4 : 2)}`;

// A cut may fall inside a surrogate pair.
export const firstCharacters = (text: string, most: number) =>
  text.slice(0, Math.max(0, most)).replace(/[\ud800-\udbff]$/, "");
const lastOf = (text: string, most: number) => text.slice(text.length - most).replace(/^[\udc00-\udfff]/, "");

export const clip = (text: string, most: number) =>
  text.length <= most ? text : `${firstCharacters(text, most - 1)}…`;

export const clipStart = (text: string, most: number) => (text.length <= most ? text : `…${lastOf(text, most - 1)}`);

export const oneLine = (text: string, most: number) => clip(text.replace(/\s+/g, " ").trim(), most);

/** Keeps both ends of a text that arrives in pieces, in bounded memory. Failures tend to be at the end. */
export class BothEnds {
  private head = "";
  private tail = "";
  private length = 0;

  constructor(private readonly most: number) {}

  add(piece: string): this {
    if (this.length < this.most) this.head += piece.slice(0, this.most - this.length);
    this.tail = (piece.length >= this.most ? piece : this.tail + piece).slice(-this.most);
    this.length += piece.length;
    return this;
  }

  toString(): string {
    if (this.length <= this.most) return this.head;
    const head = firstCharacters(this.head, Math.floor(this.most / 3));
    const tail = lastOf(this.tail, this.most - Math.floor(this.most / 3));
    return `${head}\n[… ${count(this.length - head.length - tail.length)} characters left out …]\n${tail}`;
  }
}

export const clipMiddle = (text: string, most: number) => new BothEnds(most).add(text).toString();

/** Joins the parts that are there. */
export const paragraphs = (...parts: (string | false | undefined | null | 0)[]) => parts.filter(Boolean).join("\n\n");

export const linesWithEnds = (text: string): string[] => text.match(/[^\n]*\n|[^\n]+/g) ?? [];

/** The first items whose sizes together stay within `most`. */
export function firstThatFit<T>(items: T[], most: number, sizeOf: (item: T) => number): T[] {
  let size = 0;
  const tooMany = items.findIndex((item) => {
    size += sizeOf(item);
    return size > most;
  });
  return tooMany < 0 ? items : items.slice(0, tooMany);
}

/** As many whole lines as fit in `most` characters, then how many did not. */
export function linesWithin(lines: string[], most: number): string {
  const fitting = firstThatFit(lines, most, (line) => line.length + 1);
  const left = lines.length - fitting.length;
  return [...fitting, ...(left > 0 ? [`… and ${count(left)} more`] : [])].join("\n");
}

// `${{ … }}` is workflow syntax, which a prompt may want to quote.
const VARIABLE = /(?<!\$)\{\{\s*(\w+)\s*\}\}/g;

export function templateVariables(template: string): string[] {
  return [...template.matchAll(VARIABLE)].map(([, name = ""]) => name);
}

/** One pass, so that a value which holds `{{name}}` stays as it is. */
export function fillTemplate(template: string, values: Record<string, string | number>): string {
  return template.replace(VARIABLE, (_, name: string) => String(values[name] ?? ""));
}

/** Undefined for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
