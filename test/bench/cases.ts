// Each case builds its thread on a fresh stage, and returns the run to time. `scale` is 1 or 10.
import { fix, plan, threeTodoFix } from "../support/jobs.js";
import { bash, read, say, together, write } from "../support/model/steps.js";
import { startRegistries } from "../support/registries.js";

export const times = <T>(length: number, make: (index: number) => T) =>
  Array.from({ length }, (_, index) => make(index));

const source = (name: string, lines: number) =>
  times(lines, (line) => `export const ${name}Limit${line} = (rate) => Math.round(rate * ${line + 1});\n`).join("");

export const repositoryFiles = (scale: number) =>
  Object.fromEntries(times(500 * scale, (n) => [`lib/part${n % 40}/module${n}.js`, source(`module${n}`, 20)]));

const REMARK = "I see this too on the latest release, with the default settings. The sum is off whenever b is not 0. ";

function discuss({ github }, on, comments: number) {
  times(comments, (n) =>
    github.comment(on, `${n}: ${REMARK.repeat(3)}`, { author: n % 2 ? "reporter" : "maintainer" }),
  );
  return on;
}

function pullOf(stage, scale: number) {
  const changed = times(8 * scale, (n) => [`lib/part${n % 40}/module${n}.js`, source(`renamed${n}`, 20)]);
  return discuss(stage, stage.github.openPull({ files: Object.fromEntries(changed) }), 5 * scale);
}

/** At ten times the size, the one read becomes ten. */
function fixAt(scale: number) {
  const more = times(scale - 1, (n) => read(`lib/part${n}/module${n}.js`));
  return threeTodoFix.with(1, together(threeTodoFix[1], ...more));
}

const mention = (stage, scale: number) => ({
  event: stage.mention("@infer fix this", discuss(stage, stage.github.openIssue(), scale === 1 ? 0 : 100)),
  script: fixAt(scale),
});

const command = (text: string, script?) => (stage, scale: number) => ({
  event: stage.mention(`@infer ${text}`, discuss(stage, stage.github.openIssue(), scale === 1 ? 0 : 100)),
  script,
});

const FINDINGS = [
  { path: "lib/part0/module0.js", line: 2, severity: "major", body: "Callers still use the old name." },
];

/** A review of that many new files, by a model that reads nothing else. */
export const reviewOf = (files: number) => (stage) => {
  const added = times(files, (n) => [`new/part${n % 40}/module${n}.js`, source(`added${n}`, 20)]);
  const pull = stage.github.openPull({ files: Object.fromEntries(added) });
  return { event: stage.github.events.pullRequest(pull), script: say("Fine.\n\n```json:findings\n[]\n```") };
};

export const CASES = {
  issue: mention,
  "follow-up": (stage, scale) => ({
    event: stage.mention("@infer fix add too", pullOf(stage, scale)),
    script: fixAt(scale),
  }),
  review: (stage, scale) => ({
    event: stage.github.events.pullRequest(pullOf(stage, scale)),
    inputs: { "review-inline": true },
    script: [
      read("lib/part0/module0.js"),
      say(`One problem.\n\n\`\`\`json:findings\n${JSON.stringify(FINDINGS)}\n\`\`\``),
    ],
  }),
  direct: (stage, scale) => ({
    event: stage.github.events.workflowDispatch(),
    inputs: { "direct-prompt": "Fix add()" },
    script: fixAt(scale),
  }),
  todos(stage, scale) {
    const names = times(4 * scale, (n) => `Add part ${n}`);
    const step = (n) => together(write(`part${n}.js`, source(`part${n}`, 20)), plan(names, (n + 1) * scale));
    const steps = times(4, step);
    return { event: stage.mention("@infer add the parts"), script: [plan(names, 0), ...steps, say("Added.")] };
  },
  "changed lines": (stage, scale) => ({
    event: stage.mention("@infer add limits"),
    script: [bash(`seq -f 'export const limit%.0f = 1;' ${2000 * scale} > limits.js`), say("Added.")],
  }),
  verify: (stage, scale) => ({ ...mention(stage, scale), inputs: { "verify-command": "node test.js" } }),
  /** The check fails the run unless every package was installed. */
  async "set-up"(stage, scale) {
    const registries = await startRegistries(stage.atEnd);
    const names = times(10 * scale, (n) => `part${n}`);
    const files = Object.fromEntries(times(20, (n) => [n ? `module${n}.js` : "index.js", source(`module${n}`, 20)]));
    for (const name of names) registries.npm(name, files);
    const dependencies = Object.fromEntries(names.map((name) => [name, "1.0.0"]));
    const manifest = { "package.json": JSON.stringify({ dependencies }) };
    stage.github.commit(
      "main",
      await registries.locked(manifest, "npm install --package-lock-only", "package-lock.json"),
    );
    const inputs = { "verify-command": `node test.js && ls node_modules/part${names.length - 1}` };
    return { ...mention(stage, scale), inputs, env: registries.env };
  },
  help: command("/help"),
  stop: command("stop"),
  doctor: command("/doctor", say("OK")),
  plan: command("/plan a fix", [read("src/add.js"), say("Correct the operator.")]),
  answers(stage, scale) {
    const pull = pullOf(stage, scale);
    const comment = (n) =>
      stage.github.reviewComment(pull, { path: `lib/part${n}/module${n}.js`, line: 2, body: "Why?" });
    const replies = times(3 * scale, comment).map(({ id }) => ({ thread: id, body: "Fixed.", resolve: true }));
    const answer = `Done.\n\n\`\`\`json:outcome\n${JSON.stringify({ status: "done", replies })}\n\`\`\``;
    return { event: stage.mention("@infer address these", pull), script: [...fix, say(answer)] };
  },
  repair(stage, scale) {
    const pull = pullOf(stage, scale);
    const log = `##[group]Run npm test\n${"ok 1 adds\n".repeat(2000 * scale)}TypeError: x is undefined\n##[error]exit 1\n`;
    times(2 * scale, (n) => stage.github.failCheck(`test (${n})`, log, { pull }));
    return {
      event: stage.github.events.workflowRun(pull),
      inputs: { "repair-ci": "all" },
      script: [...fix, say("Fixed.")],
    };
  },
  conflict(stage, scale) {
    const pull = pullOf(stage, scale);
    const changed = times(2 * scale, (n) => [`lib/part${n}/module${n}.js`, source(`other${n}`, 20)]);
    stage.github.commit("main", Object.fromEntries(changed));
    const script = [bash("git merge origin/main; git checkout --ours ."), say("Merged.")];
    return { event: stage.mention("@infer resolve the conflicts", pull), script };
  },
  backport(stage, scale) {
    stage.github.commit("release", { VERSION: "1\n" }, { from: "main" });
    const script = [
      bash("git fetch -q origin release && git switch -q -c backport origin/release"),
      ...fix,
      say("Done."),
    ];
    return { ...mention(stage, scale), script };
  },
  "dry run": (stage, scale) => ({ ...mention(stage, scale), inputs: { "dry-run": true } }),
  /** Main is killed with its last change uncommitted, and only the post step is timed. */
  post: (stage, scale) => ({
    ...mention(stage, scale),
    script: [...fixAt(scale).slice(0, 7), { hang: true }],
    killAt: 8,
  }),
};

export const notTriggered = (stage) => ({ event: stage.mention("Thanks, that works.") });

const MEGABYTE_FILE = times(1000, (line) => `${line} `.padEnd(1000, "data ")).join("\n");

export const hugeTranscript = {
  files: { "data.txt": MEGABYTE_FILE },
  build: (stage) => ({
    event: stage.mention("@infer what is in data.txt?"),
    script: [...times(100, () => together(read("data.txt"), read("data.txt"))), say("Numbers and words.")],
  }),
};
