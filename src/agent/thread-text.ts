// The thread as the model reads it: what the person who asked could see, with outsiders' words marked as data.
import { clipMiddle, paragraphs, plural } from "../text/format.js";
import { visibleText } from "../text/prose.js";
import { FOOTER_MARKER } from "../text/record.js";
import type { Request } from "../values/request.js";
import type { Post, ReviewThread } from "../values/thread.js";

const INSIDERS = ["OWNER", "MEMBER", "COLLABORATOR"];
const POST_CHARACTERS = 12_000;

export const untrusted = (text: string) =>
  `<untrusted>\n${text.replace(/<(?=\/?\s*untrusted)/gi, "&lt;")}\n</untrusted>`;

export const isInsider = (request: Request, { author, association }: Pick<Post, "author" | "association">) =>
  INSIDERS.includes(association) || author === request.actor?.login;

function wasSeen(request: Request, post: Post): boolean {
  if (post.own) return post.record?.outcome !== "refused" && post.record?.outcome !== "cooking";
  if (post.id === request.source?.id) return false;
  const { askedAt } = request;
  return !askedAt || isInsider(request, post) || Date.parse(post.editedAt ?? post.createdAt) <= Date.parse(askedAt);
}

function postText(request: Request, post: Post): string {
  const { record } = post;
  const body = clipMiddle(
    visibleText(post.own ? (post.body.split(FOOTER_MARKER)[0] ?? "") : post.body),
    POST_CHARACTERS,
  );
  if (!post.own) return `**${post.author}:**\n${isInsider(request, post) ? body : untrusted(body)}`;
  const work = record?.branch && `Branch: ${record.branch}. Files: ${record.files?.join(", ")}`;
  return `**You, in an earlier run${record?.request ? `, asked ${JSON.stringify(record.request)}` : ""}:**\n${paragraphs(body, work)}`;
}

/** Hands out the thread's budget, in bytes, to whatever is fitted first. */
export class Budget {
  constructor(private left: number) {}

  /** Takes the last items that fit, and says how many did not. */
  latest<T>(items: T[], render: (item: T) => string): { text: string; dropped: number } {
    const kept: string[] = [];
    for (const item of items.toReversed()) {
      const text = render(item);
      const size = Buffer.byteLength(text) + 2;
      if (size > this.left) break;
      this.left -= size;
      kept.push(text);
    }
    return { text: kept.reverse().join("\n\n"), dropped: items.length - kept.length };
  }

  /** Takes a text, cut to a share of what is left. */
  share(text: string, share: number): string {
    const bytesPerCharacter = Buffer.byteLength(text) / text.length || 1;
    const fitted = clipMiddle(text, Math.floor((this.left * share) / bytesPerCharacter));
    this.left -= Buffer.byteLength(fitted);
    return fitted;
  }
}

export function commentsSection(request: Request, posts: Post[], unfetched: number, budget: Budget): string {
  const seen = posts.filter((post) => wasSeen(request, post));
  const { text, dropped } = budget.latest(seen, (post) => postText(request, post));
  const trimmed =
    dropped + unfetched > 0 && `(${plural(dropped + unfetched, "older comment")} trimmed. \`gh\` can show them.)`;
  return text || trimmed ? paragraphs("## Comments", trimmed, text) : "";
}

export function reviewThreadText(request: Request, { path, line, posts }: ReviewThread): string {
  const said = posts.filter((post) => wasSeen(request, post)).map((post) => postText(request, post));
  return paragraphs(`### ${path}${line ? `:${line}` : " (outdated)"}`, ...said);
}
