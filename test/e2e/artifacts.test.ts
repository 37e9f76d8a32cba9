import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startArtifactService } from "../support/artifact-service.js";
import { embeddedImages } from "../support/embedded-images.js";
import { serveOnLoopback } from "../support/loopback.js";
import { type ModelRequest, PNG_BASE64 } from "../support/model/server.js";
import { bash, call, say, write } from "../support/model/steps.js";
import { scene } from "../support/scene.js";
import type { RunOptions, StageOptions } from "../support/stage.js";

const PNG = Buffer.from(PNG_BASE64, "base64");
const BRANCH = "infer-artifacts";

const folderIn = ({ system }: ModelRequest) => /\S+\/artifacts\b/.exec(system)?.[0];

/** Runs the commands in the folder that the prompt names. `$PIXEL` is an image. */
const inArtifacts =
  (...commands: string[]) =>
  (request: ModelRequest) =>
    bash([`PIXEL=$PWD/pixel.png CHECKOUT=$PWD`, `cd ${folderIn(request)}`, ...commands].join(" && "));

async function setUp(options?: StageOptions) {
  const stage = await scene({ ...options, files: { "pixel.png": PNG, ...options?.files } });
  const service = await startArtifactService();
  onTestFinished(service.close);
  const optionsFor = (given: Partial<RunOptions>) => ({
    event: stage.mention("@infer draw the chart"),
    env: service.env,
    ...given,
    inputs: { "bash-allow-append": ".*", ...given.inputs },
  });
  return {
    stage,
    service,
    github: stage.github,
    comment: () => stage.github.issueComments.at(-1).body,
    start: (given: Partial<RunOptions>) => stage.start(optionsFor(given)),
    run: (given: Partial<RunOptions>) => stage.run(optionsFor(given)),
  };
}

test("what the agent produced is uploaded, redacted, and its images are embedded", async () => {
  const { stage, service, github, comment, run } = await setUp({ files: { ".infer/artifacts/committed.txt": "old" } });
  const outside = join(stage.root, "outside");
  mkdirSync(outside);
  writeFileSync(join(outside, "private.txt"), "not the agent's");
  const web = await serveOnLoopback(() => ({ body: PNG, headers: { "content-type": "image/png" } }));
  onTestFinished(web.close);
  const [keyStart, keyEnd] = [stage.apiKey.slice(0, 9), stage.apiKey.slice(9)];
  const printKey = `printf %s%s ${keyStart} ${keyEnd}`;
  const result = await run({
    inputs: { "web-fetch-domains": "127.0.0.1" },
    checkout: { depth: 0 },
    before(workspace) {
      mkdirSync(join(workspace, ".infer/tmp"));
      writeFileSync(join(workspace, ".infer/tmp/earlier-step.png"), PNG);
    },
    script: [
      inArtifacts(
        "mkdir charts .git",
        "cp $PIXEL 'charts/a (1) #2.PNG'",
        "cp $PIXEL $CHECKOUT/.infer/tmp/drawn.png",
        `(echo -n 'clé='; ${printKey}) > report.md`,
        `(cat $PIXEL; ${printKey}) > leaky.png`,
        "echo text > fake.png",
        "echo one > 'a:b.txt' && echo two > 'a?b.txt' && echo x > $'x\\n::error::y.log'",
        "echo no > tool.exe && echo no > .git/notes.txt && mkfifo pipe.txt",
        `ln -s ${outside}/private.txt link.txt && ln -s ${outside} linked`,
      ),
      call("WebFetch", { url: `${web.url}/theirs.png`, download: true }),
      say("Here is the chart."),
    ],
  });

  expect(result.outputs.status).toBe("success");
  expect(web.requests).toHaveLength(1);
  expect([...service.artifacts.keys()]).toEqual([`infer-artifacts-${result.runId}`]);
  const [files] = service.artifacts.values();
  expect(Object.keys(files).sort()).toEqual([
    "a_b-2.txt",
    "a_b.txt",
    "charts/a (1) #2.PNG",
    "drawn.png",
    "fake.png",
    "report.md",
    "x___error__y.log",
  ]);
  expect(files["report.md"].toString()).toBe("clé=***");
  expect(comment()).toContain(`/actions/runs/${result.runId}/artifacts/9001)`);
  expect(comment()).toContain("`leaky.png` (holds a secret)");
  expect(comment()).toContain("`tool.exe` (its type is not in `artifact-extensions`)");
  expect(embeddedImages(github, comment())).toEqual([PNG, PNG]);

  expect(github.branches()).toEqual([BRANCH, "main"]);
  expect(github.git("rev-list", "--count", BRANCH)).toBe("1");
  const git = (...args: string[]) => execFileSync("git", args, { cwd: result.workspace }).toString();
  expect(git("rev-parse", "--is-shallow-repository")).toBe("false\n");
  expect(git("for-each-ref")).not.toContain(BRANCH);
  expect(result.annotations).toEqual([]);
  expect(result.rawLog).not.toMatch(/sig=|::debug::|Uploaded bytes/);
});

test("a second job of the run gets its own name, and survives another run's push", async () => {
  const { service, github, comment, run } = await setUp();
  service.artifacts.set("infer-artifacts-7001", {});
  github.commit(BRANCH, { "1-old/1-old.png": "old" }, { orphan: true });
  const stop = github.onRequest(({ query }) => {
    if (query.service !== "git-receive-pack") return;
    stop();
    github.commit(BRANCH, { "2-rival/1-rival.png": "rival" });
  });
  const result = await run({
    inputs: { "artifact-extensions": "*.PNG, .bin," },
    script: [
      inArtifacts(
        "(cat $PIXEL; head -c 5242880 /dev/zero) > 0-large.png",
        "for n in $(seq 11); do cp $PIXEL $n.png; done",
        "echo x > data.bin && echo x > notes.md",
      ),
      say("Done."),
    ],
  });

  const [, [name, files]] = service.artifacts;
  expect(name).toMatch(new RegExp(`^infer-artifacts-${result.runId}-\\w+$`));
  expect(Object.keys(files)).toHaveLength(13);
  expect(files).toHaveProperty(["data.bin"]);
  expect(embeddedImages(github, comment())).toEqual(Array(10).fill(PNG));
  expect([github.file(BRANCH, "1-old/1-old.png"), github.file(BRANCH, "2-rival/1-rival.png")]).toEqual([
    "old",
    "rival",
  ]);
  expect(github.git("rev-list", "--count", BRANCH)).toBe("3");
});

test("a full storage quota and a refused push are explained, and the run passes", async () => {
  const { service, github, comment, run } = await setUp();
  service.full = true;
  github.fault({ match: ({ query }) => query.service === "git-receive-pack", status: 403, times: "always" });
  const result = await run({ script: [inArtifacts("cp $PIXEL chart.png"), say("Done.")] });
  expect([result.exitCode, result.outputs.status]).toEqual([0, "success"]);
  expect(comment()).toMatch(/could not be uploaded: .*quota/);
  expect(comment()).toContain("`contents: write`");
  expect(embeddedImages(github, comment())).toEqual([]);
});

test("post publishes what a killed run had made", async () => {
  const { service, github, comment, start } = await setUp();
  const running = await start({ script: [inArtifacts("cp $PIXEL chart.png"), { hang: true }] });
  await running.model.waitForRequest(2);
  await running.kill();
  expect([...service.artifacts.values()]).toEqual([{ "chart.png": PNG }]);
  expect(embeddedImages(github, comment())).toEqual([PNG]);
});

test("under the list of commands that read the agent can write an artifact, or redirect into one", async () => {
  // Not in /tmp, where any redirect may write, and where no runner keeps its folders.
  const { service, github, run } = await setUp({ parent: "/var/tmp" });
  await run({
    inputs: { "bash-allow-append": "", "allow-commands": false },
    script: [
      (request) => write(`${folderIn(request)}/report.md`, "# Report\n"),
      (request) => bash(`echo passed > ${folderIn(request)}/tests.log`),
      say("Done."),
    ],
  });
  expect([...service.artifacts.values()]).toEqual([
    { "report.md": Buffer.from("# Report\n"), "tests.log": Buffer.from("passed\n") },
  ]);
  expect(github.branches()).toEqual(["main"]);
});

test("a link in place of a folder is not followed, and no files means no upload", async () => {
  const { stage, service, github, comment, run } = await setUp();
  const outside = join(stage.root, "outside");
  mkdirSync(join(outside, "tmp"), { recursive: true });
  const swap = inArtifacts(
    `cd .. && rmdir artifacts`,
    `ln -s ${outside} artifacts`,
    `ln -s ${outside} $CHECKOUT/.infer`,
  );
  const result = await run({
    script: [
      swap,
      () => {
        for (const path of ["private.png", "tmp/private.png"]) writeFileSync(join(outside, path), PNG);
        return say("Done.");
      },
    ],
  });
  expect(result.model.requests.at(-1).toolResults).toEqual(["(no output)"]);
  expect(service.requests).toEqual([]);
  expect(github.branches()).not.toContain(BRANCH);
  expect(comment()).not.toContain("Artifacts");
});

test("with `upload-artifacts: false` the folder is neither named nor published", async () => {
  const { service, github, run } = await setUp();
  const result = await run({
    inputs: { "upload-artifacts": false },
    script: [bash("mkdir -p .infer/tmp && cp pixel.png .infer/tmp/drawn.png"), say("Done.")],
  });
  expect(result.model.requests[0].system).not.toContain("/artifacts");
  expect(service.requests).toEqual([]);
  expect(github.branches()).toEqual(["main"]);
});
