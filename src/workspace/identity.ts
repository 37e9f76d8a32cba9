import type { Config } from "../config/config.js";
import type { Identity } from "../edges/git.js";
import type { GitHub } from "../edges/github.js";
import type { Job } from "../edges/job.js";
import { log } from "../edges/log.js";
import { messageOf } from "../values/error.js";

const ACTIONS_BOT = { slug: "github-actions", id: 41898282 };

/** The bot that authors the commits. */
export async function commitIdentity(github: GitHub, job: Job, config: Config): Promise<Identity> {
  const bot = ({ slug, id }: typeof ACTIONS_BOT) => ({
    name: `${slug}[bot]`,
    email: `${id}+${slug}[bot]@users.noreply.${new URL(job.serverUrl).hostname}`,
  });
  const slug = config["github-app-slug"];
  if (!slug) return bot(ACTIONS_BOT);
  try {
    const lookUp = () => github.rest<{ id: number }>("GET /users/{username}", { username: `${slug}[bot]` });
    return bot({ slug, id: config["github-app-user-id"] ?? (await lookUp()).id });
  } catch (error) {
    log.warning(`github-app-slug: ${slug}[bot] was not found, so github-actions[bot] commits. ${messageOf(error)}`);
    return bot(ACTIONS_BOT);
  }
}
