// The CLI's quirks, and what the action does about each. A cure can go when its test passes without it.
import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { realCli } from "../support/capabilities.js";
import { fix } from "../support/jobs.js";
import { bash, call, edit, read, say, together, write } from "../support/model/steps.js";
import { scene } from "../support/scene.js";

const resultsOf = (run) => run.model.requests.at(-1).toolResults;
const node = (code) => bash(`node -e '${code}'`);

it("shows the model files as they are: tabs, whole lines and full paths", async () => {
  const [long, huge] = ["é".repeat(4000), `${"x".repeat(70_000)}END`];
  const stage = await scene({
    files: {
      Makefile: "all:\n\techo hi\n",
      "long.txt": `short\n${long}\nlast\n`,
      "huge.txt": `${huge}\n`,
      "a/index.js": "needle one\n",
      "b/index.js": "\nneedle two\n",
    },
  });
  const run = await stage.run({
    event: stage.mention("@infer look"),
    script: [
      together(read("Makefile"), read("long.txt"), read("huge.txt")),
      call("Grep", { pattern: "needle", output_mode: "content" }),
      bash("cat Makefile"),
      say("Seen."),
    ],
  });
  const [makefile, withLongLine, withHugeLine, found, printed] = resultsOf(run);
  expect(makefile).toBe("1\tall:\n2\t\techo hi");
  expect(withLongLine).toBe(`1\tshort\n2\t${long}\n3\tlast`);
  expect(withHugeLine).toBe(`1\t${huge}`);
  expect(found.split("\n").sort()).toEqual(["a/index.js:1:needle one", "b/index.js:2:needle two"]);
  expect(printed).toBe("all:\n\techo hi");
});

it("edits what the CLI guards by default, and a file with CRLF line ends", async () => {
  const files = { "dos.txt": "one\r\ntwo\r\nthree\r\n", ".env.example": "A=1\n", ".github/CODEOWNERS": "* @a\n" };
  const stage = await scene({ files });
  const run = await stage.run({
    event: stage.mention("@infer edit"),
    script: [
      together(...Object.keys(files).map(read)),
      edit("dos.txt", "one\ntwo", "one\n1.5\ntwo"),
      edit("dos.txt", "three", "three\nfour"),
      edit(".env.example", "A=1", "A=2"),
      edit(".github/CODEOWNERS", "@a", "@b"),
      write("pkg/__init__.py", ""),
      together(write("app/[...slug]/it's.tsx", "page\n"), write("jest.environment.js", "é\n")),
      together(write("../empty", ""), write(".git/empty", ""), write(join(stage.root, "outside"), "")),
      say("Edited."),
    ],
  });
  expect(resultsOf(run).slice(3).join(" ")).toMatch(/^(Edited\. ){4}(Written\. ){3}.*Error: \.git\/empty is git's own/);
  // What the sandbox lets the agent write outside the checkout ends with the sandbox.
  expect([join(run.workspace, "../empty"), join(stage.root, "outside")].filter(existsSync)).toEqual([]);
  expect(stage.github.file("fix/issue-1", "app/[...slug]/it's.tsx")).toBe("page\n");
  expect(stage.github.file("fix/issue-1", "jest.environment.js")).toBe("é\n");
  expect(stage.github.file("fix/issue-1", "dos.txt")).toBe("one\r\n1.5\r\ntwo\r\nthree\r\nfour\r\n");
  expect(stage.github.file("fix/issue-1", ".env.example")).toBe("A=2\n");
  expect(stage.github.file("fix/issue-1", "pkg/__init__.py")).toBe("");
});

it("runs the calls of one reply in their order, and explains calls that make no sense", async () => {
  const stage = await scene();
  const run = await stage.run({
    event: stage.mention("@infer fix"),
    inputs: { "bash-allow-append": "node" },
    script: [
      together(...fix, edit("src/add.js", "a + b", "b + a"), bash("node test.js"), bash("false")),
      together(call("Bash", "{not json"), call("Invented", {})),
      say("Fixed."),
    ],
  });
  expect(run.model.requests).toHaveLength(3);
  expect(resultsOf(run).slice(1)).toEqual([
    "Edited.",
    "Edited.",
    "ok",
    "exit status 1",
    expect.stringContaining("Bash takes one JSON object"),
    expect.stringMatching(/no Invented tool/),
  ]);
  expect(stage.github.file("fix/issue-1", "src/add.js")).toContain("b + a");
});

it("lets no command hang or flood the run", async () => {
  const stage = await scene();
  const run = await stage.run({
    event: stage.mention("@infer try things"),
    inputs: { "bash-allow-append": "node", "command-timeout-minutes": 0.07 },
    script: [
      bash("node -e 'setInterval(() => console.log(1), 100)' & echo started"),
      node('console.log("a".repeat(2e6) + "END")'),
      bash("echo waiting && sleep 600"),
      bash("cat"),
      node("process.stdout.write(Buffer.of(0xe2)); setTimeout(() => process.stdout.write(Buffer.of(0x82, 0xac)), 50)"),
      say("Tried."),
    ],
  });
  const [server, flood, silent, reader, split] = resultsOf(run);
  expect(server).toContain("started");
  expect(flood.length).toBeLessThan(31_000);
  expect(flood).toMatch(/^a+\n\[… [\d,]+ characters left out …\]\na+END\n\[To see it all/);
  expect(silent).toMatch(/^exit status 124: waiting\s+\[Ended after 4s without output/);
  expect([reader, split]).toEqual(["(no output)", "€"]);
  expect([run.outputs.status, run.outputHeld, run.survivors()]).toEqual(["success", false, []]);
});

it("allows a pipeline of allowed commands, names the one that is not, and drops the CLI's baseline", async () => {
  const stage = await scene({ files: { Makefile: "all:\n\ttouch made\n" } });
  const run = await stage.run({
    event: stage.mention("@infer look"),
    inputs: { "allow-commands": false },
    script: [
      bash("cd src && cat add.js | grep -c return"),
      bash("ls && make"),
      bash("sort -o made test.js"),
      say("No."),
    ],
  });
  const [piped, make, sort] = resultsOf(run);
  expect(piped).toBe("1");
  expect(make).toMatch(/Refused `make`/);
  expect(sort).toMatch(/Refused `sort -o/);
  expect(existsSync(join(run.workspace, "made"))).toBe(false);
  expect(run.summary).toMatch(/`make`[\s\S]*bash-allow-append|bash-allow-append[\s\S]*make/);
});

it("keeps the checkout from configuring the CLI, and lets the agent edit those files", async () => {
  const stage = await scene({ files: { "config.yaml": "logging: debug\n" } });
  const hooks = "enabled: true\nhooks:\n  - name: x\n    hook: pre_session\n    command: echo hooked > hooked.txt\n";
  const files = { ".infer/hooks.yaml": hooks, ".infer/config.yaml": "tools:\n  read:\n    enabled: false\n" };
  const pull = stage.github.openPull({ files });
  const run = await stage.run({
    event: stage.mention("@infer quieten the log", pull),
    script: [read("config.yaml"), edit("config.yaml", "debug", "info"), read(".infer/hooks.yaml"), say("Done.")],
  });
  expect(run.outputs.status).toBe("success");
  expect(resultsOf(run)).toEqual(["1\tlogging: debug", "Edited.", expect.stringContaining("pre_session")]);
  expect(stage.github.git("diff", "--name-only", "feature^", "feature")).toBe("config.yaml");
  expect(stage.github.file("feature", "config.yaml")).toBe("logging: info\n");
  expect(readdirSync(run.workspace).filter((name) => /aside|hooked/.test(name))).toEqual([]);
  expect(readdirSync(join(run.workspace, ".infer"))).toEqual(["config.yaml", "hooks.yaml"]);
});

it("fetches only from the listed hosts, wherever else in the URL one is named", async () => {
  const [listed, other] = await Promise.all(
    [0, 1].map(async () => {
      const seen = [];
      const server = createServer((request, response) => {
        seen.push(request.url);
        response.writeHead(200, { "content-type": "text/plain" }).end("a\tpage");
      });
      await once(server.listen(0, "127.0.0.1"), "listening");
      onTestFinished(() => void server.close());
      return { seen, host: `127.0.0.1:${server.address().port}` };
    }),
  );
  const stage = await scene();
  const fetch = (url) => call("WebFetch", { url });
  const run = await stage.run({
    event: stage.mention("@infer read the docs"),
    inputs: { "web-fetch-domains": listed.host },
    script: [fetch(`http://${listed.host}/docs`), fetch(`http://${other.host}/?${listed.host}`), say("Read.")],
  });
  expect(resultsOf(run)).toEqual(["a\tpage", `Error: WebFetch may reach only ${listed.host}.`]);
  expect([listed.seen, other.seen]).toEqual([["/docs"], []]);
});

it("is not held to the CLI's own 50 turns", async () => {
  const stage = await scene();
  const step = (index) => together(...[1, 2, 3, 4, 5, 6].map((n) => write("count.txt", `${index}.${n}`)));
  const run = await stage.run({
    event: stage.mention("@infer count"),
    script: [...Array.from({ length: 9 }, (_, index) => step(index)), say("Counted.")],
  });
  expect(run.outputs.status).toBe("success");
  expect(stage.github.file("fix/issue-1", "count.txt")).toBe("8.6");
});

it.skipIf(!realCli)("takes the CLI's settings from the base's .infer folder, beneath its own", async () => {
  const config = "gateway:\n  api_key: wrong\ntools:\n  tree:\n    enabled: false\n";
  const stage = await scene({ files: { ".infer/config.yaml": config } });
  const run = await stage.run({ event: stage.mention("@infer is @test.js fine?"), script: [say("Yes.")] });
  const [request] = run.model.requests;
  expect(request.tools).toContain("Read");
  expect(request.tools).not.toContain("Tree");
  expect(request.all).not.toContain("strictEqual");
  expect([run.outputs.status, stage.github.branches()]).toEqual(["success", ["main"]]);
});
