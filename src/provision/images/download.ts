import { readUpTo } from "../../edges/bounded.js";
import type { Workplace } from "../../edges/feature.js";
import { statusOf } from "../../edges/github.js";
import { httpFetch } from "../../edges/http.js";
import { log } from "../../edges/log.js";
import { messageOf } from "../../values/error.js";
import { type ImageFormat, imageFormatOf } from "../../values/image.js";
import { imageUrlsIn, isOnGitHub, isUpload, servedAt } from "./links.js";
import type { ImagePost } from "./posts.js";

const MOST_IMAGES = 10;
/** GitHub's own limit for an uploaded image. */
const MOST_MIB = 10;
const MOST_REDIRECTS = 4;
const LIMIT_MS = 20_000;

export type Download = { url: string } & ({ bytes: Buffer; format: ImageFormat } | { failure: string });

async function renderingOf({ github }: Workplace, { paths }: ImagePost): Promise<string> {
  const headers = { accept: "application/vnd.github.full+json" };
  for (const path of paths) {
    try {
      const route = `GET /repos/{owner}/{repo}/${path}`;
      return (await github.rest<{ body_html?: string }>(route, { headers }, { attempts: 2 })).body_html ?? "";
    } catch (error) {
      if (statusOf(error) !== 404) log.info(`No signed image links for ${path}. ${messageOf(error)}`);
    }
  }
  return "";
}

/** No token is sent: a signed link needs none. Each redirect is held to the same hosts. */
async function fetchFromGitHub(first: string, serverUrl: string, signal: AbortSignal): Promise<Buffer> {
  let url = first;
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    if (!isOnGitHub(url, serverUrl)) throw new Error("it is not served by GitHub");
    const response = await httpFetch(url, { redirect: "manual", signal });
    if (response.ok) return readUpTo(response.body, MOST_MIB, "it");
    await response.body?.cancel();
    const location = response.headers.get("location");
    if (!location) throw new Error(`GitHub answered ${response.status}`);
    url = new URL(location, url).href;
  }
  throw new Error("it redirects too often");
}

/** Never throws: an image that cannot be had is a failure in the list. `more` counts those past the limit. */
export async function downloadImages(workplace: Workplace, posts: ImagePost[]) {
  const { serverUrl } = workplace.job;
  const wanted = new Map<string, ImagePost>();
  for (const post of posts) {
    for (const url of imageUrlsIn(post.body)) {
      const skipped = /\.svg$/i.test(new URL(url).pathname) || (post.uploadsOnly && !isUpload(url, serverUrl));
      if (!skipped && !wanted.get(url)?.paths.length) wanted.set(url, post);
    }
  }

  const renderings = new Map<ImagePost, Promise<string>>();
  async function download([url, post]: [string, ImagePost]): Promise<Download> {
    const rendering = renderings.get(post) ?? renderingOf(workplace, post);
    renderings.set(post, rendering);
    try {
      const link = servedAt(url, await rendering, serverUrl);
      const signal = AbortSignal.any([workplace.signal, AbortSignal.timeout(LIMIT_MS)]);
      const bytes = await fetchFromGitHub(link, serverUrl, signal);
      const format = imageFormatOf(bytes);
      return format ? { url, bytes, format } : { url, failure: "it is not a PNG, JPEG, GIF or WebP image" };
    } catch (error) {
      return { url, failure: messageOf(error) };
    }
  }
  const downloads = await Promise.all([...wanted].slice(0, MOST_IMAGES).map(download));
  return { downloads, more: wanted.size - downloads.length };
}
