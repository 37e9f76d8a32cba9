import { Parser } from "commonmark";
import type { GitHubStandIn } from "./github/server.js";

/** The bytes that a reader's browser would get for each image in a comment. */
export function embeddedImages(github: GitHubStandIn, markdown: string) {
  const images: (Buffer | undefined)[] = [];
  const walker = new Parser().parse(markdown).walker();
  for (let step = walker.next(); step; step = walker.next()) {
    if (!step.entering || step.node.type !== "image") continue;
    const url = step.node.destination?.replace(`${github.repoUrl}/blob/`, "") ?? "";
    const [, ref = "", path = ""] = /^([\w-]+)\/([^?#]+)\?raw=true$/.exec(url) ?? [];
    images.push(github.bytes(ref, decodeURIComponent(path)));
  }
  return images;
}
