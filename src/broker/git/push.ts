import type { Workplace } from "../../edges/feature.js";
import type { CommandResult } from "../../values/addition.js";

/** What a `git push` comes to, whichever refs it named. The action alone knows where and when the work may go. */
export async function landPush(workplace: Workplace): Promise<CommandResult> {
  const { plan, journal } = workplace;
  if (plan.route === "none") return { code: 1, output: "This run only reads, so it cannot push.\n" };
  await workplace.checkpoint();
  const { tip, heads } = journal.state;
  const branch = Object.keys(heads).find((name) => heads[name]?.local === tip);
  const output =
    branch && plan.route === "own"
      ? `The action has pushed your work to this run's branch, ${branch}.\n`
      : "The action will push your work when you have finished.\n";
  return { code: 0, output };
}
