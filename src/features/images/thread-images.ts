import { type PostAddress, renderedPost } from "../../github/posts.js";
import type { Thread } from "../../github/thread.js";
import { messageOf } from "../../lib/errors.js";
import { httpFetch, readUpTo } from "../../lib/http.js";
import { type ImageFormat, imageFormatOf } from "../../lib/image-format.js";
import { log } from "../../lib/log.js";
import type { RunContext } from "../../run/context.js";
import { type Task, wasSeen } from "../../trigger/task.js";
import { imageUrlsIn, isOnGitHub, isUpload, servedAt } from "./links.js";

const MOST_IMAGES = 10;
/** GitHub's own limit for an uploaded image. */
const MOST_MIB = 10;
const MOST_REDIRECTS = 4;
const LIMIT_MS = 20_000;

export type ImageDownload = { url: string } & ({ bytes: Buffer; format: ImageFormat } | { failure: string });

async function renderingOf(run: RunContext, { address }: ImagePost): Promise<string> {
  if (!address) return "";
  return renderedPost(run, address).catch((error) => {
    log.info(`No signed image links for that ${address.type}. ${messageOf(error)}`);
    return "";
  });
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
export async function downloadImages(run: RunContext, posts: ImagePost[]) {
  const { serverUrl } = run.job;
  const wanted = new Map<string, ImagePost>();
  for (const post of posts) {
    for (const url of imageUrlsIn(post.body)) {
      const skipped = /\.svg$/i.test(new URL(url).pathname) || (post.uploadsOnly && !isUpload(url, serverUrl));
      if (!skipped && !wanted.get(url)?.address) wanted.set(url, post);
    }
  }

  const renderings = new Map<ImagePost, Promise<string>>();
  async function download([url, post]: [string, ImagePost]): Promise<ImageDownload> {
    const rendering = renderings.get(post) ?? renderingOf(run, post);
    renderings.set(post, rendering);
    try {
      const link = servedAt(url, await rendering, serverUrl);
      const signal = AbortSignal.any([run.signal, AbortSignal.timeout(LIMIT_MS)]);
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

export interface ImagePost {
  /** As the person who asked saw it. */
  body: string;
  /** A direct prompt has none. */
  address?: PostAddress;
  /** Other people's comments are full of badges and charts, so only their uploads count. */
  uploadsOnly: boolean;
}

const MAY_HOLD_IMAGE = /!\[|<img\b|\/user-attachments\/assets\//i;

/** The posts that may show an image, the most relevant first: the request, the description, then the newest. */
export function postsWithImages(task: Task, thread: Thread): ImagePost[] {
  const { subject, source } = task;
  const onLines = thread.reviewThreads
    .filter(({ resolved, posts }) => !resolved || posts[0]?.id === task.line?.rootId)
    .flatMap(({ posts }) => posts);
  const comments = [...thread.posts, ...onLines]
    .filter((post) => !post.own && wasSeen(task, post))
    .sort((a, b) => b.createdAt.localeCompare(a.createdAt));
  const description: PostAddress | undefined = subject && { type: "issue", id: 0, number: subject.number };
  return [
    { body: task.text, address: source, uploadsOnly: false },
    { body: subject?.body ?? "", address: description, uploadsOnly: false },
    ...comments.map((post) => ({ body: post.body, address: post, uploadsOnly: true })),
  ].filter(({ body }) => MAY_HOLD_IMAGE.test(body));
}
