import type { PostAddress } from "./posts.js";
import type { CommentRecord } from "./record.js";

export interface Post extends PostAddress {
  author: string;
  association: string;
  bot?: boolean;
  body: string;
  /** When others could first see it. */
  createdAt: string;
  editedAt?: string;
  /** Written by the action's own account, with its marker. */
  own: boolean;
  record?: CommentRecord;
}

export interface ReviewThread {
  id: string;
  resolved: boolean;
  /** Its first comment, which is the one that takes replies. */
  rootId: number;
  path: string;
  /** Absent if the thread is about the whole file, or outdated. */
  line?: number;
  /** The lines that it is about, such as `8-10`. For an outdated thread, as they were numbered then. */
  range?: string;
  outdated?: boolean;
  /** The diff's hunk, down to the last of those lines. */
  hunk?: string;
  posts: Post[];
}

export interface Pull {
  id: string;
  number: number;
  url: string;
  title: string;
  open: boolean;
  draft: boolean;
  /** The action opened it. */
  own: boolean;
  /** `owner/name` of the fork, or a note that it was deleted. */
  fork?: string;
  headRef: string;
  headSha: string;
  headProtected: boolean;
  /** The name of the head commit's committer. Only for the pull request that the run is on. */
  headCommitter?: string;
  baseRef: string;
  /** Where the base was when the pull request was last compared with it. */
  baseSha: string;
  /** Where the base is now, unless it was deleted. */
  baseTip?: string;
}

/** What GitHub knows about the place where the request was made. */
export interface Thread {
  defaultBranch: string;
  defaultTip?: string;
  /** Of the default branch's latest commits, newest first. A checkout of depth 1 has only one. */
  subjects: string[];
  posts: Post[];
  /** How many older comments were not fetched. */
  unfetched: number;
  pull?: Pull;
  /** The pull request's description. */
  opening?: Post;
  labels: string[];
  reviewThreads: ReviewThread[];
  /** The tips of those of `branchesToLookUp` that exist. */
  tips?: Map<string, string>;
  /** Branches named for this issue. */
  branches: { name: string; sha: string; pulls: Pull[] }[];
  /** Open pull requests that say they resolve this issue. */
  linked: { number: number; title: string }[];
  /** The issues of this repository that this pull request resolves. */
  closes?: (Post & { title: string })[];
}

export const allPosts = ({ posts, reviewThreads }: Thread) => [...posts, ...reviewThreads.flatMap((one) => one.posts)];

export const postsInOrder = (thread: Thread) =>
  allPosts(thread).sort((a, b) => a.createdAt.localeCompare(b.createdAt) || a.id - b.id);

/** The comments of the runs that came before the one with this key. */
export function earlierRunPosts(thread: Thread, key: string): Post[] {
  const posts = postsInOrder(thread).filter(({ record }) => record);
  const own = posts.findIndex(({ record }) => record?.key === key);
  return own < 0 ? posts : posts.slice(0, own);
}

/** Starts the title of an unfinished pull request where the repository has no drafts. */
export const WIP = "WIP: ";

export const isDraft = ({ draft, title }: Pull) => draft || title.startsWith(WIP);
