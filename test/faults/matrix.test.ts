// `npm run faults` runs every case. FAULTS_SEED picks other random moments.
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { applyPatch, forcePushes, ownComments, resultOf } from "../support/delivered.js";
import { allCases, type Case, quickCases } from "./cases.js";
import { JOBS } from "./jobs.js";
import { EDITS, play } from "./play.js";

const seed = Number(process.env.FAULTS_SEED ?? 1);
const everything = process.env.FAULTS === "all";

type Played = Awaited<ReturnType<typeof play>>;

/** The edits that one place holds: a branch that the comment names, or the patch. */
function editsKept({ stage, artifacts, made }: Played): string[] {
  const { github } = stage;
  const [patch] = artifacts.values();
  if (patch) {
    const [, base] = /Apply it on (\w+)/.exec(resultOf(stage)) ?? [];
    const { git } = applyPatch(stage, patch, base);
    return made.filter((name) => `${git("show", `HEAD:${name}`)}\n` === EDITS[name]);
  }
  const [, branch = "main"] = /"branch":"(.+?)"/.exec(resultOf(stage)) ?? [];
  return made.filter((name) => github.file(branch, name) === EDITS[name]);
}

async function expectNothingLost(played: Played, { fault, interrupt, filler }: Partial<Case> = {}) {
  const { stage, run, found, made } = played;
  const { github } = stage;
  const comments = ownComments(stage);
  expect(editsKept(played), "the edits").toEqual(made);
  expect(github.pulls.length, "pull requests").toBeLessThanOrEqual(1);
  expect(comments.length, "comments").toBeLessThanOrEqual(1);
  expect(resultOf(stage)).not.toContain("I'm cooking");
  if (run.model.requests.length > 0) expect(resultOf(stage)).toContain("Infer Result");
  expect(github.sha("main"), "the default branch").toBe(found.main);
  expect(forcePushes(stage), "force-pushes").toEqual([]);
  expect(played.config, "git config").toEqual(found.config);
  expect(run.postExitCode).toBe(0);
  expect(run.outputHeld).toBe(false);
  await expect.poll(run.survivors, { message: "processes" }).toEqual([]);
  expect(readdirSync(stage.temp).filter((name) => name.startsWith("infer-"))).toEqual([]);

  const [pull] = github.pulls;
  if (pull && !pull.draft && github.pushes.some(({ ref }) => ref === `refs/heads/${pull.head}`)) {
    expect(resultOf(stage), "ready only when checked").toContain(`passed on ${pull.headSha.slice(0, 7)}`);
  }
  if (fault?.times !== "always") expect(github.branches().join()).not.toContain("infer/wip");
  if (filler)
    expect([run.outputs.status, made.length, resultOf(stage)], run.log.slice(-3000)).toEqual([
      "failed",
      2,
      expect.stringContaining("disk is full"),
    ]);
  // A fault that passes by itself must cost nothing at all.
  else if (!interrupt && fault?.times !== "always" && fault?.status !== 403) {
    expect([run.outputs.status, pull?.draft, made.length]).toEqual(["success", false, 2]);
  }
}

test.for(everything ? JOBS : JOBS.slice(0, 1))(
  "undisturbed, the job $name makes only calls that the matrix knows",
  async (job) => {
    const played = await play({ name: job.name, job });
    await expectNothingLost(played);
    const known = JOBS.flatMap(({ calls }) => calls);
    const others = played.stage.github.requests.filter((request) => !known.some((call) => call.is(request)));
    // How often a run looks for new comments depends on how long it lasts. hand-over.test.ts disturbs those looks.
    const isLook = ({ method, path }) => method === "GET" && /\/(comments|reviews)$/.test(path);
    expect(others.filter((request) => !request.path.endsWith("/git-upload-pack") && !isLook(request))).toEqual([]);
  },
);

test("the full matrix has at least 200 cases", () => {
  expect(new Set(allCases(seed).map(({ name }) => name)).size).toBeGreaterThanOrEqual(200);
});

for (const one of everything ? allCases(seed) : quickCases(seed)) {
  test(one.name, async () => {
    const played = await play(one);
    expect(played.disturbed, "the case took effect").toBe(true);
    await expectNothingLost(played, one);
  });
}
