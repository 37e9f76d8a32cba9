import type { Request } from "./request.js";
import type { Post } from "./thread.js";

const INSIDERS = ["OWNER", "MEMBER", "COLLABORATOR"];

export const isInsider = (request: Request, { author, association }: Pick<Post, "author" | "association">) =>
  INSIDERS.includes(association) || author === request.actor?.login;

/** Whether the person who asked could see this post, other than the request itself. */
export function wasSeen(request: Request, post: Post): boolean {
  if (post.own) return post.record?.outcome !== "refused" && post.record?.outcome !== "cooking";
  if (post.id === request.source?.id) return false;
  const { askedAt } = request;
  return !askedAt || isInsider(request, post) || Date.parse(post.editedAt ?? post.createdAt) <= Date.parse(askedAt);
}
