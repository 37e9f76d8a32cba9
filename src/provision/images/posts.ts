import type { Request } from "../../values/request.js";
import { wasSeen } from "../../values/seen.js";
import type { Thread } from "../../values/thread.js";

export interface ImagePost {
  /** As the person who asked saw it. */
  body: string;
  /** Where GitHub may have it, under the repository's REST path. None for a direct prompt. */
  paths: string[];
  /** Other people's comments are full of badges and charts, so only their uploads count. */
  uploadsOnly: boolean;
}

const MAY_HOLD_IMAGE = /!\[|<img\b|\/user-attachments\/assets\//i;

/** The posts that may show an image, the most relevant first: the request, the description, then the newest. */
export function postsWithImages(request: Request, thread: Thread): ImagePost[] {
  const { subject, source } = request;
  const pathOf = (type: NonNullable<Request["source"]>["type"], id?: number) =>
    ({
      issue: `issues/${subject?.number}`,
      comment: `issues/comments/${id}`,
      review: `pulls/${subject?.number}/reviews/${id}`,
      "review-comment": `pulls/comments/${id}`,
    })[type];
  const onLines = thread.reviewThreads
    .filter(({ resolved, posts }) => !resolved || posts[0]?.id === request.line?.rootId)
    .flatMap(({ posts }) => posts.map((post) => ({ post, paths: [pathOf("review-comment", post.id)] })));
  // The conversation mixes comments and reviews.
  const inConversation = thread.posts.map((post) => ({
    post,
    paths: [pathOf("comment", post.id), ...(subject?.isPull ? [pathOf("review", post.id)] : [])],
  }));
  const comments = [...inConversation, ...onLines]
    .filter(({ post }) => !post.own && wasSeen(request, post))
    .sort((a, b) => b.post.createdAt.localeCompare(a.post.createdAt));
  return [
    { body: request.text, paths: source ? [pathOf(source.type, source.id)] : [], uploadsOnly: false },
    { body: subject?.body ?? "", paths: [pathOf("issue")], uploadsOnly: false },
    ...comments.map(({ post, paths }) => ({ body: post.body, paths, uploadsOnly: true })),
  ].filter(({ body }) => MAY_HOLD_IMAGE.test(body));
}
