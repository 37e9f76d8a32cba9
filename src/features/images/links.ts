// Which images a post shows, and where GitHub serves each of them.
import { tokensOf } from "../../lib/markdown-parser.js";
import { visibleText } from "../../lib/prose.js";

const ASSET_ID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/i;
const UPLOAD_URL = /^https?:\/\/[^\s/<]+\/user-attachments\/assets\/[\w-]+$/;
const IMAGE_TAG = /<img\s[^<>]{0,8000}/gi;
const ATTRIBUTE = /\s([\w-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+))/g;
/** Where github.com redirects an upload in a public repository. */
const UPLOAD_BUCKET = "github-production-user-asset-6210df.s3.amazonaws.com";

function normalized(url = ""): string | undefined {
  const text = url.trim().replaceAll("&amp;", "&");
  return /^https?:/i.test(text) && URL.canParse(text) ? new URL(text).href : undefined;
}

function imageTags(html: string): { src?: string; original?: string }[] {
  return (html.match(IMAGE_TAG) ?? []).map((tag) => {
    const attributes = new Map(
      [...tag.matchAll(ATTRIBUTE)].map(([, name = "", a, b, c]) => [name.toLowerCase(), normalized(a ?? b ?? c)]),
    );
    return { src: attributes.get("src"), original: attributes.get("data-canonical-src") };
  });
}

/** The images that a reader sees: none from code or an HTML comment. */
export function imageUrlsIn(markdown: string): string[] {
  if (!/!\[|<img|user-attachments/i.test(markdown)) return [];
  return tokensOf(visibleText(markdown)).flatMap((token, at, all) => {
    if (token.type === "image") return normalized(String(token.attrGet("src"))) ?? [];
    if (token.type.startsWith("html")) return imageTags(token.content).flatMap(({ src }) => src ?? []);
    // GitHub also shows an upload whose URL is a paragraph by itself.
    const alone = token.type === "text" && all[at - 1]?.tag === "p" && all[at + 1]?.tag === "p";
    return (alone && UPLOAD_URL.test(token.content) && normalized(token.content)) || [];
  });
}

/** The only hosts that the action asks for an image, whoever wrote the URL. */
export function isOnGitHub(url: string, serverUrl: string): boolean {
  const { origin, protocol, host, username, password } = new URL(url);
  const server = new URL(serverUrl);
  if (username || password) return false;
  if (origin === server.origin) return true;
  const domains = [`.${server.host}`, ".githubusercontent.com"];
  return protocol === "https:" && (host === UPLOAD_BUCKET || domains.some((domain) => host.endsWith(domain)));
}

export const isUpload = (url: string, serverUrl: string) =>
  isOnGitHub(url, serverUrl) && (ASSET_ID.test(url) || new URL(url).hostname.includes("user-images"));

/**
 * GitHub's rendering of a post has a signed link for each private upload, and a proxy's link for each image from
 * elsewhere. Pairing keeps out an image that was edited in after the request.
 */
export function servedAt(url: string, rendered: string, serverUrl: string): string {
  const id = isUpload(url, serverUrl) ? ASSET_ID.exec(url)?.[0] : undefined;
  const isSame = ({ src, original }: { src?: string; original?: string }) =>
    src && isOnGitHub(src, serverUrl) && (original === url || (id && new URL(src).pathname.includes(id)));
  return imageTags(rendered).find(isSame)?.src ?? url;
}
