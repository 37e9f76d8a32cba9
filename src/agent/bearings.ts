// What a model would spend its first turns finding out. The limits keep it under 600 tokens, the template aside.

import type { Env } from "../config/job.js";
import { listFolders, readTexts } from "../git/objects.js";
import type { Thread } from "../github/thread.js";
import { workflowsAmong } from "../github/workflows.js";
import { clip, firstThatFit, oneLine, parseJson } from "../lib/format.js";
import { withUnixLineEnds } from "../lib/markdown-parser.js";
import type { PlannedRun } from "../run/context.js";
import { hostPath, isProgram } from "../sandbox/host.js";
import { isDependencyFile } from "../workspace/projects.js";
import { continuesDraft } from "../workspace/state.js";
import { describeBearings } from "./prompts.js";

const TREE_CHARACTERS = 600;
const TESTING_CHARACTERS = 450;

const SUBJECT_CHARACTERS = 72;
const TEMPLATE_CHARACTERS = 6000;

const LISTED = ["", ".github/", ".github/workflows/", ".github/PULL_REQUEST_TEMPLATE/", "docs/"];
const CONTRIBUTING = /^(\.github\/|docs\/)?contributing(\.\w+)?$/i;
const TEMPLATE = /^(\.github\/|docs\/)?pull_request_template(\.\w+|\/.+\.md)?$/i;

const CHECK_NAME = "(?:test|lint|check|type-?check|types|verify|vet|format|fmt|build)";
const RECIPE = new RegExp(`^ {0,2}(${CHECK_NAME}s?)(?: [\\w *+='"]*)?:(?!=)`, "gm");
const RECIPE_RUNNERS: Record<string, string> = { makefile: "make", justfile: "just", "taskfile.yml": "task" };
const NODE_RUNNERS = { "pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun" };
/** A line of a step's script, as opposed to a key, a comment or a line with an expression. */
const SCRIPT_LINE = /^ *(?:- +)?(?:run: +)?([a-z.][\w./-]* (?:(?!\$\{\{|: ).)*|pytest|mypy)$/gm;
const RUNS_TESTS =
  /(?<!\w\/)\b(test|tests|pytest|unittest|rspec|phpunit|jest|vitest|ctest|nextest|gotestsum|verify|make (all|check|ci))\b/;
const RUNS_BUILD = /^(npm|pnpm|yarn|bun|npx|make) .*\b(build|compile)\b/;
const RUNS_LINTER = /\b(lint|fmt|gofmt|vet|clippy|ruff|flake8|mypy|pyright|black|eslint|prettier|tsc|rubocop)\b/;
/** tox and nox make environments of their own, for which the agent has no network. */
const NO_CHECK = /^(echo|if|test|cd) |\b(install|add|publish|deploy|upload|push|tox|nox|miri)\b|bench(?!es)|\\$/;

/** A job or a step for a nightly compiler fails on the runner's own. */
const withoutNightly = (workflow: string) =>
  workflow
    .split(/^(?= {2}[\w-]+: *$)/m)
    .filter((job) => !/@nightly|toolchain: ["']?nightly/.test(job))
    .flatMap((job) => job.split(/^(?= *- )/m))
    .filter((step) => !/== ["']nightly|\+nightly/.test(step))
    .join("");

/** A variable at the end of a command holds further options. */
const withoutLastVariable = (workflow: string) => workflow.replace(/ \$\{\{ env\.\w+ \}\}$/gm, "");

const unquoted = (workflow: string) => workflow.replace(/(?<=run: )(["'])([^"'\n]*)\1$/gm, "$2");

function nodeScripts(manifest: string | undefined, names: string[]): string[] {
  const { scripts } = (parseJson(manifest ?? "") ?? {}) as { scripts?: object };
  const runner = Object.entries(NODE_RUNNERS).find(([lockFile]) => names.includes(lockFile))?.[1] ?? "npm";
  return Object.entries(scripts ?? {})
    .filter(([name]) =>
      new RegExp(`^${CHECK_NAME}(:check|:ci)?$|^(test|lint):(?!dev|watch|ui|debug|fix|staged|serve$)`).test(name),
    )
    .filter(([name, script]) => name === "test" || !/ --write\b/.test(String(script)))
    .sort(([a], [b]) => Number(b === "test") - Number(a === "test") || a.length - b.length)
    .map(([name, script]) => `${runner} run ${name}${name === "test" ? ` (${oneLine(String(script), 80)})` : ""}`);
}

const NOT_FOR_THE_AGENT = /VALGRIND|SANITI|[AMT]SAN|COVERAGE|FUZZ|DOC/;

/** CI's own lines have variables, and a `make` that is meant for the build's folder. Its options often add the tests. */
function cmakeCommand(workflows: string): string {
  const options = new Set(workflows.match(/-D\w+=(ON|TRUE|1)\b/gi)?.filter((one) => !NOT_FOR_THE_AGENT.test(one)));
  const configure = ["cmake -B /tmp/build", ...[...options].slice(0, 5)].join(" ");
  return `${configure} && cmake --build /tmp/build -j2 && ctest --test-dir /tmp/build --output-on-failure`;
}

/** The commands by which the project tests itself, with those that its CI runs first, and in its order. */
export function testCommands(texts: Map<string, string>, names: string[]): string[] {
  const matchesIn = (path: string, pattern: RegExp, tidy = (text: string) => text) =>
    [...tidy(withUnixLineEnds(texts.get(path) ?? "")).matchAll(pattern)].map(([, found = ""]) => found);
  const workflows = workflowsAmong([...texts.keys()]);
  const allOfCi = workflows.map((path) => texts.get(path)).join("\n");
  if (names.includes("CMakeLists.txt") && /\bctest\b|\bcmake [-.$]/.test(allOfCi) && !names.some(isDependencyFile))
    return [cmakeCommand(allOfCi)];
  const inCi = workflows
    .flatMap((path) => matchesIn(path, SCRIPT_LINE, (text) => withoutLastVariable(unquoted(withoutNightly(text)))))
    // What helps in a job's log would flood a tool's result, and a report would have to be deleted again.
    .map((line) =>
      line.trim().replace(/ (--verbose|-v+|--if-present|--?(coverprofile|cov-report|junit-?xml)[= ]\S+)(?= |$)/g, ""),
    )
    .filter((line) => line.length <= 100 && !NO_CHECK.test(line));
  const firstOf = (kind: RegExp, lines = inCi) => [...new Set(lines.filter((line) => kind.test(line)))].slice(0, 3);
  const tests = firstOf(RUNS_TESTS);
  // The packages of a monorepo often import each other's built files.
  const builds = firstOf(RUNS_BUILD, inCi.slice(0, Math.max(0, inCi.indexOf(tests[0] ?? "")))).slice(-1);
  const recipes = [...texts.keys()].flatMap((path) => {
    const runner = RECIPE_RUNNERS[path.toLowerCase()];
    return runner ? matchesIn(path, RECIPE).map((name) => `${runner} ${name}`) : [];
  });
  const scripts = nodeScripts(texts.get("package.json"), names);
  const asScript = (line: string) =>
    scripts.find((script) => `${script} (`.startsWith(`${line.replace(/ (run )?/, " run ")} (`)) ?? line;
  const ofCi = [...builds, ...tests, ...firstOf(RUNS_LINTER)].map(asScript);
  return [...new Set([...ofCi, ...scripts, ...recipes])];
}

/** Hosted runners have make, but neither just nor task. */
const missingRunners = (names: string[], env: Env) =>
  names
    .flatMap((name) => RECIPE_RUNNERS[name.toLowerCase()] ?? [])
    .filter((runner) => !hostPath(env.PATH).some((folder) => isProgram(`${folder}/${runner}`)));

function within(items: string[], most: number, separator: string): string {
  const shown = firstThatFit(items, most, (item) => item.length + separator.length);
  return [...shown, ...(shown.length < items.length ? [`${items.length - shown.length} more`] : [])].join(separator);
}

/** The files are the trusted commit's. */
export async function findBearings({ hostGit, plan, job }: PlannedRun, thread: Thread): Promise<string> {
  const writes = plan.route !== "none";

  const names = await listFolders(hostGit, plan.trusted, LISTED);
  // git lists a folder's files in place of the folder that was asked for.
  const top = [...new Set(names.map((name) => name.replace(/\/.*/s, "/")))];
  const rank = (name: string) => Number(!name.endsWith("/")) + 2 * Number(name.startsWith("."));
  // A finished description has the template's form already.
  const describes = plan.route === "own" && (!plan.pull || continuesDraft(plan));
  const template = describes ? names.find((name) => TEMPLATE.test(name)) : undefined;
  const texts = await readTexts(hostGit, plan.trusted, [
    ...names.filter((name) => name === template || name === "package.json" || name.toLowerCase() in RECIPE_RUNNERS),
    ...workflowsAmong(names),
  ]);
  return describeBearings({
    branch: writes ? `${plan.branch}, for ${plan.base} (here origin/${plan.base})` : "",
    // Names that a pull request chose do not belong in the system prompt.
    treeOf: plan.start === plan.trusted ? "the tree" : "the base's tree",
    tree: within(
      top.sort((a, b) => rank(a) - rank(b)),
      TREE_CHARACTERS,
      " ",
    ),
    subjects: (writes ? thread.subjects : []).map((subject) => oneLine(subject, SUBJECT_CHARACTERS)),
    testing: plan.fork ? "" : within(testCommands(texts, names), TESTING_CHARACTERS, "; "),
    missing: missingRunners(names, job.env),
    contributing: writes ? names.find((name) => CONTRIBUTING.test(name)) : undefined,
    template: clip(texts.get(template ?? "")?.trim() ?? "", TEMPLATE_CHARACTERS),
  });
}
