// The commands that the action answers itself, with no model and no sandbox.

import { allPosts, type Thread } from "../github/thread.js";
import { minutesAllowed } from "../github/token.js";
import { dollars, paragraphs, plural } from "../lib/format.js";
import { bullets, code, codeList } from "../lib/markdown.js";
import { cannotComment, staleComments, withRecord, writeComment } from "../report/comment.js";
import { type Command, type NotRun, skip } from "../trigger/task.js";
import type { RunContext } from "./context.js";

function help({ config }: RunContext, { pull }: Thread): string {
  const say = (words: string) => code(`${config["trigger-phrase"]} ${words}`);
  const changes = config["enable-git-operations"] && !pull?.fork;
  const models = config["allowed-models"];
  const others = [...config["allowed-actors"], ...config["allowed-associations"]];
  const requests = [
    `${say("…")} ${changes ? "makes a change, or answers a question" : "answers a question, and changes nothing here"}.`,
    `${say("/plan …")} proposes a plan${changes ? `, and ${say("go ahead")} carries it out` : ""}.`,
    `${say("stop")} ends a run and delivers what there is.${changes ? " A correction during a run goes to its agent." : ""}`,
    `${say("/review")} reviews a pull request.`,
    `${say("/doctor")} checks that this workflow is set up right.`,
    config["record-demo"] && `${say("/demo")} records a pull request at work.`,
    `${say("/model NAME …")} uses ${models.length > 0 ? `one of ${codeList(models, 20)}` : "another model"}.`,
    config["trigger-label"] && `The label ${code(config["trigger-label"])} starts a run.`,
    config["trigger-assignee"] && `Assigning ${code(config["trigger-assignee"])} starts a run.`,
  ];
  const [cost, minutes] = [config["max-cost-usd"], minutesAllowed(config)];
  const limits = [plural(config["max-turns"], "turn"), minutes && plural(minutes, "minute"), cost && dollars(cost)];
  const facts = [
    `**Who may ask:** people with write access${others.length > 0 ? `, and ${codeList(others, 20)}` : ""}`,
    config.model && `**Model:** ${code(config.model)}`,
    changes && config["verify-command"] && `**Check:** ${code(config["verify-command"])}`,
    `**Limits:** ${limits.filter(Boolean).join(", ")}`,
  ];
  const lines = requests.filter((line): line is string => Boolean(line));
  return paragraphs(bullets(lines, lines.length), facts.filter(Boolean).join(" · "));
}

/** A run sees the comment for itself, so all that is left to say is that there is none. */
async function stop(run: RunContext, thread: Thread): Promise<string | undefined> {
  const posts = allPosts(thread);
  if (posts.some(({ record }) => record?.taken?.includes(run.task.requestId ?? ""))) return undefined;
  const cooking = posts.filter(({ record }) => record?.outcome === "cooking");
  return cooking.length > (await staleComments(run, thread)).length ? undefined : "No run is in progress here.";
}

/** Each returns its reply, or nothing if none is due. */
const ANSWERS: Record<
  Exclude<Command, "doctor">,
  (run: RunContext, thread: Thread) => string | undefined | Promise<string | undefined>
> = {
  help,
  stop,
};

/** A comment that is no run's result. Later runs do not read it. */
export async function postNotice(run: RunContext, text: string): Promise<void> {
  await writeComment(run, withRecord(run, { outcome: "notice" }, text)).catch((error) => {
    throw cannotComment(error);
  });
}

export async function answerCommand(run: RunContext, command: keyof typeof ANSWERS, thread: Thread): Promise<NotRun> {
  const answer = await ANSWERS[command](run, thread);
  if (answer) await postNotice(run, answer);
  return skip(`/${command} needs no agent.`);
}
