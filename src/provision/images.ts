import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Feature, Workplace } from "../edges/feature.js";
import { entryAt } from "../edges/sandbox/paths.js";
import { postsWithImages } from "./images/posts.js";
import { imageTools } from "./images/tools.js";

/** Without a config file in its home, the CLI would save generated images and downloads in the checkout. */
function keepImagesOutOfCheckout({ folders }: Workplace): void {
  const file = join(dirname(folders.cliArtifacts), "config.yaml");
  if (!entryAt(file)) writeFileSync(file, "{}\n", { flag: "wx" });
}

export const feature: Feature = {
  async start(workplace) {
    keepImagesOutOfCheckout(workplace);
    const tools = imageTools(workplace);
    const posts = postsWithImages(workplace.journal.state.request, workplace.thread);
    if (posts.length === 0) return tools;
    return { ...tools, ...(await (await import("./images/show.js")).showImages(workplace, posts)) };
  },
};
