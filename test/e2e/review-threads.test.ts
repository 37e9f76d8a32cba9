import { expect, test } from "vitest";
import { resultOf } from "../support/delivered.js";
import { write } from "../support/model/steps.js";
import { scene } from "../support/scene.js";
import { BOT, ending, lines, taskOf } from "../support/threads.js";

const CHANGED = { 5: "  five", 6: "  six", 7: "  seven", 20: "  twenty" };

async function reviewed() {
  const s = await scene({ files: { "a.js": lines(30) } });
  const { github } = s;
  const pull = github.openPull({ files: { "a.js": lines(30, CHANGED) } });
  const roots = [{ startLine: 5, line: 6 }, { line: 7 }, { line: 20 }, { line: 21 }].map((at, n) =>
    github.reviewComment(pull, { path: "a.js", body: `Remark ${n}.`, ...at }),
  );
  github.commit(pull, { "a.js": lines(30, { ...CHANGED, 20: "  moved on" }) });
  const replies = roots.map(({ id }, n) => ({ thread: id, body: `Answer ${n}.`, resolve: n < 3 }));
  const script = [write("b.js", "fixed\n"), ending("All four are answered.", { replies })];
  const state = () => roots.map((root) => github.threadOf(root));
  return { s, github, pull, roots, replies, script, state, event: s.mention("@infer address the review", pull) };
}

test("each thread gets one reply after the push, which links the commit, and the fixed ones are resolved", async () => {
  const { s, github, pull, roots, script, state, event } = await reviewed();
  const before = pull.headSha;
  const heads = [];
  github.onRequest(({ path }) => path.endsWith("/replies") && heads.push(github.sha("feature")));
  github.fault({ match: "/replies", drop: true, after: true });
  const run = await s.run({ event, script });

  expect(taskOf(run)).toMatch(
    new RegExp(`### Thread ${roots[0].id}: a.js:5-6\n\n\`\`\`diff\n[^\`]*\\+  five\n\\+  six\n`),
  );
  expect(taskOf(run)).toContain(`### Thread ${roots[2].id}: a.js:20 (outdated)`);
  expect(heads).toEqual(Array(4).fill(pull.headSha));
  expect(pull.headSha).not.toBe(before);
  expect(state()).toMatchObject(
    roots.map((_, n) => ({
      isResolved: n < 3,
      comments: [
        {},
        { author: BOT, body: expect.stringMatching(n < 3 ? `Answer ${n}[^]*/commit/${pull.headSha}` : /Answer 3\.$/) },
      ],
    })),
  );
  expect(resultOf(s)).not.toContain("Answer 0");
  expect(run.outputs.status).toBe("success");
});

test("a fix that fails its check resolves nothing, and the reply says where it is", async () => {
  const { s, script, state, event } = await reviewed();
  const run = await s.run({ event, script, inputs: { "verify-command": "test ! -f b.js", "verify-attempts": 1 } });
  expect(state().filter(({ isResolved }) => isResolved)).toEqual([]);
  expect(state()[0].comments[1].body).toContain(`not in this pull request, but on \`${run.outputs.branch}\``);
});

test("a claim with no change resolves nothing, and a reply to no thread is kept in the comment", async () => {
  const { s, replies, state, event } = await reviewed();
  const given = [{ ...replies[0], thread: `#${replies[0].thread}` }, { thread: 7, body: "For nobody." }, { body: 1 }];
  await s.run({ event, script: [ending("Fixed, I believe.", { replies: given })] });
  expect(state()[0]).toMatchObject({
    isResolved: false,
    comments: [{}, { body: expect.stringMatching(/Answer 0\.$/) }],
  });
  expect(resultOf(s)).toMatch(/thread 7.*For nobody.*no such thread/);
});

test("after a kill between two replies, the post step sends only the rest", async () => {
  const { s, github, script, state, event } = await reviewed();
  github.fault({ match: "/replies", nth: 2, hang: true, after: true });
  const action = await s.start({ event, script });
  await github.waitFor(() => state()[1].comments.length > 1);
  await action.kill();
  expect(state().map(({ comments, isResolved }) => [comments.length, isResolved])).toEqual([
    [2, true],
    [2, true],
    [2, true],
    [2, false],
  ]);
});
