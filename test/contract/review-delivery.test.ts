import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { readJob } from "../../src/config/job.js";
import { gitAt } from "../../src/git/git.js";
import { connectGitHub } from "../../src/github/client.js";
import { fetchThread } from "../../src/github/fetch-thread.js";
import { codeBlocksOf } from "../../src/lib/prose.js";
import { reviewSection } from "../../src/report/review-text.js";
import { deliverReview } from "../../src/review/deliver-review.js";
import { DIFF_LIMITS, pullDiff } from "../../src/review/pull-diff.js";
import { readFindings } from "../../src/review/read-findings.js";
import { beginReview } from "../../src/review/state.js";
import { startJournal } from "../../src/run/journal.js";
import { createFolders } from "../../src/sandbox/folders.js";
import { host } from "../../src/sandbox/host.js";
import { SERVER_ENV } from "../support/github/repository.js";
import { scene } from "../support/scene.js";
import { lines } from "../support/threads.js";
import { configWith, requestWith } from "../support/values.js";

const POST = /^POST .*\/reviews$/;

/** The review's own steps, on the stand-in's repository, with the model's findings given. */
async function reviewer(files = {}) {
  const { github, root } = await scene({ files });
  const quiet = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  onTestFinished(() => quiet.mockRestore());
  const job = readJob({
    GITHUB_REPOSITORY: "acme/widgets",
    GITHUB_SERVER_URL: github.url,
    GITHUB_API_URL: github.apiUrl,
    GITHUB_GRAPHQL_URL: github.graphqlUrl,
    GITHUB_WORKSPACE: "/checkout",
  });
  const client = connectGitHub(job, async () => github.token);
  const hostGit = gitAt(host, () => ({ cwd: github.repository.path, env: SERVER_ENV as never }));

  async function prepare(pull, { inline = true, reviewed = undefined, kind = "mention" } = {}) {
    const request = requestWith({ kind, intent: "review", subject: { number: pull.number, isPull: true } });
    const folders = createFolders(root);
    const journal = startJournal(folders, request, "openai/gpt-4o");
    const mergeBase = github.git("merge-base", pull.baseSha, pull.headSha);
    const range = { mergeBase, head: pull.headSha, trusted: pull.baseSha, reviewed, isIgnored: () => false };
    const diff = await pullDiff(hostGit, range, DIFF_LIMITS.review, join(folders.private, "index"));
    beginReview({ journal, task: {} }, diff, await fetchThread(client, job, request));
    const run = {
      job,
      folders,
      journal,
      task: request,
      hostGit,
      github: client,
      config: configWith({ "review-inline": inline }),
    };
    async function deliver(findings, fixed = []) {
      const read = readFindings(`Verdict.\n\`\`\`json:findings\n${JSON.stringify(findings)}\n\`\`\``, true);
      expect(read.fault).toBeUndefined();
      Object.assign(journal.agent, read, { fixed });
      await deliverReview(run as never);
      return { ...journal.review.result, section: reviewSection(journal, job) };
    }
    return { diff, state: journal, deliver };
  }
  const review = async (pull, findings, options?) => (await prepare(pull, options)).deliver(findings, options?.fixed);
  return { github, prepare, review };
}

async function changedFile(change = { 5: "  return a - b;", 30: "  await save();" }) {
  const tools = await reviewer({ "a.js": lines(40) });
  const pull = tools.github.openPull({ files: { "a.js": lines(40, change) } });
  const placed = () => tools.github.threads.map(({ startLine, line, comments }) => [startLine, line, comments[0].body]);
  return { ...tools, pull, placed };
}

const SUBTRACTS = { path: "a.js", line: 5, severity: "major", body: "This subtracts the operands instead of adding." };
const UNCHECKED = { path: "a.js", line: 30, body: "A failed save is never reported to the caller." };

test("GitHub accepts the review of any diff, whatever the findings say", { timeout: 240_000 }, async () => {
  const { github, prepare } = await reviewer();
  const names = ["a.js", "b/a.js", "two words.txt", 'quo"te', "tab\there", "日本語.md", "[x]*.js", "-n", "'end'"];
  const text = fc.constantFrom("", "}", "-- a/x", "++ b/x", "@@ -1 +1 @@", "diff --git a b", "\\ No", "```", "a\r");
  const edit = fc.record({ at: fc.nat(39), remove: fc.nat(3), add: fc.array(text, { maxLength: 3 }) });
  const file = fc.record({
    fate: fc.constantFrom("edited", "edited", "renamed", "added", "deleted", "linked", "binary", "executable"),
    edits: fc.array(edit, { minLength: 1, maxLength: 3 }),
    ending: fc.constantFrom("\n", ""),
    eol: fc.constantFrom("\n", "\n", "\r\n"),
  });
  const finding = fc.record({
    file: fc.nat(3),
    line: fc.nat(45),
    span: fc.integer({ min: -1, max: 8 }),
    side: fc.constantFrom("RIGHT", "RIGHT", "LEFT"),
    quoteOffBy: fc.option(fc.integer({ min: -2, max: 2 })),
  });
  const cases = fc.record({
    paths: fc.shuffledSubarray(names, { minLength: 3, maxLength: 3 }),
    files: fc.array(file, { minLength: 3, maxLength: 3 }),
    findings: fc.array(finding, { minLength: 8, maxLength: 12 }),
  });
  const totals = { inline: 0, suggestions: 0, inBody: 0 };

  for (const [n, { paths, files, findings }] of fc.sample(cases, { seed: 5, numRuns: 20 }).entries()) {
    const [before, after] = [{}, {}];
    for (const [index, { fate, edits, ending, eol }] of files.entries()) {
      const path = paths[index];
      const old = Array.from({ length: 40 }, (_, i) => `${path} ${i}`);
      const edited = edits.reduce((all, { at, remove, add }) => all.toSpliced(at, remove, ...add, `new ${at}`), old);
      if (fate !== "added") before[fate === "renamed" ? `${path}.old` : path] = old.join(eol) + ending;
      if (fate === "renamed") after[`${path}.old`] = null;
      const content = edited.join(eol) + ending;
      const special = {
        deleted: null,
        linked: { symlink: "x" },
        binary: "\0",
        executable: { content, mode: "100755" },
      };
      after[path] = fate in special ? special[fate] : content;
    }
    github.commit(`base-${n}`, before);
    const pull = github.openPull({ head: `head-${n}`, base: `base-${n}`, files: after });
    const linesOf = (path) => github.file(pull.headSha, path)?.split(/\r?\n/) ?? [];
    const { diff, deliver } = await prepare(pull);
    const shown = new Set();
    for (const [path, ...rows] of (diff.parts[0]?.text ?? "").split("\n\n").map((part) => part.slice(4).split("\n"))) {
      for (const [, line, sign, content] of rows.map((row) => /^(\d+) (.)(.*)/.exec(row) ?? [])) {
        if (line && sign !== "-") expect(linesOf(path)[line - 1]?.trimEnd()).toBe(content.trimEnd());
        shown.add(`${path} ${sign === "-" ? "LEFT" : "RIGHT"} ${line}`);
      }
    }

    const given = findings.map(({ file, line, span, side, quoteOffBy }, index) => {
      const path = paths[file] ?? "README.md";
      const from = line - 1 + quoteOffBy;
      const original = linesOf(path).slice(from, from + 2);
      const change = quoteOffBy !== null && { original: original.join("\n"), suggestion: "```\nbetter" };
      return { path, line, start_line: Math.max(0, line - span), side, body: `Finding-${index}.`, ...change };
    });
    await deliver(given);

    expect(github.requestsTo(POST).map(({ status }) => status)).toEqual(Array(n + 1).fill(200));
    for (const { path, line, side, body, original } of given) {
      const threads = github.threads.filter((one) => one.number === pull.number && one.comments[0].body.includes(body));
      expect(threads.length + Number(github.reviews.at(-1).body.includes(body))).toBe(1);
      if (shown.has(`${path} ${side} ${line}`)) expect(threads).toMatchObject([{ path }]);
      totals[threads.length ? "inline" : "inBody"]++;
      const suggestion = codeBlocksOf(threads[0]?.comments[0].body ?? "").find(({ info }) => info === "suggestion");
      if (!suggestion) continue;
      totals.suggestions++;
      const { line: last, startLine: first = last } = threads[0];
      const tidy = (rows) => rows.map((row) => row.trimEnd());
      expect(tidy(linesOf(path).slice(first - 1, last))).toEqual(tidy(original.replace(/\r?\n$/, "").split("\n")));
      expect(suggestion.text).toBe("```\nbetter\n");
    }
  }
  expect(Math.min(...Object.values(totals))).toBeGreaterThan(10);
});

test("a suggestion gets its button only where it replaces the text that it quotes", async () => {
  const { pull, review, placed } = await changedFile();
  const at = (line, body, change) => ({ path: "a.js", line, body, ...change });
  await review(pull, [
    at(7, "Moved.", { original: "  line 4\n  return a - b;", suggestion: "  return a + b;" }),
    at(5, "Part.", { original: "a - b", suggestion: "a + b" }),
    at(5, "Whole for part.", { original: "a - b", suggestion: "return a + b;" }),
    at(30, "Delete.", { path: "/checkout/a.js", original: "  await save();\n", suggestion: "" }),
    at(30, "Invented.", { path: "b/a.js", original: "load();", suggestion: "await load();" }),
    at(30, "Unquoted.\n```suggestion\nx\n```\n> ```suggestion\n> y\n> ```", {}),
    at(30, "Secret.", { original: "  await save();", suggestion: `  save("ghp_${"a".repeat(36)}");` }),
    at(30, "Two hunks, says @octocat.", { start_line: 5 }),
  ]);
  const noButton = expect.not.stringContaining("suggestion");
  expect(placed()).toEqual([
    [4, 5, expect.stringMatching(/^<!-- infer-action:finding \w+ -->\n\*\*🟡 Minor\*\*\n\nMoved.\n\n```suggestion\n/)],
    [undefined, 5, expect.stringContaining("```suggestion\n  return a + b;\n```")],
    [undefined, 5, noButton],
    [undefined, 30, expect.stringContaining("```suggestion\n```")],
    [undefined, 30, expect.stringContaining("```diff\n-load();\n+await load();\n```")],
    [undefined, 30, noButton],
    [undefined, 30, noButton],
    [undefined, 30, expect.not.stringContaining("@octocat")],
  ]);
});

describe("no finding is lost or doubled", () => {
  test("when GitHub refuses the lines", async () => {
    const { github, pull, review } = await changedFile();
    github.fault({ match: POST, status: 422 });
    const result = await review(pull, [UNCHECKED, SUBTRACTS]);
    expect(github.reviews).toMatchObject([
      { body: expect.stringMatching(/Major.*#L5.*subtracts.*Minor.*failed save/s) },
    ]);
    expect(result).toMatchObject({ listed: [], inline: 2, remembered: [{ line: 5 }, { line: 30 }] });
  });

  test("when the token may not review", async () => {
    const { github, pull, prepare } = await changedFile();
    github.settings.readOnly = true;
    const { state, deliver } = await prepare(pull);
    expect((await deliver([SUBTRACTS])).section).toContain(`/blob/${pull.headSha}/a.js#L5)\n\n${SUBTRACTS.body}`);
    expect(state.notes).toEqual([expect.stringContaining("pull-requests: write")]);
  });

  test("when the reply is lost, or the step is killed before it hears", async () => {
    const { github, pull, prepare } = await changedFile();
    github.fault({ match: POST, drop: true, after: true });
    const { state, deliver } = await prepare(pull, { kind: "automatic" });
    const first = await deliver([SUBTRACTS]);
    state.reviewResult = undefined;
    github.commit(pull, { "b.js": "b\n" });
    expect(await deliver([SUBTRACTS])).toEqual(first);
    expect(first).toMatchObject({ url: expect.stringContaining("#pullrequestreview-"), remembered: [] });
    expect(github.reviews).toHaveLength(1);
  });

  test.each([true, false])("when there are many long ones, with review-inline %s", async (inline) => {
    const { github, pull, review } = await changedFile();
    const many = Array.from({ length: 120 }, (_, n) => ({
      ...SUBTRACTS,
      body: `Finding-${n}. ${"word ".repeat(900)}`,
    }));
    const { section, remembered } = await review(pull, many, { inline });
    const posted = [section, ...[...github.reviews, ...github.threads.map((t) => t.comments[0])].map((p) => p.body)];
    expect(new Set(posted.join().match(/Finding-\d+/g)).size).toBe(120);
    expect(section.length).toBeLessThanOrEqual(30_000);
    expect(JSON.stringify(remembered).length).toBeLessThan(10_200);
  });
});

describe("a later review", () => {
  test("knows a finding after its line moved and its words changed, and tells new ones apart", async () => {
    const { github, pull, review, placed } = await changedFile();
    await review(pull, [SUBTRACTS, UNCHECKED]);
    github.threads[1].isResolved = true;
    const moved = lines(40, { 1: "new\n  line 1", 5: "  return a - b;", 15: "  await put();", 30: "  await save(x);" });
    github.commit(pull, { "a.js": moved });
    const { standing } = await review(pull, [
      { ...SUBTRACTS, line: 6, body: "Wrong operator: the function subtracts its operands, so every sum is off." },
      { ...UNCHECKED, line: 31, body: "The caller is never told when the save fails." },
      { ...SUBTRACTS, line: 6, body: "Strings are coerced silently." },
      { ...UNCHECKED, line: 16, body: "A put that throws leaves the lock held." },
    ]);
    expect(placed().slice(2)).toEqual([
      [undefined, 6, expect.stringContaining("coerced")],
      [undefined, 16, expect.stringContaining("lock held")],
    ]);
    expect(standing).toMatchObject([{ line: 6, body: SUBTRACTS.body }]);
  });

  test.each([true, false])("closes what is fixed and reports it if it returns; may resolve: %s", async (may) => {
    const { github, pull, review } = await changedFile();
    github.settings.canResolveThreads = may;
    await review(pull, [SUBTRACTS, UNCHECKED]);
    github.commit(pull, { "a.js": lines(40, { 30: "  await save();" }) });
    expect(await review(pull, [UNCHECKED], { fixed: ["F1", "F2", "F9"] })).toMatchObject({
      fixed: [{}],
      url: undefined,
    });
    expect(github.threads.map((thread) => thread.isResolved)).toEqual([may, false]);
    expect(github.threads[0].comments[0].body).toContain(`Fixed as of ${pull.headSha.slice(0, 7)}`);
    github.commit(pull, { "a.js": lines(40, { 5: "  return a - b;", 30: "  await save();" }) });
    expect(await review(pull, [SUBTRACTS])).toMatchObject({ inline: 1, standing: [{ line: 30 }] });
  });

  test("reports the same mistake on another line with the same text", async () => {
    const { github, pull, review, placed } = await changedFile();
    await review(pull, [UNCHECKED]);
    github.commit(pull, { "a.js": lines(40, { 12: "  await save();", 30: "  await save();" }) });
    await review(pull, [{ ...UNCHECKED, line: 12 }, UNCHECKED]);
    expect(placed().map(([, line]) => line)).toEqual([30, 12]);
  });

  test("reads a push that takes a file out of the pull request, as that may fix a finding", async () => {
    const { github, prepare } = await reviewer({ "a.js": lines(40) });
    const pull = github.openPull({ files: { "a.js": lines(40, { 5: "  debugger;" }), "b.js": "b\n", "x.log": "x\n" } });
    const reviewed = pull.headSha;
    github.commit(pull, { "a.js": lines(40), "x.log": null });
    const { diff } = await prepare(pull, { reviewed });
    expect(diff).toMatchObject({ from: reviewed, parts: [{ paths: ["a.js", "x.log"] }] });
  });

  test("finds a removed line by its text, as the numbers are those of the last review", async () => {
    const { github, pull, review } = await changedFile({ 1: "x\ny\n  line 1" } as never);
    const reviewed = pull.headSha;
    github.commit(pull, { "a.js": lines(40, { 1: "x\n  line 1" }).replace("  line 20\n", "") });
    const removed = (line) => ({ path: "a.js", line, side: "LEFT", body: `Removed ${line}.` });
    await review(pull, [removed(22), removed(2)], { reviewed });
    expect(github.threads).toMatchObject([{ side: "LEFT", line: 20 }]);
    expect(github.reviews[0].body).toContain(`/blob/${reviewed}/a.js#L2)`);
  });
});
