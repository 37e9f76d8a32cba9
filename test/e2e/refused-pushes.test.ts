// What GitHub may refuse, and the kinds of file that each way of delivering must keep.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { has } from "../support/capabilities.js";
import {
  ANY_COMMAND,
  after,
  applyPatch,
  artifactService,
  changedOn,
  draftOpened,
  gitIn,
  resultOf,
  shell,
} from "../support/delivered.js";
import { FIXED, fix, plan, STEPS } from "../support/jobs.js";
import { say, write } from "../support/model/steps.js";
import { scene } from "../support/scene.js";

const BRANCH = "fix/issue-1";
const WORKFLOW = ".github/workflows/ci.yml";
const justFix = [...fix, say("Fixed.")];

/** Also gives the files of the patch's artifact. */
async function runWithArtifacts(s, options) {
  const service = await artifactService();
  const run = await s.run({ event: options.event ?? s.mention("@infer fix"), env: service.env, ...options });
  return { ...run, patch: [...service.artifacts.values()][0] };
}

test("a workflow change comes as a patch that applies on the rest", async () => {
  const s = await scene({ files: { [WORKFLOW]: "on: push\n" } });
  const script = [shell(`echo "name: CI" >> ${WORKFLOW}`), plan(STEPS.slice(0, 1), 1), ...justFix];
  const run = await runWithArtifacts(s, { inputs: ANY_COMMAND, script });
  expect(changedOn(s, BRANCH)).toEqual(["src/add.js"]);
  expect(applyPatch(s, run.patch, BRANCH).git("show", `HEAD:${WORKFLOW}`)).toBe("on: push\nname: CI");
  expect(resultOf(s)).toMatch(/may not push changes to workflow files[\s\S]*git am workflows.patch/);
  expect([s.github.pulls[0].draft, run.outputs.status]).toEqual([true, "stopped-early"]);
});

test("with signed commits too, and the run fails if the patch is all there is", async () => {
  const s = await scene();
  const run = await runWithArtifacts(s, {
    inputs: { "sign-commits": true },
    script: [write(WORKFLOW, "on: push\n"), say("Added.")],
  });
  expect([s.github.branches(), s.github.pulls, run.exitCode]).toEqual([["main"], [], 1]);
  expect(applyPatch(s, run.patch).git("show", `HEAD:${WORKFLOW}`)).toBe("on: push");
});

test("a person's branch never gets the work without its workflow changes", async () => {
  const s = await scene();
  const pull = s.github.openPull();
  const { headSha } = pull;
  const run = await runWithArtifacts(s, {
    event: s.mention("@infer fix", pull),
    script: [write(WORKFLOW, "on: push\n"), ...justFix],
  });
  expect([s.github.sha("feature"), run.outputs.status]).toEqual([headSha, "stopped-early"]);
  expect(applyPatch(s, run.patch, run.outputs.branch).git("diff", "--name-only", headSha)).toBe(
    `${WORKFLOW}\nsrc/add.js`,
  );
});

test("a signed merge of the base stays a merge when the same bot made the base's last commit", async () => {
  const s = await scene();
  const pull = s.github.openPull();
  s.github.commit("main", { VERSION: "2\n" });
  const bot = ["-c", "user.email=41898282+github-actions[bot]@users.noreply.127.0.0.1"];
  s.github.git(
    "update-ref",
    "refs/heads/main",
    s.github.git(...bot, "commit-tree", "main^{tree}", "-p", "main^", "-m", "Release"),
  );
  const inputs = { ...ANY_COMMAND, "sign-commits": true };
  await s.run({
    event: s.mention("@infer merge main", pull),
    inputs,
    script: [shell("git merge origin/main"), say("Merged.")],
  });
  expect(s.github.sha("feature^2")).toBe(s.github.sha("main"));
  expect(s.github.git("log", "-1", "--format=%ce", "main")).toMatch(/^41898282/);
});

test("the git that pushes takes no program folder from the checkout", async () => {
  const s = await scene();
  await s.run({ event: s.mention("@infer fix"), env: { GIT_EXEC_PATH: join(s.workspace, "src") }, script: justFix });
  expect(s.github.file(BRANCH, "src/add.js")).toContain(FIXED);
});

const ODD_FILES = String.raw`
printf '#!/bin/sh\n' > run.sh; chmod +x run.sh test.js
ln -s src/add.js link
printf '\0\1\377' > blob.bin
printf 'one\r\n2\r\n' > dos.txt
printf '\357\273\277marked\n' > 'naïve name.txt'
printf 'caf\351\n' > latin1.txt
: > empty
rm -r folder README.md; echo file > folder
git update-index --cacheinfo 160000,${"2".repeat(40)},vendor`;

const ODD_BYTES = {
  "run.sh": ["100755", "#!/bin/sh\n"],
  link: ["120000", "src/add.js"],
  "blob.bin": ["100644", "\0\x01\xff"],
  "dos.txt": ["100644", "one\r\n2\r\n"],
  "naïve name.txt": ["100644", "\xef\xbb\xbfmarked\n"],
  "latin1.txt": ["100644", "caf\xe9\n"],
  empty: ["100644", ""],
  folder: ["100644", "file\n"],
};

test("bytes and modes are the same after a push, signed commits and a patch", async () => {
  const s = await scene({
    files: { "dos.txt": "one\r\ntwo\r\n", "folder/file": "x\n", vendor: { submodule: "1".repeat(40) } },
  });
  const options = { inputs: ANY_COMMAND, script: [shell(ODD_FILES), say("Done.")] };
  await s.run({ event: s.mention("@infer do it"), ...options });
  for (const [path, [mode, bytes]] of Object.entries(ODD_BYTES)) {
    expect([
      s.github.git("ls-tree", BRANCH, path).slice(0, 6),
      s.github.bytes(BRANCH, path).toString("latin1"),
    ]).toEqual([mode, bytes]);
  }
  expect(s.github.git("ls-tree", BRANCH, "README.md", "test.js", "vendor")).toMatch(
    /^100755 .*\n160000 commit 2{40}\tvendor$/,
  );
  const tree = s.github.git("rev-parse", `${BRANCH}^{tree}`);

  const signed = await s.run({
    event: s.mention("@infer do it"),
    ...options,
    inputs: { ...ANY_COMMAND, "sign-commits": true },
  });
  expect(s.github.git("rev-parse", `${signed.outputs.branch}^{tree}`)).toBe(tree);
  expect(s.github.verifiedCommits).toContain(s.github.sha(signed.outputs.branch));

  s.github.fault({ match: ({ query }) => query.service === "git-receive-pack", status: 403, times: "always" });
  const refused = await runWithArtifacts(s, options);
  expect(applyPatch(s, refused.patch).git("rev-parse", "HEAD^{tree}")).toBe(tree);
  expect(resultOf(s)).toMatch(/Failed[\s\S]*`contents: write`[\s\S]*git am work.patch/);
  expect([refused.exitCode, refused.outputs.branch]).toEqual([1, ""]);
});

test.skipIf(!has("git-lfs")).for(["push", "signed", "patch"])("an LFS file's content is kept by a %s", async (way) => {
  const s = await scene({ files: { ".gitattributes": "*.psd filter=lfs diff=lfs merge=lfs -text\n" } });
  if (way === "patch") s.github.settings.protectedBranches = [BRANCH, "infer/issue-1-7001"];
  const run = await runWithArtifacts(s, {
    checkout: { lfs: true },
    inputs: { "sign-commits": way === "signed" },
    script: [write("logo.psd", "Many layers.\n"), say("Drawn.")],
  });
  const pointer =
    way === "patch" ? applyPatch(s, run.patch).git("show", "HEAD:logo.psd") : s.github.file(BRANCH, "logo.psd");
  const [, id] = /^oid sha256:(\w+)$/m.exec(pointer);
  const content =
    way === "patch" ? run.patch[`lfs/objects/${id.slice(0, 2)}/${id.slice(2, 4)}/${id}`] : s.github.lfsObjects.get(id);
  expect(String(content)).toBe("Many layers.\n");
});

test("changes inside a submodule, committed there or not, come as a patch and leave its pointer alone", async () => {
  const s = await scene();
  const library = s.github.addRepository("acme/library", { "lib.txt": "one\n" });
  const modules = `[submodule "lib"]\n\tpath = lib\n\turl = ${library.url}\n`;
  s.github.commit("main", { ".gitmodules": modules, lib: { submodule: library.sha("main") } });
  const run = await runWithArtifacts(s, {
    checkout: { submodules: true },
    inputs: ANY_COMMAND,
    script: [shell("cd lib; echo two >> lib.txt; git commit -qam Two; echo new > new.txt"), ...justFix],
  });
  expect(changedOn(s, BRANCH)).toEqual(["src/add.js"]);
  expect(String(run.patch["submodules.patch"])).toMatch(/b\/lib\/lib.txt[\s\S]*\+two[\s\S]*b\/lib\/new.txt/);
  expect(resultOf(s)).toContain("inside a submodule");
});

test("where Actions may not open pull requests there is a link, and a follow-up uses the same branch", async () => {
  const s = await scene();
  s.github.settings.canCreatePulls = false;
  const run = await s.run({ event: s.mention("@infer fix"), script: justFix });
  expect(resultOf(s)).toContain("Allow GitHub Actions to create and approve pull requests");
  expect(resultOf(s)).toContain(`${s.github.repoUrl}/compare/main...${BRANCH}?expand=1`);
  expect(run.outputs).toMatchObject({ status: "stopped-early", branch: BRANCH, "pr-url": "" });

  s.github.settings.canCreatePulls = true;
  await s.run({
    event: s.mention("@infer add notes", { number: 1 }),
    script: [write("NOTES.md", "Notes.\n"), say("Added.")],
  });
  expect(s.github.pulls).toMatchObject([{ head: BRANCH, draft: false }]);
  expect(changedOn(s, BRANCH)).toEqual(["NOTES.md", "src/add.js"]);
});

test("without drafts, an unfinished pull request says WIP until a follow-up finishes it", async () => {
  const s = await scene();
  s.github.settings.draftsSupported = false;
  await s.run({ event: s.mention("@infer fix"), inputs: { "max-turns": 3 }, script: [...fix, plan(STEPS, 1)] });
  expect(s.github.pulls).toMatchObject([{ title: "WIP: Fix #1: add() gives the wrong sum" }]);
  expect(resultOf(s)).toContain("this repository has no drafts");
  await s.run({
    event: s.mention("@infer go on", { number: 1 }),
    script: [write("NOTES.md", "Notes.\n"), say("Done.")],
  });
  expect(s.github.pulls).toMatchObject([{ title: "Fix #1: add() gives the wrong sum" }]);
});

test("a token that expires stops the spending, and all the work is kept as a patch", async () => {
  const s = await scene();
  const expire = () => draftOpened(s).then(() => Object.assign(s.github.settings, { tokenExpired: true }));
  const script = [...fix, plan(STEPS, 1), after(expire, write("NOTES.md", "Notes.\n")), plan(STEPS, 2), { hang: true }];
  const run = await runWithArtifacts(s, { script });
  expect(applyPatch(s, run.patch).git("diff", "--name-only", "origin/main")).toBe("NOTES.md\nsrc/add.js");
  expect(run.summary).toMatch(/no longer accepts `github-token`[\s\S]*git am work.patch/);
  expect([run.exitCode, run.postExitCode, run.outputs.status]).toEqual([1, 0, "failed"]);
});

test("a read-only token fails before any spend, and a direct run's patch is in the summary", async () => {
  const s = await scene();
  s.github.settings.readOnly = true;
  const asked = await s.run({ event: s.mention("@infer fix"), script: justFix });
  expect([asked.exitCode, asked.model.requests]).toEqual([1, []]);
  expect(asked.log).toContain("`issues: write`");

  const direct = await s.run({
    event: s.github.events.workflowDispatch(),
    inputs: { "direct-prompt": "Fix add" },
    script: justFix,
  });
  const [, patch] = /```diff\n([\s\S]*?)\n```/.exec(direct.summary);
  const { folder } = applyPatch(s, { "work.patch": Buffer.from(`${patch}\n`) });
  expect(readFileSync(join(folder, "src/add.js"), "utf8")).toContain(FIXED);
  expect([direct.exitCode, gitIn(direct.workspace)("status", "--porcelain")]).toEqual([1, ""]);
});

test.for([
  ["a rule", (github) => github.settings.protectedBranches.push(BRANCH), "Protected branch update failed"],
  ["a new branch named fix", (github) => github.commit("fix", {}), "refused the push"],
])("when %s keeps the work from its branch, it goes to a side branch", async ([, block, reason]) => {
  const s = await scene();
  const script = [after(() => block(s.github), justFix[0]), ...justFix.slice(1)];
  const run = await s.run({ event: s.mention("@infer fix"), script });
  expect(s.github.file(`infer/issue-1-${run.runId}`, "src/add.js")).toContain(FIXED);
  expect(resultOf(s)).toContain(reason);
  expect(resultOf(s)).toContain(`/compare/main...infer/issue-1-${run.runId}`);
});
