import { createRequire } from "node:module";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { marker } from "../../src/github/record.js";
import { isModelAllowed } from "../../src/trigger/admission.js";
import { readTask } from "../../src/trigger/event.js";
import { configWith } from "../support/values.js";

const sender = { login: "maintainer", type: "User" };
const repository = { full_name: "acme/widgets", default_branch: "main" };
const issue = { id: 1, number: 1, title: "A bug", body: "It is wrong.", user: sender };
const pull = { ...issue, head: { sha: "abc", repo: repository } };

const read = (name, payload, inputs?) => readTask(name, { sender, repository, ...payload }, configWith(inputs));
const comment = (body, inputs?, item: object = issue) =>
  read("issue_comment", { action: "created", issue: item, comment: { id: 2, body, user: sender } }, inputs);
const onPull = (body, inputs?) => comment(body, inputs, { ...issue, pull_request: {} });

describe("the phrase", () => {
  test.each([
    "@infer",
    "@infer fix this",
    "Thanks.\r\n\r\n@infer, fix this\r\n",
    "\ufeff@infer fix",
    "(@infer) fix",
    "**@infer** fix",
    "_@infer_ fix",
    "over to you @infer.",
    "@infer: fix",
    "@infer\u00a0fix",
    "@inferこれを直して",
    "お願い@infer",
    "- [ ] @infer fix",
    "> quoted\n\n@infer fix",
    "```\ncode\n```\n@infer fix",
    "<details><summary>More</summary>\n\n@infer fix\n\n</details>",
    "| a |\n|---|\n| @infer fix |",
  ])("starts a run: %j", async (text) => {
    expect(comment(text)).toMatchObject({ kind: "mention", text });
  });

  test.each([
    "ask @inference",
    "cc @infer-bot",
    "@infer_bot",
    "use @infer/core",
    "mail me@infer.dev",
    "mail first.@infer",
    "https://example.com/@infer",
    "`@infer fix`",
    "```\n@infer fix\n```",
    "~~~\n@infer fix",
    "text\n\n    @infer fix",
    "> @infer fix\n\nThat worked.",
    "> They said\n@infer fix",
    "<!-- @infer fix -->",
    "a <!-- @infer fix --> b",
    "<code>@infer</code>",
    "<pre>\n@infer\n</pre>",
    "<blockquote>\n\n@infer fix\n\n</blockquote>",
    "[link](https://example.com/?q=@infer)",
    "![@infer fix](a.png)",
    `${marker("v1 {}")}\nAsk @infer again.`,
    "",
    null,
  ])("starts none: %j", async (text) => {
    expect(comment(text)).toMatchObject({ status: "skipped", notice: undefined });
  });

  test("a miss by case alone names the input that accepts it", async () => {
    expect(comment("@Infer fix")).toMatchObject({ notice: true, reason: expect.stringMatching(/ignore-case/) });
    expect(comment("@Infer fix", { "trigger-ignore-case": true })).toMatchObject({ kind: "mention" });
  });

  test.each([
    ["/ai", "/ai fix", "src/ai is wrong"],
    ["hey bot", "hey\nbot, fix", "they bot"],
    ["@my-app[bot]", "@my-app[bot] fix", "@my-appb fix"],
    ["c++:", "c++: fix", "cc: fix"],
  ])("may be %s", async (phrase, hit, miss) => {
    expect(comment(hit, { "trigger-phrase": phrase })).toMatchObject({ kind: "mention" });
    expect(comment(miss, { "trigger-phrase": phrase })).toMatchObject({ status: "skipped" });
  });

  test("an edit counts only when it adds the phrase", async () => {
    const edited = (changes) => read("issues", { action: "edited", issue: { ...issue, body: "@infer fix" }, changes });
    expect(await edited({ body: { from: "fix" } })).toMatchObject({ kind: "mention" });
    expect(await edited({ body: { from: null } })).toMatchObject({ kind: "mention" });
    expect(await edited({ body: { from: "`@infer` fix" } })).toMatchObject({ kind: "mention" });
    expect(await edited({ body: { from: "@infer fxi" } })).toMatchObject({ status: "skipped" });
    expect(await edited({ title: { from: "A bgu" } })).toMatchObject({ status: "skipped" });
    expect(await edited({})).toMatchObject({ status: "skipped" });
  });

  test("no text in a fence or a quotation starts a run", async () => {
    const piece = fc.constantFrom("@infer", " ", "\n", "\n\n", "`", "```", "<!--", "-->", "> ", "<b>", "fix", "\r");
    const texts = fc.array(piece, { maxLength: 12 }).map((pieces) => pieces.join(""));
    await fc.assert(
      fc.asyncProperty(texts, async (text) => {
        expect(comment(`~~~\n${text}\n~~~`)).toMatchObject({ status: "skipped" });
        expect(comment(text.replace(/^/gm, "> "))).toMatchObject({ status: "skipped" });
        expect(comment(`@infer fix\n\n${text}`)).toMatchObject({ kind: "mention" });
      }),
      { seed: 1 },
    );
  });
});

test.each([
  ["@infer /model openai/gpt-4o fix", "openai/gpt-4o"],
  ["/model openai/gpt-4.1.\n@infer fix", "openai/gpt-4.1"],
  ["@infer fix (with /model ollama/qwen3:8b), please", "ollama/qwen3:8b"],
  ["@infer /model cloudflare/@cf/meta/llama-3", "cloudflare/@cf/meta/llama-3"],
  ["@infer /model gpt-4o, then fix", "gpt-4o"],
  ["@infer /model `openai/gpt-4o` fix", "openai/gpt-4o"],
  ["@infer fix src/model and the tests", undefined],
  ["@infer the /models page is wrong", undefined],
  ["@infer `/model a/b` is not read", undefined],
  ["@infer fix\n> /model a/b", undefined],
  ["@infer fix /model\nand more", undefined],
])("the model in %j is %s", async (text, model) => {
  expect(comment(text)).toMatchObject({ kind: "mention", model });
});

test("allowed-models are globs in which a slash is an ordinary character", async () => {
  const config = configWith({ "allowed-models": "openai/*,\r\n*/claude-*-4-?," });
  const names = ["openai/gpt-4o", "openai/a/b", "openrouter/anthropic/claude-opus-4-8", "google/gemini", "xopenai/a"];
  expect(await Promise.all(names.map((name) => isModelAllowed(name, config)))).toEqual([
    true,
    true,
    true,
    false,
    false,
  ]);
});

test.each([
  ["@infer", "review"],
  ["@infer 🙏", "review"],
  ["@infer review", "review"],
  ["@infer /review", "review"],
  ["@infer Could you please review this?", "review"],
  ["@infer re-review", "review"],
  ["@infer /model a/b review the locking", "review"],
  ["@infer /model `a/b` review", "review"],
  ["Please review this, @infer", "review"],
  ["Thanks! @infer review", "review"],
  ["@infer review the fix and the update script", "review"],
  ["@infer review this and add comments inline", "review"],
  ["@infer /review and add your comments", "review"],
  ["@infer /review and fix what you find", "review"],
  ["@infer PTAL", "review"],
  ["@infer can you take a quick look?", "review"],
  ["@infer would you mind having a look at the locking", "review"],
  ["@infer could I get a code review", "review"],
  ["@infer give this a once-over", "review"],
  ["@infer please check this PR", "review"],
  ["@infer what do you think?", "review"],
  ["@infer any concerns?", "review"],
  ["This changes the lock. cc @team @infer", "review"],
  ["@infer take a look and fix the tests", "change"],
  ["@infer review and add comments to the code", "change"],
  ["@infer create a test", "change"],
  ["cc @infer fix the lint", "change"],
  ["Thanks @infer, but the test still fails", "change"],
  ["@infer review and fix what you find", "change"],
  ["@infer review this, then fix it", "change"],
  ["@infer review this. Fix what you find.", "change"],
  ["@infer review and add tests", "change"],
  ["@infer fix the review comments", "change"],
  ["@infer review comments need addressing", "change"],
  ["@infer address the review", "change"],
  ["@infer reviewers want a test", "change"],
  ["@infer fix the /review/list route", "change"],
  ["Fix the typo @infer", "change"],
  ["Fix the typo, @infer. Thanks!", "change"],
  ["Please review this @infer, thanks", "review"],
  ["@infer `npm test`", "change"],
  ["@infer\n```\nTypeError: x\n```", "change"],
  ["> Rename this\n\n@infer", "change"],
  ["@infer 直して", "change"],
  ["@infer /demo", "demo"],
])("on a pull request, %j is a %s", async (text, intent) => {
  expect(onPull(text)).toMatchObject({ intent });
});

test.each(["@infer thanks", "Thank you so much @infer! 🎉", "@infer great work, thanks for the fix"])(
  "%j starts nothing",
  (text) => {
    expect([comment(text), onPull(text)]).toMatchObject([{ status: "skipped" }, { status: "skipped" }]);
  },
);

test("a copy on an issue only reads", () => {
  expect(comment("cc @infer")).toMatchObject({ intent: "plan" });
});

test("only a pull request is reviewed, and always when the phrase is @review", async () => {
  expect(comment("@infer review the parser")).toMatchObject({ intent: "change" });
  expect(onPull("@review the locking", { "trigger-phrase": "@review" })).toMatchObject({ intent: "review" });
});

describe("events", () => {
  const fork = { ...pull, head: { sha: "abc", repo: { full_name: "outsider/widgets" } } };
  const bot = { login: "renovate[bot]", type: "Bot" };
  const skipped = { status: "skipped" };
  const [label, assignee] = [{ name: "Agent" }, { login: "Infer-Bot" }];
  const opened = { action: "opened", pull_request: pull };
  const mention = { id: 2, body: "@infer fix" };
  const direct = { "direct-prompt": "Tidy up" };

  test.each([
    ["issues", { action: "opened", issue: { ...issue, title: "@infer fix", body: null } }, {}, { kind: "mention" }],
    ["issues", { action: "closed", issue: { ...issue, body: "@infer" } }, {}, skipped],
    ["issues", { action: "labeled", issue: { ...issue, body: "@infer" }, label }, {}, skipped],
    ["issues", { action: "labeled", issue, label }, { "trigger-label": "agent" }, { kind: "assignment" }],
    ["issues", { action: "assigned", issue, assignee }, { "trigger-assignee": "@infer-bot" }, { kind: "assignment" }],
    ["issues", { action: "assigned", issue, assignee: null }, {}, skipped],
    ["issues", { action: "opened", issue }, direct, { kind: "direct", subject: { number: 1 }, replyTo: { number: 1 } }],
    ["issue_comment", { action: "deleted", issue, comment: mention }, {}, skipped],
    ["issue_comment", { action: "created", issue, comment: mention, sender: bot }, {}, skipped],
    ["issue_comment", { action: "created", issue, comment: { body: marker("v1 {}") } }, direct, skipped],
    ["pull_request", opened, {}, { kind: "automatic", intent: "review" }],
    ["pull_request", { ...opened, action: "ready_for_review" }, {}, { kind: "automatic" }],
    ["pull_request", { ...opened, action: "closed" }, {}, skipped],
    ["pull_request", opened, { "review-on-open": false }, skipped],
    ["pull_request", { ...opened, pull_request: { ...pull, draft: true } }, {}, skipped],
    ["pull_request", { ...opened, pull_request: fork }, direct, { ...skipped, notice: true }],
    ["pull_request", { ...opened, pull_request: { ...pull, head: { repo: null } } }, {}, { notice: true }],
    ["pull_request", { ...opened, sender: bot }, { "allowed-actors": "Renovate[bot]" }, { kind: "automatic" }],
    ["pull_request", opened, { "direct-prompt": "Review the SQL" }, { kind: "direct", intent: "review" }],
    ["pull_request_review", { action: "submitted", pull_request: pull, review: { body: null } }, {}, skipped],
    ["pull_request_review", { action: "submitted", pull_request: fork, review: mention }, {}, { notice: true }],
    ["pull_request_review_comment", { action: "created", pull_request: fork, comment: mention }, {}, { notice: true }],
    [
      "schedule",
      {},
      { "custom-instructions": "Report", "target-issue": "#7" },
      { text: "Report", replyTo: { number: 7 } },
    ],
  ])("row %#: %s", async (name, payload, inputs, decision) => {
    expect(read(name, payload, inputs)).toMatchObject(decision);
  });

  test("two kinds of workflow are mistakes", async () => {
    expect(() => read("pull_request_target", opened, direct)).toThrow("never runs on it");
    await expect(async () => read("push", {})).rejects.toMatchObject({
      remedy: expect.stringMatching(/direct-prompt.*custom-ins/),
    });
  });

  test("an editor does not borrow the author's association", async () => {
    const written = { ...mention, user: { login: "owner" }, author_association: "OWNER" };
    const payload = { action: "edited", issue, comment: written, changes: { body: { from: "" } } };
    expect(read("issue_comment", payload)).toMatchObject({ actor: { association: undefined } });
  });

  test("every published payload ends in a decision", async () => {
    const webhooks = createRequire(import.meta.url)("@octokit/webhooks-examples");
    const inputSets = [{ "custom-instructions": "Report", "trigger-label": "bug" }, direct];
    const kinds = new Set();
    for (const { name, examples } of webhooks) {
      for (const example of examples) {
        const mentioned = JSON.parse(JSON.stringify(example), (key, value) => (key === "body" ? "@infer fix" : value));
        for (const [payload, inputs] of [example, mentioned].flatMap((one) => inputSets.map((set) => [one, set]))) {
          const decision = await readTask(name, payload, configWith(inputs));
          kinds.add("status" in decision ? decision.status : decision.kind);
          expect("status" in decision ? decision.reason : decision.text).toBeTruthy();
          if ("subject" in decision) expect(decision.subject).toMatchObject({ number: expect.any(Number) });
        }
      }
    }
    expect([...kinds].sort()).toEqual(["assignment", "automatic", "direct", "mention", "skipped"]);
  });
});

describe("commands", () => {
  test.each([
    ["@infer /plan", "plan"],
    ["@infer /plan a fix, and add tests", "plan"],
    ["@infer move to ESM\n\n/plan", "plan"],
    ["@infer plan this, don't code yet", "plan"],
    ["@infer could you make a plan for this?", "plan"],
    ["@infer I'd like your plan. Don’t implement anything yet", "plan"],
    ["@infer plan this and implement it", "change"],
    ["@infer plan it out, then do it", "change"],
    ["@infer plan selection crashes", "change"],
    ["@infer make a plan picker", "change"],
    ["@infer GET /plan gives a 500", "change"],
    ["@infer go ahead with the plan", "change"],
  ])("%j is a %s", (text, intent) => {
    expect([comment(text), onPull(text)]).toMatchObject([{ intent }, { intent }]);
  });

  test.each([
    ["@infer /help", "help"],
    ["@infer help?", "help"],
    ["@infer stop", "stop"],
    ["@infer please STOP now!\r\n", "stop"],
    ["Stop, @infer", "stop"],
    ["@infer /stop", "stop"],
    ["@infer help me fix this", undefined],
    ["@infer /help gives a 404", undefined],
    ["@infer stop using lodash", undefined],
  ])("%j is the command %s", (text, command) => {
    expect(comment(text)).toMatchObject({ kind: "mention", command });
  });
});
