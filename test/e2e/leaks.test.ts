// The two ways out that are not the network: commits, and images in posted text.
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { has } from "../support/capabilities.js";
import {
  ANY_COMMAND,
  after,
  artifactService,
  changedOn,
  draftOpened,
  resultOf,
  shell,
  subjectsOn,
} from "../support/delivered.js";
import { fix, plan, STEPS } from "../support/jobs.js";
import { githubToken, privateKey, randomText } from "../support/made-up-keys.js";
import { bash, say, write } from "../support/model/steps.js";
import { scene } from "../support/scene.js";

const BRANCH = "fix/issue-1";
/** The model finishes, and finishes again when it is asked to mend something. */
const insists = [say("Done."), say("Done.")];

/** Every object that the server ever got, reachable or not. */
const everythingOn = ({ github }) => github.git("cat-file", "--batch-all-objects", "--batch");

describe("commits", () => {
  test.for([false, true])("files with secrets stay out, and the rest is a draft (signed: %s)", async (signed) => {
    const s = await scene();
    const [token, key, passed] = [githubToken(), privateKey(), randomText(24)];
    const run = await s.run({
      event: s.mention("@infer fix"),
      env: { REGISTRY_LOGIN: passed, USE_AUTH: "enabled" },
      inputs: {
        ...ANY_COMMAND,
        "pass-env": "REGISTRY_LOGIN USE_AUTH",
        "sign-commits": signed,
        "verify-command": "node test.js",
        "fake-key-paths": ".npmrc",
      },
      script: [
        write("deploy.pem", key),
        shell(`echo T=${token} > .env.example; echo "login=$REGISTRY_LOGIN" > .npmrc; echo enabled > flags`),
        ...fix,
        plan(STEPS.slice(0, 1), 1),
        ...insists.map(() => say(`It is enabled, with ${passed}.`)),
      ],
    });
    expect(changedOn(s, BRANCH)).toEqual(["flags", "src/add.js"]);
    expect([s.github.pulls[0].draftHistory, run.outputs.status]).toEqual([[true], "stopped-early"]);
    expect(resultOf(s)).toMatch(
      /`.env.example` holds a .*\n.*`.npmrc` holds one of the job's secrets\n.*`deploy.pem` holds a private key/,
    );
    expect(resultOf(s)).toContain("It is enabled, with ***.");
    expect(resultOf(s)).toContain("No check ran");
    const published = [
      everythingOn(s),
      resultOf(s),
      s.github.pulls[0].body,
      run.summary,
      JSON.stringify(run.outputs),
    ].join();
    for (const secret of [token, key.split("\n")[1], passed]) expect(published).not.toContain(secret);
    expect(readFileSync(join(run.workspace, "deploy.pem"), "utf8")).toBe(key);
  });

  test("the model hears of a key with the result of the call that wrote it, and mends it at no cost", async () => {
    const s = await scene({ files: { ".gitignore": ".env\n" } });
    const run = await s.run({
      event: s.mention("@infer fix"),
      script: [write(".env", githubToken()), write("key.pem", privateKey()), write("key.pem", "none\n"), say("Done.")],
    });
    const lastHeard = run.model.requests.map(({ messages }) => messages.at(-1).text);
    expect(lastHeard.map((text) => text.includes("left out of every commit"))).toEqual([false, false, true, false]);
    expect(lastHeard[2]).toContain("- `key.pem` holds a private key\n");
    expect(changedOn(s, BRANCH)).toEqual(["key.pem"]);
    expect(s.github.issueComments.at(-1).body).not.toContain("private key");
  });

  test("so does it of a key that a command made", async () => {
    const s = await scene();
    const script = [bash("openssl genpkey -algorithm ed25519 -out made"), bash("rm made"), say("No key.")];
    const { requests } = (await s.run({ event: s.mention("@infer fix"), script })).model;
    expect(requests[1].messages.at(-1).text).toMatch(/left out of every commit.*made/s);
  });

  test("a token that was copied unseen gets a repair turn, after which the checks run", async () => {
    const s = await scene({ files: { ".gitignore": ".env\n" } });
    const token = githubToken();
    const run = await s.run({
      event: s.mention("@infer fix"),
      before: (workspace) => writeFileSync(join(workspace, ".env"), `T=${token}\n`),
      inputs: { ...ANY_COMMAND, "verify-command": "node test.js", "verify-attempts": 1 },
      script: [...fix, shell("cat .env > .env.example"), say("Copied."), write(".env.example", "T=\n"), say("Added.")],
    });
    expect(run.model.requests.at(-2).messages.at(-1).text).toMatch(/`.env.example` holds a[\s\S]*whole reply again/);
    expect(run.outputs).toMatchObject({ status: "success", response: "Added." });
    expect([s.github.file(BRANCH, ".env.example"), s.github.pulls[0].draft]).toEqual(["T=\n", false]);
    expect(resultOf(s)).toContain("`node test.js` passed");
    expect(everythingOn(s) + JSON.stringify(run.model.requests)).not.toContain(token);
  });

  test("a secret that the agent commits and removes again, or puts in a message or a name, does not go out", async () => {
    const s = await scene();
    const [inFile, inMessage, inName, inTodo] = [
      githubToken(),
      githubToken(),
      githubToken(),
      `glpat-${randomText(20)}`,
    ];
    const commits = `echo ${inFile} > a; git add a; git commit -qm One; echo fine > a; git commit -qam "Use ${inMessage}"`;
    await s.run({
      event: s.mention("@infer fix"),
      inputs: ANY_COMMAND,
      script: [shell(`${commits}; mkdir ${inName}; touch ${inName}/b`), ...fix, plan([`Use ${inTodo}`], 1), ...insists],
    });
    expect([changedOn(s, BRANCH), subjectsOn(s, BRANCH)]).toEqual([["a", "src/add.js"], ["Update files"]]);
    for (const secret of [inFile, inMessage, inName, inTodo]) expect(everythingOn(s)).not.toContain(secret);
    expect(resultOf(s)).toMatch(/`\*\*\*` holds .* in its name[\s\S]*commits were made into one/);
  });

  test("old keys, fixtures and what the base gained pass, and a merge survives a withheld file", async () => {
    const s = await scene({ files: { "old.pem": privateKey() } });
    const pull = s.github.openPull();
    const moveOn = () => {
      s.github.commit("main", { "later.txt": "2\n" });
      return write("test/keys/.a.pem", privateKey());
    };
    const merge = () => s.github.commit("main", { "theirs.pem": privateKey(), "other.txt": "1\n" });
    const run = await s.run({
      event: s.mention("@infer merge main", pull),
      inputs: { ...ANY_COMMAND, "fake-key-paths": "./test/keys/, **/*.{fake,mock}" },
      script: [
        after(merge, shell("git fetch -q; git merge -q origin/main; git mv old.pem moved.pem; echo >> moved.pem")),
        moveOn,
        write("src/b.fake", githubToken()),
        write("new.pem", privateKey()),
        ...insists,
      ],
    });
    const added = s.github.git("diff", "--name-only", "--diff-filter=AR", `main...${run.outputs.branch}`).split("\n");
    expect(added).toEqual(expect.arrayContaining(["moved.pem", "src/b.fake", "test/keys/.a.pem"]));
    expect(added.filter((path) => /new|theirs|other/.test(path))).toEqual([]);
    expect(s.github.repository.isAncestor(s.github.git("rev-parse", "main^"), s.github.sha(run.outputs.branch))).toBe(
      true,
    );
    // Incomplete work never goes to a person's branch.
    expect(run.outputs.branch).not.toBe(pull.head);
  });

  test("neither the wip branch nor the post step of a killed run pushes a secret", async () => {
    const s = await scene();
    const token = githubToken();
    const pull = s.github.openPull();
    const saved = s.github.waitFor(/git-receive-pack$/);
    const action = await s.start({
      event: s.mention("@infer fix", pull),
      script: [write("a.env", token), ...fix, plan(STEPS, 1), () => new Promise(() => {})],
    });
    await saved;
    const run = await action.kill();
    expect(s.github.pushes.some(({ ref }) => ref.includes("infer/wip-"))).toBe(true);
    expect(everythingOn(s)).toContain("a + b");
    expect(everythingOn(s)).not.toContain(token);
    expect(run.summary).toContain("`a.env` holds");
  });

  test.skipIf(!has("git-lfs"))("LFS content and patches are scanned too", async () => {
    const s = await scene({ files: { ".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n" } });
    const library = s.github.addRepository("acme/library", { "lib.txt": "one\n" });
    const modules = `[submodule "lib"]\n\tpath = lib\n\turl = ${library.url}\n`;
    s.github.commit("main", { ".gitmodules": modules, lib: { submodule: library.sha("main") } });
    const [token, service] = [githubToken(), await artifactService()];
    const files = `echo ${token} | tee a.bin > .github/workflows/a.yml; printf "\\0${token}" > lib/data; echo fine | tee b.bin > .github/workflows/b.yml`;
    await s.run({
      event: s.mention("@infer fix"),
      env: service.env,
      checkout: { lfs: true, submodules: true },
      inputs: ANY_COMMAND,
      script: [shell(`mkdir -p .github/workflows; ${files}`), ...insists],
    });
    expect([...s.github.lfsObjects.keys()]).toEqual([createHash("sha256").update("fine\n").digest("hex")]);
    const patches = [...service.artifacts.values()].flatMap((artifact) => Object.values(artifact).map(String));
    expect(patches).toEqual([expect.stringContaining("b.yml")]);
    expect(patches[0]).not.toContain(token);
    expect(resultOf(s)).toMatch(/a.yml` holds[\s\S]*`a.bin` holds[\s\S]*`lib` holds/);
  });
});

describe("posted text", () => {
  const URL = "https://example.com/a.png";
  const CODE = `\`\`\`html\n<img src="${URL}">\n\`\`\``;
  const TEXT = `![chart](${URL}) <img src="${URL}">\n\n${CODE}`;
  function expectDefused(text) {
    expect(text).toContain(CODE);
    expect(text.replace(CODE, "")).toContain(`[chart](${URL})`);
    expect(text.replace(CODE, "")).not.toMatch(/!\[|<img/);
  }

  test("the comment, the summary and the pull request load no outside image, but a person's stays", async () => {
    const s = await scene();
    const badge = "![build](https://example.com/badge.svg)";
    const addBadge = async () => {
      await draftOpened(s);
      await expect.poll(() => s.github.pulls.length).toBe(1);
      s.github.pulls[0].body += `\n\n${badge}`;
    };
    const todo = `www.example.com/\`![a](${URL})\``;
    const run = await s.run({
      event: s.mention("@infer fix"),
      script: [...fix, plan([todo], 1), after(addBadge, say(TEXT))],
    });
    expect(s.github.pulls[0].body).toContain(badge);
    for (const text of [resultOf(s), run.summary, s.github.pulls[0].body.replace(badge, "")]) expectDefused(text);
  });

  test("nor does a review", async () => {
    const s = await scene();
    const pull = s.github.openPull({ files: { "a.js": "one\n" } });
    const findings = [{ path: "a.js", line: 1, severity: "major", body: TEXT }];
    await s.run({
      event: s.mention("@infer review", pull),
      inputs: { "review-inline": true },
      script: [say(`One.\n\n\`\`\`\`json:findings\n${JSON.stringify(findings)}\n\`\`\`\``)],
    });
    expectDefused(s.github.threads[0].comments[0].body);
  });

  test.skipIf(!has("gh"))("nor does text that goes through gh", async () => {
    const s = await scene();
    await s.run({
      event: s.mention("@infer tell them"),
      inputs: { "bash-allow-append": "(?s)sh -c .*, gh issue comment( .*)?, gh release create( .*)?" },
      script: [
        write("text.md", TEXT),
        shell(`gh issue comment 1 -F text.md; gh release create v1 -t "![a](${URL})" --draft -F text.md; rm text.md`),
        say("Told."),
      ],
    });
    expect(s.github.releases[0].name).toBe(`[a](${URL})`);
    for (const { body } of [s.github.issueComments.at(-1), s.github.releases[0]]) expectDefused(body);
  });

  test("a request of 65,000 characters of unclosed links reaches the model whole, among others like it", async () => {
    const s = await scene();
    const [issue, links] = [s.github.openIssue(), "[a](".repeat(16_000)];
    for (let n = 0; n < 5; n++) s.github.comment(issue, `<!-- a --> ![a] ${links}`, { author: "stranger" });
    const run = await s.run({ event: s.mention(`@infer explain ${links} please`, issue), script: [say("Links.")] });
    expect(run.model.requests[0].messages.some(({ text }) => text?.includes(`explain ${links} please`))).toBe(true);
  });
});
