// Markdown that we write. Whatever is passed in comes out as text, never as markup.
import { firstThatFit, oneLine } from "./format.js";

const WORD_JOINER = "\u2060";

function backticksAround(text: string, least: number): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
  return "`".repeat(Math.max(least, longest + 1));
}

export function code(text: string, most = 300): string {
  const line = oneLine(text, most);
  const ticks = backticksAround(line, 1);
  return ticks.length > 1 ? `${ticks} ${line} ${ticks}` : `${ticks}${line}${ticks}`;
}

export function fenced(text: string, language = ""): string {
  const fence = backticksAround(text, 3);
  return `${fence}${language}\n${text.replace(/\n$/, "")}\n${fence}`;
}

/** One line that pings no one and links no issue. Its code spans stay. */
export function plainLine(text: string, most = 200): string {
  return oneLine(text, most).replace(/`[^`]+`(?!`)|[\\`*_[\]<>&~|$]|[@#](?=\w)|GH-(?=\d)/gi, (found) => {
    if (found.length > 1 && found.startsWith("`")) return found;
    return /^([@#]|GH-)$/i.test(found) ? found + WORD_JOINER : `\\${found}`;
  });
}

export const details = (summary: string, body: string) =>
  `<details><summary>${summary}</summary>\n\n${body}\n\n</details>`;

/** A list of at most `most` items in about `characters`, which says how many more there are. */
export function bullets(items: string[], most: number, characters = Number.POSITIVE_INFINITY): string {
  const shown = firstThatFit(items.slice(0, most), characters, (item) => item.length + 3);
  const more = items.length > shown.length ? [`… and ${items.length - shown.length} more`] : [];
  return [...shown, ...more].map((item) => `- ${item}`).join("\n");
}

/** The first few names, for use in a sentence. */
export const codeList = (names: string[], most = 5) =>
  [...names.slice(0, most).map((name) => code(name)), ...(names.length > most ? ["…"] : [])].join(", ");

export const urlPath = (path: string) =>
  path
    .split("/")
    .map((part) => encodeURIComponent(part).replaceAll("(", "%28").replaceAll(")", "%29"))
    .join("/");
