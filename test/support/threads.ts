import { say } from "./model/steps.js";

export const BOT = "github-actions[bot]";

/** A review's last reply. */
export const verdict = (text: string, findings: object[] = [], fixed?: string[]) =>
  say(
    [
      text,
      `\`\`\`json:findings\n${JSON.stringify(findings)}\n\`\`\``,
      fixed ? `\`\`\`json:fixed\n${JSON.stringify(fixed)}\n\`\`\`` : "",
    ].join("\n\n"),
  );

/** The first message that the model got. */
export const taskOf = (run): string => run.model.requests[0].messages[0].text;

/** The action's comments on an issue or pull request. */
export const repliesOn = (github, { number }) => github.comments(number).filter(({ author }) => author === BOT);

/** A file of `count` numbered lines, with some replaced. */
export const lines = (count: number, change: object = {}) =>
  Array.from({ length: count }, (_, i) => `${change[i + 1] ?? `  line ${i + 1}`}\n`).join("");

/** A last reply with an outcome block. */
export const endWith = (text: string, outcome: object) =>
  say(`${text}\n\n\`\`\`json:outcome\n${JSON.stringify(outcome)}\n\`\`\``);

/** A last reply with its outcome block. */
export const ending = (text: string, outcome: object) =>
  say(`${text}\n\n\`\`\`json:outcome\n${JSON.stringify({ status: "done", ...outcome })}\n\`\`\``);

/** A step of the model's that takes until the test releases it. */
export function heldStep(step) {
  let [reach, release] = [() => {}, () => {}];
  const reached = new Promise<void>((resolve) => (reach = resolve));
  const released = new Promise<void>((resolve) => (release = resolve));
  async function held() {
    reach();
    await released;
    return step;
  }
  return { reached, release, step: held };
}
