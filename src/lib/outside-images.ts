// GitHub fetches each image in a post, so an image's URL could carry data to any host without a click.

import { CODE_SPAN, certainCode } from "./certain-code.js";
import { blocksOf, withUnixLineEnds } from "./markdown-parser.js";
import { redact } from "./redact.js";

const URL_TEXT = String.raw`[\w./:%?=&~+-]+`;
const ATTRIBUTE = String.raw` +(?:alt|title|width|height|align)=(?:"[^"<>|\n]*"|\d+)`;

/** Images in forms so plain that they can be read in one way only. Each captures its URL. */
const PLAIN_IMAGE = [
  String.raw`!\[(?:[^[\]\\<|\x60\n]|\\[^\n|]){0,300}\]\((${URL_TEXT})(?: "[\w .,-]*")?\)`,
  `<(?:img|video)(?:${ATTRIBUTE})* +src="(${URL_TEXT})"(?:${ATTRIBUTE})* */?>`,
].join("|");

/** The start of whatever can load something. GitHub drops most of these tags, but that is not ours to rely on. */
const LOADER = [
  String.raw`!\[`,
  String.raw`<(?=(?:img|image|picture|source|video|audio|track|svg|object|embed|iframe|input|link|style)\b)`,
  String.raw`(?<=[\s"'/])(?:style|background)(?==)`,
].join("|");

/** Pages that serve a file. Others, such as the login, can redirect to any host. */
const FILE_PAGE =
  /^\/(?:user-attachments|storage|[\w-]+\/[\w.-]+\/(?:blob|raw|assets|actions|workflows|releases))\/|^\/[\w-]+\.png$/;
const FILE_HOST = /^https:\/\/(?:raw|avatars|(?:private-)?user-images)\.githubusercontent\.com\//;

function isOwnImage(url: string, serverUrl: string): boolean {
  if (!/^\/|:|\.\.|%2e/i.test(url)) return true;
  if (!url.startsWith(`${serverUrl}/`)) return serverUrl === "https://github.com" && FILE_HOST.test(url);
  return FILE_PAGE.test(new URL(url).pathname);
}

const LOADERS = new RegExp(`(?:(?=${PLAIN_IMAGE})|)(?:${LOADER})`, "gi");

/** An invisible joiner breaks the markup in the same way in prose, code and HTML, and leaves it readable. */
const broken = (found: string) => `${found[0]}\u2060${found.slice(1)}`;

/** GitHub draws a Mermaid block, so one that names an image is shown as code. */
function withoutImageDiagrams(markdown: string): string[] {
  const lines = markdown.split("\n");
  for (const { info, content, map } of /mermaid/i.test(markdown) ? blocksOf(markdown) : []) {
    if (!map || !/mermaid/i.test(info) || !/\bimg\b|<image|url\(|@import|!\[/i.test(content)) continue;
    lines[map[0]] = lines[map[0]]?.replace(/mermaid/i, "text") ?? "";
  }
  return lines;
}

/** Shows each image from outside the GitHub server as a link or as text. Code stays as it is. */
export function withoutOutsideImages(markdown: string, serverUrl: string): string {
  const defuse = (text: string, asLinks = false) =>
    text.replace(LOADERS, (found: string, inMarkdown: string | undefined, inHtml: string | undefined, at: number) => {
      const url = inMarkdown ?? inHtml;
      if (url && isOwnImage(url, serverUrl)) return found;
      if (!asLinks || !inMarkdown || /[!\\]/.test(text[at - 1] ?? "")) return broken(found);
      return text[at + 2] === "]" ? "[image" : "[";
    });
  function aroundSpans(line: string): string {
    const spans = line.match(CODE_SPAN) ?? [];
    const between = line.split(CODE_SPAN).filter((_, index) => index % 2 === 0);
    return between.map((text, index) => defuse(text, true) + (spans[index] ?? "")).join("");
  }

  const lines = withoutImageDiagrams(withUnixLineEnds(markdown));
  const defused = lines.map((line) => defuse(line));
  // Breaking a tag can change the blocks around it, so it is the result that is parsed.
  const certain = defused.some((line, at) => line !== lines[at]) ? certainCode(defused.join("\n")) : [];
  // The line ends stay, as those in a suggestion are part of the change.
  const ends = markdown.match(/\r\n?|\n/g) ?? [];
  return lines
    .map((line, at) => (certain[at] === "all" ? line : certain[at] === "spans" ? aroundSpans(line) : defused[at]))
    .map((line, at) => line + (ends[at] ?? ""))
    .join("");
}

/** Text that is safe to post. A mask can change how Markdown is read, so the images come second. */
export const asPostable = (markdown: string, serverUrl: string) => withoutOutsideImages(redact(markdown), serverUrl);
