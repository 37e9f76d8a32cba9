// Set-up: real package managers install from registries on loopback, and the agent then works without network.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { parse } from "yaml";
import { canSandbox, has } from "../support/capabilities.js";
import { after, changedOn, gitIn, resultOf } from "../support/delivered.js";
import { fix, plan } from "../support/jobs.js";
import { bash, call, read, say, write } from "../support/model/steps.js";
import { startRegistries } from "../support/registries.js";
import { scene } from "../support/scene.js";
import { PROJECT } from "../support/sources.js";

const BRANCH = "fix/issue-1";
const NPM_LOCK = ["npm install --package-lock-only --ignore-scripts", "package-lock.json"] as const;

const nodeProject = (scripts = {}, dependencies: object = { sum: "1.0.0" }) => ({
  "package.json": JSON.stringify({ name: "app", scripts: { test: "node sum.test.js", ...scripts }, dependencies }),
  "sum.test.js": 'console.log(require("sum")(0, 1), "passed");\n',
});

/** A script that tells the registry that it ran, if it can reach it, and leaves a file either way. */
const probe = (url, name) => `require("fs").writeFileSync("${name}.ran", "");
fetch("${url}/ran/${name}").catch(() => {});\n`;

async function npmScene(extra = {}, scripts = {}) {
  const registries = await startRegistries();
  registries.npm();
  const project = await registries.locked(nodeProject(scripts), ...NPM_LOCK);
  const s = await scene({ files: { ...project, "probe.js": probe(registries.url, "base"), ...extra } });
  const asked = () => registries.requests.map(({ url }) => url.pathname);
  const run = (script, options = {}) =>
    s.run({
      script,
      ...options,
      event: options.event ?? s.mention("@infer fix"),
      env: { ...registries.env, ...options.env },
    });
  return {
    s,
    registries,
    run,
    asked,
    ranOnline: () => asked().flatMap((path) => /^\/ran\/(.*)/.exec(path)?.[1] ?? []),
  };
}

const lastResults = ({ model }) => model.requests.at(-1).toolResults.join("\n");
const leftIn = (workspace) => gitIn(workspace)("status", "--porcelain", "--ignored");

describe.skipIf(!canSandbox)("set-up", () => {
  test("the README's workflow installs what is locked and runs the project's tests", async () => {
    const { s, run } = await npmScene();
    const workflow = parse(/```yaml\n(.*?)```/s.exec(readFileSync(join(PROJECT, "README.md"), "utf8"))[1]);
    const inputs = { ...workflow.jobs.infer.steps.at(-1).with, "anthropic-api-key": s.apiKey };
    const result = await run([...fix, bash("npm test; git status --short"), say("Fixed.")], { inputs });
    expect(result.model.requests[0].system).toMatch(/Set-up installs .*`package-lock.json`/);
    expect(lastResults(result)).toContain("1 passed");
    expect(lastResults(result)).not.toContain("node_modules");
    expect([result.outputs.status, changedOn(s, BRANCH), leftIn(s.workspace)]).toEqual(["success", ["src/add.js"], ""]);
  });

  test("a merge of the base can install what the base has added, for the agent and for the check", async () => {
    const { s, registries, run } = await npmScene();
    registries.npm("added");
    const pull = s.github.openPull();
    s.github.commit("main", await registries.locked(nodeProject({}, { sum: "1.0.0", added: "1.0.0" }), ...NPM_LOCK));
    const check = `node -p 'require("added")(0, 1) + " passed"'`;
    const merge = ({ system }) =>
      bash(`git merge origin/main\n${/install them with:\n```sh\n(.*?)```/s.exec(system)[1]}${check}`);
    const event = s.mention("@infer merge main", pull);
    const result = await run([merge, say("Merged.")], { event, inputs: { "verify-command": check } });
    expect(lastResults(result)).toContain("1 passed");
    expect(result.outputs.status).toBe("success");
  });

  const rust = has("rustc") && execFileSync("rustc", ["--print", "sysroot"], { encoding: "utf8" }).trim();
  const LANGUAGES = {
    pnpm: {
      publish: "npm",
      files: nodeProject(),
      lock: ["pnpm install --lockfile-only", "pnpm-lock.yaml"],
      tests: "pnpm test && test ! -e .pnpm-store && rm -r node_modules && pnpm install --offline && pnpm test",
    },
    uv: {
      publish: "pypi",
      files: {
        "pyproject.toml": `[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.8"\n[project.optional-dependencies]\ntest = ["sum"]\n`,
      },
      lock: ["uv lock", "uv.lock"],
      tests: "sum-test && python -c 'import sum' && uv run sum-test",
    },
    go: {
      publish: "go",
      files: {
        "go.mod": "module app\n\ngo 1.19\n\nrequire example.com/sum v1.0.0\n",
        "main.go": 'package main\nimport "example.com/sum"\nfunc main() { println(sum.Of(0, 1), "passed") }\n',
        "main_test.go": 'package main\nimport "testing"\nfunc TestMain(m *testing.M) { main() }\n',
      },
      lock: ["go mod tidy", "go.sum"],
      // Go compiles its own library first, which is quicker without optimising.
      tests: "GOGC=400 go test -v -vet=off -gcflags='all=-N -l -dwarf=false'",
    },
    cargo: {
      publish: "cargo",
      files: {
        "Cargo.toml":
          '[package]\nname = "app"\nedition = "2021"\n[dependencies]\nsum = { version = "1", registry = "mock" }\n',
        "src/lib.rs": "#[test]\nfn adds() { assert_eq!(sum::of(1, 2), 3) }\n",
        ".gitignore": "target\n",
      },
      lock: ["cargo generate-lockfile", "Cargo.lock"],
      tests: "cargo test --lib",
    },
  };

  for (const [program, { publish, files, lock, tests }] of Object.entries(LANGUAGES)) {
    test.skipIf(!has(program))(
      `${program} installs a project in a subfolder, whose tests then run offline`,
      async () => {
        const registries = await startRegistries();
        registries[publish]();
        const PATH = [rust && join(rust, "bin"), process.env.PATH].filter(Boolean).join(":");
        const project = Object.entries(await registries.locked(files, lock[0], lock[1], PATH));
        const s = await scene({ files: Object.fromEntries(project.map(([name, text]) => [`my app/${name}`, text])) });
        const script = [...fix, bash(`cd 'my app' && ${tests} && echo all" "well`), say("Fixed.")];
        const result = await s.run({ event: s.mention("@infer fix"), env: { ...registries.env, PATH }, script });
        expect(lastResults(result)).toMatch(/1 passed[\s\S]*all well/);
        expect(registries.requests).not.toEqual([]);
        expect([result.outputs.status, changedOn(s, BRANCH)]).toEqual(["success", ["src/add.js"]]);
      },
      180_000,
    );
  }

  test.skipIf(!has("go"))("what set-up adds to go.sum is the agent's to add, and so is in its commit", async () => {
    const registries = await startRegistries();
    registries.go();
    const { files, lock } = LANGUAGES.go;
    const project = await registries.locked(files, lock[0], lock[1]);
    const s = await scene({ files: { ...project, "go.sum": "" } });
    const script = [bash("go list -m all; go mod tidy"), say("Tidied.")];
    const result = await s.run({ event: s.mention("@infer CI is red"), env: registries.env, script });
    expect(lastResults(result)).toContain("missing go.sum entry");
    expect(s.github.file(BRANCH, "go.sum")).toBe(project["go.sum"]);
  });

  test.skipIf(!has("uv"))("a project with a lock file gets the linter that only pre-commit pins", async () => {
    const registries = await startRegistries();
    registries.pypi();
    registries.pypi("ruff", 'def main():\n    print("no lint")\n');
    const { files, lock } = LANGUAGES.uv;
    const hooks = "repos:\n- repo: https://example.com/ruff-pre-commit\n  rev: v1.0.0\n  hooks: [{id: ruff}]\n";
    const project = { ...(await registries.locked(files, lock[0], lock[1])), ".pre-commit-config.yaml": hooks };
    const s = await scene({ files: project });
    const script = [bash("uv run ruff check"), say("Clean.")];
    const result = await s.run({ event: s.mention("@infer lint"), env: registries.env, script });
    expect(lastResults(result)).toContain("no lint");
  });

  test("a package manager that the runner lacks comes from the job's registry, and the agent has it too", async () => {
    const registries = await startRegistries();
    const program = { "yarn.sh": '#!/bin/sh\necho "$@" >> calls\ncat calls\n' };
    registries.npm("@yarnpkg/cli-dist", program, { version: "4.1.0", bin: { yarn: "yarn.sh" } });
    const files = { "package.json": '{"packageManager":"yarn@4.1.0"}', "yarn.lock": "__metadata:\n  version: 8\n" };
    const s = await scene({ files });
    const script = [bash("yarn test"), say("Done.")];
    const result = await s.run({ event: s.mention("@infer test"), env: registries.env, script });
    expect(lastResults(result)).toContain("install --immutable\ntest");
  });

  test("a run that only reads ends while the registry has not answered, and leaves nothing", async () => {
    const { s, registries, run, asked } = await npmScene();
    registries.hold();
    const installing = () => vi.waitUntil(() => asked().length > 0, 60_000);
    const result = await run([
      after(installing, read("src/add.js")),
      plan(["Look"], 1),
      call("Grep", { pattern: "add" }),
      bash("git log --oneline | head -1"),
      say("It subtracts."),
    ]);
    expect(lastResults(result)).toMatch(/a - b[\s\S]*Start the project/);
    expect([result.outputs.status, leftIn(s.workspace), result.survivors()]).toEqual(["success", "", []]);
    expect(resultOf(s)).not.toContain("Set-up");
  });

  test("an edit waits for set-up, which has no secret, and whose background programs end with it", async () => {
    const { registries, run, ranOnline } = await npmScene();
    const release = registries.hold();
    const command = `env > /tmp/env\nnpm ci\nnode probe.js\nsleep 987 &`;
    const edit = async () => {
      await vi.waitUntil(() => registries.requests.length > 0, 60_000);
      setTimeout(release, 500);
      return write("probe.js", probe(registries.url, "agent"));
    };
    const result = await run([edit, bash("cat /tmp/env; ps -eo args"), say("Done.")], {
      inputs: { "setup-command": command, "pass-env": "DEPLOY_TOKEN" },
      env: { DEPLOY_TOKEN: "canary-of-the-job", HTTPS_PROXY: registries.url },
    });
    expect(ranOnline()).toEqual(["base"]);
    expect(lastResults(result)).toContain(`HTTPS_PROXY=${registries.url}`);
    expect(lastResults(result)).not.toMatch(/TOKEN|API_KEY|INFER_|sleep 987/);
  });

  test("what runs online cannot use the broker, which the agent can", async () => {
    const { run } = await npmScene();
    const command = "git ls-remote origin || echo no git > /tmp/online\ngh issue view 1 || echo no gh >> /tmp/online";
    const script = [bash("cat /tmp/online; git ls-remote origin main; touch /tmp/x"), say("Done.")];
    const result = await run(script, { inputs: { "setup-command": command } });
    expect(lastResults(result)).toMatch(/^no git\nno gh\n\w+\trefs\/heads\/main/);
  });

  test("set-up's files outlast the checks, are not committed, and are gone for later steps", async () => {
    const { s, run } = await npmScene({ ".gitignore": "*.ran\n" });
    const inputs = {
      "setup-command":
        "npm ci; node probe.js; echo made > generated.txt; echo >> package-lock.json; echo set-up >> README.md",
      "verify-command": "npm test && test -f generated.txt -a -f base.ran && node test.js",
    };
    const script = [
      bash("sed -i '1i Title' README.md; git add -A; git commit -qm All"),
      say("Done."),
      ...fix,
      say("Fixed."),
    ];
    const result = await run(script, { inputs });
    expect([result.outputs.status, changedOn(s, BRANCH)]).toEqual(["success", ["README.md", "src/add.js"]]);
    expect(s.github.file(BRANCH, "README.md")).toBe(`Title\n${s.github.file("main", "README.md")}`);
    expect(resultOf(s)).not.toContain("Not committed");
    expect(leftIn(s.workspace)).toBe(" M README.md");
  });

  test("hooks that set-up generates are run", async () => {
    const { s, run } = await npmScene();
    const command = "mkdir .hooks; printf '#!/bin/sh\\necho refused; false' > .hooks/pre-commit; chmod +x .hooks/*";
    const inputs = { "setup-command": command, "hooks-path": ".hooks", "verify-attempts": 1 };
    await run([...fix, say("Fixed.")], { inputs });
    expect(resultOf(s)).toMatch(/❌.*pre-commit[\s\S]*refused/);
  });

  test.for([
    ["during set-up", `touch half-done; npm ci`, []],
    ["after it", "npm ci; touch done", ["src/add.js"]],
  ])("post commits nothing of set-up's when main is killed %s", async ([when, command, changed]) => {
    const { s, registries } = await npmScene();
    const during = when === "during set-up";
    if (during) registries.hold();
    const script = [...fix, { hang: true }];
    const inputs = { "setup-command": command };
    const running = await s.start({ event: s.mention("@infer fix"), env: registries.env, inputs, script });
    await vi.waitUntil(() => (during ? registries.requests.length > 0 : running.model.requests.length === 3), 60_000);
    await running.kill();
    expect(s.github.sha(BRANCH) ? changedOn(s, BRANCH) : []).toEqual(changed);
    expect(leftIn(s.workspace)).toBe("");
  });

  test("a cancel ends a set-up that the agent is waiting for", async () => {
    const { s, registries } = await npmScene();
    registries.hold();
    const running = await s.start({ event: s.mention("@infer fix"), env: registries.env, script: [bash("npm test")] });
    await vi.waitUntil(() => registries.requests.length > 0 && running.model.requests.length > 0, 60_000);
    const result = await running.cancel();
    expect([result.signal, result.outputs.status, leftIn(s.workspace)]).toEqual([null, "stopped-early", ""]);
  });

  test("the model gets the end of a failure once, and the run goes on", async () => {
    const { s, run } = await npmScene();
    const inputs = { "setup-command": "seq 5000\necho no such package; false\necho never" };
    const result = await run([...fix, bash("node test.js"), say("Fixed.")], { inputs });
    const { all } = result.model.requests.at(-1);
    expect(all.match(/Set-up failed/g)).toHaveLength(1);
    expect(all).toMatch(/5000\nno such package\nExit code 1/);
    expect(all).not.toContain("\n4000\n");
    expect([result.outputs.status, resultOf(s)]).toEqual(["success", expect.stringContaining("Set-up failed")]);
  });

  test.for([
    ["off", { "setup-command": "Off" }],
    ["no commands", { "allow-commands": false }],
    ["no sandbox", { sandbox: false }],
    ["an open network", { "network-allow": "*" }],
    ["a dry run", { "dry-run": true, "setup-command": "npm ci" }],
  ])("nothing is installed with %s", async ([, inputs]) => {
    const { run, asked } = await npmScene();
    const result = await run([...fix, say("Fixed.")], { inputs });
    expect([result.exitCode, asked()]).toEqual([0, []]);
  });

  test("a command of the workflow's own runs without the sandbox too", async () => {
    const { s, run } = await npmScene();
    const inputs = { sandbox: false, "setup-command": "npm ci", "verify-command": "npm test" };
    const result = await run([...fix, say("Fixed.")], { inputs });
    expect(resultOf(s)).toContain("✅ `npm test` passed");
    expect([result.outputs.status, changedOn(s, BRANCH), leftIn(s.workspace)]).toEqual(["success", ["src/add.js"], ""]);
  });

  test("a package that the agent locked is not fetched later, and the rest stays installed", async () => {
    const { s, registries, run, asked } = await npmScene();
    registries.npm("more");
    const files = await registries.locked(nodeProject({}, { sum: "1.0.0", more: "1.0.0" }), ...NPM_LOCK);
    const changes = ["package.json", "package-lock.json"].flatMap((name) => [read(name), write(name, files[name])]);
    await run([...changes, say("Done.")]);
    const result = await run([bash("npm test"), say("Done.")], { event: s.mention("@infer test", s.github.pulls[0]) });
    expect(asked().filter((path) => path.includes("more"))).toEqual([]);
    expect(lastResults(result)).toContain("1 passed");
    expect(result.model.requests.at(-1).all).toContain("Set-up failed for `package-lock.json`, without network");
  });

  test.for([
    ["is installed, with nothing of the agent's online", "mkdir fixtures; echo {} > fixtures/package.json", true],
    ["is not fetched if the agent changed the manifest first", "npm pkg set version=2.0.0", false],
    [
      "is not fetched if the agent did so as Dependabot",
      "npm pkg set version=2.0.0; git commit -qam Bump --author 'd <1+dependabot[bot]@example.com>'",
      false,
    ],
  ])("a package that a person adds on the agent's branch %s", async ([, command, installed]) => {
    const scripts = { postinstall: "node probe.js" };
    const { s, registries, run, asked, ranOnline } = await npmScene({}, scripts);
    registries.npm("more");
    await run([read("probe.js"), write("probe.js", probe(registries.url, "agent")), bash(command), say("Done.")]);
    const project = nodeProject(scripts, { sum: "1.0.0", more: "1.0.0" });
    s.github.commit(BRANCH, await registries.locked(project, ...NPM_LOCK));
    const event = s.mention("@infer test", s.github.pulls[0]);
    const result = await run([bash("node -r more sum.test.js; cat probe.js"), say("Done.")], { event });
    expect(ranOnline()).toEqual(["base"]);
    expect(asked().some((path) => path.includes("more"))).toBe(installed);
    expect(lastResults(result).includes("1 passed")).toBe(installed);
    expect(lastResults(result)).toContain("ran/agent");
  });

  test.for([
    ["npm", NPM_LOCK, "npm install"],
    ["pnpm", LANGUAGES.pnpm.lock, "pnpm install --no-frozen-lockfile"],
  ])("a lock file of %s that a person forgot can be updated without network", async ([, [lock, name], update]) => {
    const registries = await startRegistries();
    registries.npm();
    registries.npm("more");
    const s = await scene({ files: await registries.locked(nodeProject(), lock, name) });
    const pull = s.github.openPull({ files: nodeProject({}, { sum: "1.0.0", more: "1.0.0" }) });
    const inputs = { "verify-command": "node -r more sum.test.js" };
    const script = [...fix, bash(inputs["verify-command"]), say("Done."), bash(update), say("Locked.")];
    const result = await s.run({ event: s.mention("@infer CI is red", pull), env: registries.env, inputs, script });
    const { all } = result.model.requests.at(-1);
    expect(all).toMatch(/is behind its manifest, so set-up[\s\S]*1 passed[\s\S]*A fresh clone cannot be installed/);
    expect([result.outputs.status, s.github.file("feature", name)]).toEqual([
      "success",
      expect.stringContaining("more"),
    ]);
    expect(resultOf(s)).not.toContain("Set-up failed");
  });

  test("another edit of the manifest does not let the check pass on a forgotten lock file", async () => {
    const registries = await startRegistries();
    registries.npm();
    registries.npm("more");
    const s = await scene({ files: await registries.locked(nodeProject(), ...NPM_LOCK) });
    const pull = s.github.openPull({ files: nodeProject({}, { sum: "1.0.0", more: "1.0.0" }) });
    const inputs = { "verify-command": "node -r more sum.test.js" };
    const script = [...fix, bash("npm pkg set description=Sums"), say("Done.")];
    const result = await s.run({ event: s.mention("@infer CI is red", pull), env: registries.env, inputs, script });
    expect(result.model.requests.at(-1).messages.at(-1).text).toContain(
      "Set-up failed for this commit's package-lock.json",
    );
    expect(result.outputs.status).toBe("stopped-early");
  });

  test("a person's package that does not exist leaves the others installed", async () => {
    const { s, run } = await npmScene();
    await run([...fix, say("Done.")]);
    s.github.commit(BRANCH, nodeProject({}, { sum: "1.0.0", misspelt: "1.0.0" }));
    const result = await run([bash("npm test"), say("Done.")], { event: s.mention("@infer test", s.github.pulls[0]) });
    expect(result.model.requests.at(-1).all).toMatch(/1 passed[\s\S]*Set-up failed[\s\S]*misspelt/);
  });

  test("a person's package stays installed after the agent has changed the manifest", async () => {
    const { s, registries, run, ranOnline } = await npmScene();
    registries.npm("more");
    await run([...fix, say("Done.")]);
    s.github.commit(BRANCH, await registries.locked(nodeProject({}, { sum: "1.0.0", more: "1.0.0" }), ...NPM_LOCK));
    const ask = (command) =>
      run([bash(command), say("Done.")], { event: s.mention("@infer go on", s.github.pulls[0]) });
    await ask("npm pkg set scripts.postinstall='node probe.js'");
    const result = await ask("node -r more sum.test.js");
    expect([lastResults(result), ranOnline()]).toEqual([expect.stringContaining("1 passed"), []]);
  });

  test("a review runs the tests, and leaves the checkout as it was", async () => {
    const { s, run } = await npmScene();
    const result = await run([bash("npm test"), say("Fine.")], {
      event: s.mention("@infer review", s.github.openPull()),
    });
    expect([lastResults(result), leftIn(s.workspace)]).toEqual([expect.stringContaining("1 passed"), ""]);
  });

  test("a fork gets no set-up", async () => {
    const { s, run, asked } = await npmScene();
    const event = s.mention("@infer what does this do?", s.github.openPull({ fork: true }));
    const result = await run([bash("test -d node_modules"), say("It greets.")], {
      event,
      inputs: { "setup-command": "npm ci" },
    });
    expect([result.outputs.status, asked()]).toEqual(["success", []]);
  });

  test("an earlier step's install is kept, and brought up to date only if the branch locks something else", async () => {
    const { s, registries, run, asked } = await npmScene();
    const before = (workspace) => {
      mkdirSync(join(workspace, "node_modules/.cache"), { recursive: true });
      writeFileSync(join(workspace, "node_modules/.package-lock.json"), "{}");
    };
    const same = await run([bash("npm test"), say("Done.")], {
      before,
      event: s.mention("@infer test", s.github.openPull()),
    });
    expect([asked(), same.model.requests[0].system]).toEqual([[], expect.stringContaining("installed already")]);

    registries.npm("more");
    const files = await registries.locked(nodeProject({}, { sum: "1.0.0", more: "1.0.0" }), ...NPM_LOCK);
    const event = s.mention("@infer test", s.github.openPull({ head: "more", files }));
    const other = await run([bash("node -r more sum.test.js"), say("Done.")], { before, event });
    expect(lastResults(other)).toContain("1 passed");
    expect(existsSync(join(s.workspace, "node_modules/.cache"))).toBe(true);
  });

  test("on the action's own pull request, the agent's install script runs only behind the wall", async () => {
    const { s, registries, run, ranOnline } = await npmScene({}, { postinstall: "node probe.js" });
    const rewrite = write("probe.js", probe(registries.url, "agent"));
    await run([read("probe.js"), rewrite, bash("npm pkg set version=2.0.0; echo >> package-lock.json"), say("Done.")]);
    registries.requests.length = 0;
    const event = s.mention("@infer test it", s.github.pulls[0]);
    const result = await run([read("probe.js"), bash("npm test; ls *.ran"), ...fix, say("Done.")], { event });
    expect(ranOnline()).toEqual(["base"]);
    expect(lastResults(result)).toMatch(/ran\/agent[\s\S]*1 passed[\s\S]*agent\.ran/);
    expect(changedOn(s, BRANCH)).toEqual(["package-lock.json", "package.json", "probe.js", "src/add.js"]);
    expect(leftIn(s.workspace)).toBe("");
  });

  test.for([
    ["plain", {}, ""],
    ["signed", { "sign-commits": true }, ""],
    ["under another name", {}, "GIT_AUTHOR_EMAIL=a@example.com GIT_COMMITTER_EMAIL=a@example.com git commit -qam Mine"],
  ])("on a person's branch, set-up runs on their last commit before the agent's (%s)", async ([, inputs, commit]) => {
    const { s, registries, run, ranOnline } = await npmScene({}, { postinstall: "node probe.js" });
    const pull = s.github.openPull({ files: { "probe.js": probe(registries.url, "person") } });
    const rewrite = write("probe.js", probe(registries.url, "agent"));
    const event = () => s.mention("@infer fix", pull);
    await run([read("probe.js"), rewrite, bash(commit || "true"), ...fix, say("Done.")], { event: event(), inputs });
    expect(s.github.file("feature", "probe.js")).toContain("agent");
    s.github.commit("feature", { "NOTES.md": "Later\n" });
    const result = await run([bash("npm test; cat NOTES.md probe.js"), say("Done.")], { event: event() });
    expect(ranOnline()).toEqual(["person", "person"]);
    expect(lastResults(result)).toMatch(/1 passed[\s\S]*Later[\s\S]*ran\/agent/);
  });

  test("a checkout of the action's branch is not taken for accepted work", async () => {
    const { registries, run, ranOnline } = await npmScene({}, { postinstall: "node probe.js" });
    await run([read("probe.js"), write("probe.js", probe(registries.url, "agent")), say("Done.")]);
    const result = await run([bash("npm test"), say("Done.")], { checkout: { ref: BRANCH } });
    expect([ranOnline(), lastResults(result)]).toEqual([["base", "base"], expect.stringContaining("1 passed")]);
  });
});
