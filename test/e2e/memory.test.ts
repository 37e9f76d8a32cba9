import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { has, realCli } from "../support/capabilities.js";
import { ANY_COMMAND, expectHidden, newCanary, resultsOf, searchFor } from "../support/extensions/canary.js";
import { newKey, startSshd } from "../support/extensions/sshd.js";
import { bash, call, say } from "../support/model/steps.js";
import { scene } from "../support/scene.js";

const remember = (name: string, content = `About ${name}.`) =>
  call("Memory", { operation: "write", name, type: "project", description: `Summary of ${name}`, content });
const recall = (name: string) => call("Memory", { operation: "read", name });
const forget = (name: string) => call("Memory", { operation: "delete", name });
const entry = (key: string) => `- [${key}](${key}.md) - Summary of ${key.split("/").at(-1)}\n`;

const KEYS = ["tone", "acme-widgets/build", "acme-other/deploy"];
const KNOWN = {
  "MEMORY.md": `# Memory Index\n\n${KEYS.map(entry).join("")}`,
  ...Object.fromEntries(KEYS.map((key) => [`${key}.md`, `The fact ${key}.\n`])),
  "README.md": "Not a fact.\n",
};

async function withMemory(files: object | undefined = KNOWN) {
  const s = await scene();
  const memory = s.github.addRepository("acme/memory", { ...files });
  return { s, memory, event: s.mention("@infer hello"), inputs: { "memory-repo": memory.url } };
}

describe.skipIf(!realCli)("with the CLI's Memory tool", () => {
  test("a branch of the repository itself keeps a fact for the next run", async () => {
    const s = await scene();
    const main = s.github.sha("main");
    const inputs = { "memory-repo": s.github.repoUrl, "memory-branch": "agent-memory", "enable-git-operations": false };
    const first = await s.run({
      event: s.mention("@infer learn"),
      inputs: { ...inputs, ...ANY_COMMAND },
      script: [remember("build", "Run node test.js."), searchFor(s.github.token.slice(10)), say("Noted.")],
    });
    expect(first.log).toContain("`memory-repo` is reached with `github-token`");
    expectHidden(first, s.github.token);
    expect(s.github.git("log", "--format=%an: %s", "agent-memory")).toBe("github-actions[bot]: chore(memory): sync");
    expect(s.github.git("ls-tree", "-r", "--name-only", "agent-memory")).toBe("MEMORY.md\nacme-widgets/build.md");
    expect(s.github.file("agent-memory", "MEMORY.md")).toBe(`# Memory Index\n\n${entry("acme-widgets/build")}`);
    const saved = s.github.sha("agent-memory");

    const second = await s.run({
      event: s.mention("@infer recall"),
      inputs,
      script: [recall("acme-widgets/build"), say("I know.")],
    });
    expect(second.model.requests[0].all).toContain("Summary of build");
    expect(resultsOf(second)[0]).toMatch(/name: build[\s\S]*Run node test\.js\./);
    expect([s.github.sha("agent-memory"), s.github.sha("main")]).toEqual([saved, main]);
  });

  test("a token reaches another repository; secrets, links and other files are not pushed", async () => {
    const { s, memory, event, inputs } = await withMemory({ ...KNOWN, "linked.md": { symlink: "README.md" } });
    const token = newCanary();
    s.github.otherTokens.add(token);
    const shaped = `ghp_${"a1B2".repeat(9)}`;
    const run = await s.run({
      event,
      inputs: { ...inputs, ...ANY_COMMAND, "memory-token": token },
      script: [
        remember("login", `Use ${shaped}.`),
        forget("tone"),
        recall("linked"),
        ({ system }) =>
          bash(
            `cd '${/change in (.*)\/scratch/.exec(system)?.[1]}/memory' && ln -s '${s.workspace}/README.md' file.md && ln -s '${s.workspace}' folder && echo x > run.sh && echo made`,
          ),
        searchFor(token),
        say("Noted."),
      ],
    });

    expect(run.model.requests[0].all).toMatch(/Summary of build[\s\S]*Summary of tone/);
    expect(run.model.requests[0].all).not.toContain("deploy");
    expect(resultsOf(run).slice(2, 4)).toEqual([expect.stringContaining("No memory named"), "made"]);
    expect(memory.git("diff", "--name-status", "main^", "main").split("\n")).toEqual([
      "M\tMEMORY.md",
      "A\tacme-widgets/login.md",
      "D\ttone.md",
    ]);
    expect(memory.file("main", "acme-widgets/login.md")).toContain("Use ***.");
    expect(memory.file("main", "MEMORY.md")).not.toContain("tone");
    const logins = s.github.requestsTo("/acme/memory").map(({ headers }) => atob(headers.authorization.slice(6)));
    expect(new Set(logins)).toEqual(new Set([`x-access-token:${token}`]));
    expectHidden(run, token);
  });

  test.skipIf(!has("sshd"))(
    "a deploy key works as people paste it, and a wrong one costs only the memory",
    async () => {
      const { s, memory, event } = await withMemory();
      const sshd = await startSshd(s.root);
      const inputs = { ...ANY_COMMAND, "memory-repo": sshd.urlFor(memory.path) };
      const keyLine = sshd.key.split("\n")[4];
      const run = await s.run({
        event,
        inputs: { ...inputs, "memory-deploy-key": sshd.key.trim().replaceAll("\n", "\r\n  ") },
        script: [recall("tone"), remember("ssh"), searchFor(keyLine), say("Noted.")],
      });
      expect(resultsOf(run)[0]).toContain("The fact tone.");
      expect(memory.file("main", "acme-widgets/ssh.md")).toContain("About ssh.");
      expectHidden(run, keyLine);

      const saved = memory.sha("main");
      const refused = await s.run({
        event: s.mention("@infer hello"),
        inputs: { ...inputs, "memory-deploy-key": newKey(join(s.root, "other")) },
        script: [remember("lost"), say("Noted.")],
      });
      expect(refused.outputs.status).toBe("success");
      expect(s.github.comments(2)[1].body).toMatch(/Memory was not read.*Permission denied/);
      expect(refused.log).toMatch(/Memory was not saved.*Permission denied/);
      expect(memory.sha("main")).toBe(saved);
    },
  );

  test.for(["main", "new"])("two runs that push to %s at once both keep their facts", async (branch) => {
    const { s, memory, inputs } = await withMemory();
    // Neither push goes ahead until both runs have made their commit on the same parent.
    const waiting = [];
    s.github.onRequest(({ query }) => {
      if (query.service !== "git-receive-pack" || waiting.length === 2) return;
      return new Promise((resume) => {
        if (waiting.push(resume) === 2) for (const next of waiting) next();
      });
    });
    await Promise.all(
      ["one", "two"].map((name) =>
        s.run({
          event: s.mention("@infer learn"),
          inputs: { ...inputs, "memory-branch": branch },
          script: [remember(name), remember("shared", `From ${name}.`), say("Noted.")],
        }),
      ),
    );

    const added = ["one", "two", "shared"].map((name) => `acme-widgets/${name}`);
    const entries = memory.file(branch, "MEMORY.md").match(/^- .*\n/gm);
    expect(entries.sort()).toEqual([...(branch === "main" ? KEYS : []), ...added].map(entry).sort());
    for (const key of added) expect(memory.file(branch, `${key}.md`)).toContain("type: project");
    expect(s.github.requestsTo((request) => request.query.service === "git-receive-pack").length).toBeGreaterThan(2);
  });

  test("with no pull the agent starts empty, and its push removes nothing", async () => {
    const { s, memory, event, inputs } = await withMemory();
    const run = await s.run({
      event,
      inputs: { ...inputs, "memory-sync-on-start": "off" },
      script: [remember("fresh"), say("Noted.")],
    });
    expect(run.model.requests[0].all).not.toContain("Summary of");
    expect(memory.file("main", "MEMORY.md")).toBe(KNOWN["MEMORY.md"] + entry("acme-widgets/fresh"));
    expect(memory.file("main", "tone.md")).toBe(KNOWN["tone.md"]);
  });

  test.for(["a fork", "no push"])("with %s the memory is read and never written", async (why) => {
    const { s, memory, event, inputs } = await withMemory();
    const before = memory.sha("main");
    const run = await s.run({
      event: why === "a fork" ? s.mention("@infer explain", s.github.openPull({ fork: true })) : event,
      inputs: { ...inputs, "memory-sync-on-finish": why === "a fork" ? "push" : "off" },
      script: [remember("planted"), recall("acme-widgets/planted"), say("Noted.")],
    });
    expect(run.model.requests[0].all).toContain("Summary of tone");
    expect(resultsOf(run)[1]).toContain("About planted.");
    expect(memory.sha("main")).toBe(before);
  });

  test("post saves the facts of a killed main", async () => {
    const { s, memory, event, inputs } = await withMemory();
    const job = await s.start({ event, inputs, script: [remember("late"), { hang: true }] });
    await job.model.waitForRequest(2);
    await job.kill();
    expect(memory.file("main", "acme-widgets/late.md")).toContain("About late.");
  });
});

test("the index of global and own facts is in the task, from a repository given as owner/name", async () => {
  const { s, event } = await withMemory();
  const run = await s.run({ event, inputs: { "memory-repo": "acme/memory" } });
  expect(run.model.requests[0].all).toMatch(/<untrusted[^<]*Summary of build[^<]*Summary of tone\s*<\/untrusted>/);
});

test("memory never goes to the repository's default branch", async () => {
  const s = await scene();
  const run = await s.run({ event: s.mention("@infer learn"), inputs: { "memory-repo": `${s.github.repoUrl}.git` } });
  expect(run.outputs.status).toBe("success");
  expect(run.model.requests[0].tools).not.toContain("Memory");
  expect(s.github.comments(1)[1].body).toMatch(/Memory is off.*memory-branch/);
});
