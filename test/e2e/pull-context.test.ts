import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { has } from "../support/capabilities.js";
import { bash, say } from "../support/model/steps.js";
import { scene } from "../support/scene.js";
import { taskOf } from "../support/threads.js";

const logOf = (name) => readFileSync(`test/fixtures/job-logs/${name}.txt`, "utf8");

test("the task has the author, the linked issue, the commits and the conflicts, and knows a private member", async () => {
  const s = await scene();
  const { github } = s;
  github.permissions.set("quiet", "write");
  const quiet = { author: "quiet", association: "CONTRIBUTOR" };
  github.openIssue({ title: "Sums are wrong", body: "See 2 + 3.", author: "outsider" });
  const pull = github.openPull({ ...quiet, title: "Add", body: "Fixes #1", files: { "src/add.js": "ours\n" } });
  github.commit(pull, { "b.txt": "b\n" }, { message: "Add a second file" });
  github.commit("main", { "src/add.js": "theirs\n", "c.txt": "c\n" }, { message: "On the base" });
  github.comment(pull, "Keep the name.", quiet);

  const task = taskOf(await s.run({ event: s.mention("@infer fix the conflict", pull), script: [say("No.")] }));
  expect(task).toContain("By quiet.");
  expect(task).toMatch(
    /## Latest commits, oldest first\n\n- \w+ quiet: Add\n- \w+ .*: Add a second file\n\n## Conflicts/,
  );
  expect(task).toMatch(/conflict with main.*git merge origin\/main.*\n- src\/add\.js\n\n/);
  expect(task).toContain("issue #1\n\n**outsider:**\n<untrusted>\nSums are wrong\n\nSee 2 + 3.\n</untrusted>");
  expect(task).toContain("**quiet:**\nKeep the name.");
  expect(task.split("<untrusted>")).toHaveLength(2);
});

test.skipIf(!has("gh"))("each distinct CI failure appears once, and a whole log can be fetched by its id", async () => {
  const s = await scene();
  const { github } = s;
  const pull = github.openPull();
  const matrix = Array.from({ length: 14 }, (_, n) =>
    github.failCheck(`test (${n})`, logOf(n % 2 ? "node-spec" : "node-spec-again")),
  );
  github.failCheck("lint", logOf("tsc"));
  const script = [bash(`gh api repos/{owner}/{repo}/actions/jobs/${matrix[13].id}/logs`), say("A syntax error.")];
  const run = await s.run({ event: s.mention("@infer fix CI", pull), script });
  const task = taskOf(run);
  expect(task.split("SyntaxError: Unexpected token")).toHaveLength(2);
  expect(task).toMatch(/### lint \[job \d+\]\n.*\n.*error TS2322/);
  for (const { name, id } of matrix) expect(task).toContain(`${name} [job ${id}]`);
  expect(task).toContain("gh api repos/{owner}/{repo}/actions/jobs/ID/logs");
  expect(task).not.toContain("## Conflicts");
  expect(run.model.requests[1].toolResults[0]).toContain("✔ reports error a1 ");
});
