// Runs the built action on a sample repository, against a GitHub stand-in on this machine.
import { mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { describeCapabilities } from "../test/support/capabilities.js";
import { createStage, type Stage } from "../test/support/stage.js";
import { realModel, scriptedModel } from "./demo-model.js";

const USAGE = `Usage: npm run demo -- [--model provider/name] [--prompt text] [--save folder] [--log]

  --model   Call a real model. Its key comes from the environment, such as ANTHROPIC_API_KEY.
  --prompt  What to ask that model, after "@infer".
  --save    Write each state of the comment to this folder.
  --log     Also print the job's log.`;

function readOptions() {
  const text = { type: "string" } as const;
  const flag = { type: "boolean" } as const;
  const { values } = parseArgs({ options: { model: text, prompt: text, save: text, log: flag, help: flag } });
  if (values.prompt && !values.model) throw new Error("--prompt needs --model, as the scripted model cannot read.");
  return values;
}

const show = (title: string, text: string) => console.log(`\n${`── ${title} `.padEnd(80, "─")}\n${text.trim()}`);

/** Markdown as a reader sees it, without the hidden records. */
const visible = (body: string) => body.replace(/<!--.*?-->\n?/gs, "").replace(/\n{3,}/g, "\n\n");

/** Returns a function that prints the states of the action's comment that it has not printed yet. */
function commentPrinter({ github }: Stage, issue: number, folder?: string) {
  let printed = 0;
  if (folder) mkdirSync(folder, { recursive: true });
  return () => {
    const [, reply] = github.comments(issue);
    for (const body of reply?.history.slice(printed) ?? []) {
      show(printed++ === 0 ? "The action replies" : "The comment changes", visible(body));
      if (folder) writeFileSync(join(folder, `comment-${String(printed).padStart(2, "0")}.md`), body);
    }
  };
}

async function demo(stage: Stage, options: ReturnType<typeof readOptions>): Promise<number> {
  const { github } = stage;
  const { description, inputs, ...model } = options.model ? realModel(options.model, process.env) : scriptedModel;
  console.log([...describeCapabilities(), `Model: ${description}`, "GitHub: a stand-in on this machine"].join("\n"));

  const issue = github.openIssue();
  const request = `@infer ${options.prompt?.replace(/^@infer\s+/, "") ?? "fix this"}`;
  show(`Issue #${issue.number}: ${issue.title}`, `${issue.body}\n\nA maintainer comments: ${request}`);
  // npm runs scripts in the package's folder, and keeps the caller's in INIT_CWD.
  const folder = options.save && resolve(process.env.INIT_CWD ?? "", options.save);
  const printComment = commentPrinter(stage, issue.number, folder);
  const watching = setInterval(printComment, 50).unref();
  const running = await stage.start({
    ...model,
    event: stage.mention(request, issue),
    inputs: { "verify-command": "node test.js", "bash-allow-append": "node,npm test", ...inputs },
    onLine: options.log ? (line) => console.log(`log: ${line}`) : undefined,
  });
  process.once("SIGINT", () => running.cancel());
  const run = await running.finished;
  clearInterval(watching);
  printComment();

  for (const pull of github.pulls) {
    const range = `${pull.base}..${pull.head}`;
    const state = `${pull.head} → ${pull.base}, ${pull.draft ? "a draft" : "ready for review"}`;
    show(`Pull request #${pull.number}: ${pull.title}`, `${state}\n\n${visible(pull.body)}`);
    show("Its commits", github.git("log", "--reverse", "--format=%h %s (%an)", range));
    show("Its diff", github.git("diff", range));
  }
  if (run.exitCode !== 0 && !options.log) show("The job's log", run.log);
  return run.exitCode ?? 1;
}

let stage: Stage | undefined;
try {
  const options = readOptions();
  if (options.help) console.log(USAGE);
  else {
    stage = await createStage({ validate: false });
    process.exitCode = await demo(stage, options);
  }
} catch (error) {
  console.error(`${error instanceof Error ? error.message : error}\n\n${USAGE}`);
  process.exitCode = 1;
} finally {
  await stage?.close();
}
