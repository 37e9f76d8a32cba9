import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { startArtifactService } from "../support/artifact-service.js";
import { has } from "../support/capabilities.js";
import { embeddedImages } from "../support/embedded-images.js";
import { bash, say, write } from "../support/model/steps.js";
import { scene } from "../support/scene.js";

const inputs = { "record-demo": true };
const type = (line: string) => `tmux send-keys -t demo '${line}' Enter`;

/** For each frame, the share of it that is green. */
function greenShares(gif: Buffer) {
  const args = ["-loglevel", "error", "-i", "-", "-vsync", "passthrough", "-s", "16x9", "-pix_fmt", "rgb24"];
  const pixels = execFileSync("ffmpeg", [...args, "-f", "rawvideo", "-"], { input: gif });
  const shares = Array(pixels.length / (144 * 3)).fill(0);
  for (let at = 0; at < pixels.length; at += 3)
    if (pixels[at + 1] > pixels[at] + 100) shares[Math.floor(at / (144 * 3))] += 1 / 144;
  return shares;
}

async function artifactService() {
  const service = await startArtifactService();
  onTestFinished(service.close);
  return service;
}

describe.skipIf(!["Xvfb", "xterm", "tmux", "ffmpeg"].every(has))("with a display", () => {
  test("a change ends with a GIF of its terminal in the comment, and none in the pull request", async () => {
    const [stage, service] = [await scene(), await artifactService()];
    const run = await stage.run({
      event: stage.mention("@infer add a banner and demo it"),
      env: service.env,
      inputs: { ...inputs, "verify-command": "test -f banner.sh" },
      script: [
        // The check that fails here ends the terminal, so the take has to bring it back.
        write("NOTE.md", "A banner is coming.\n"),
        say("Done."),
        write("banner.sh", "printf '\\033[42m\\033[JAll green ✓ in %s\\n' \"$PWD\"; env | grep -c canary\n"),
        bash("record-stop"),
        bash(`record-start && ${type("sh banner.sh")} && sleep 2 && record-stop`),
        bash("tmux capture-pane -p -J -t demo"),
        say("Here it is."),
      ],
    });
    const { github } = stage;
    expect(run.outputs.status).toBe("success");
    const [, , early, take, screen] = run.model.requests.at(-1).toolResults;
    expect(early).toContain("Nothing is being recorded");
    expect(take).toMatch(/Recording\.\nSaved .*demo\.gif/);
    expect(screen).toMatch(new RegExp(`All green ✓ in ${run.workspace}\\s+0\\b`));

    const [gif, ...others] = embeddedImages(github, github.issueComments.at(-1).body);
    expect(others).toEqual([]);
    expect([gif.toString("latin1", 0, 6), gif.readUInt16LE(6), gif.readUInt16LE(8)]).toEqual(["GIF89a", 1280, 720]);
    const shares = greenShares(gif);
    expect(shares[0]).toBe(0);
    expect(shares.at(-1)).toBeGreaterThan(0.8);
    expect([...service.artifacts.values()]).toEqual([{ "demo.gif": gif }]);
    expect(github.git("diff", "--name-only", "main", run.outputs.branch)).toBe("NOTE.md\nbanner.sh");
    expect(run.survivors()).toEqual([]);
  });

  test("`/demo` changes no code, and a take that was never stopped is kept", async () => {
    const [stage, service] = [await scene(), await artifactService()];
    const { github } = stage;
    const run = await stage.run({
      event: stage.mention("@infer /demo", github.openPull()),
      env: service.env,
      inputs,
      script: [
        bash(`record-start && ${type("cat src/greet.js; echo changed > README.md")} && sleep 1`),
        bash("tmux capture-pane -p -t demo"),
        say("It greets."),
      ],
    });
    expect(run.outputs.status).toBe("success");
    expect(run.model.requests[0].tools).not.toContain("Write");
    expect(run.model.requests.at(-1).toolResults[1]).toContain("Hello, ");
    expect(embeddedImages(github, github.issueComments.at(-1).body)).toEqual([expect.any(Buffer)]);
    expect(github.pushes.map(({ ref }) => ref)).toEqual(["refs/heads/infer-artifacts"]);
    expect(run.survivors()).toEqual([]);
  });

  test("a display that cannot start is explained, and the run goes on", async () => {
    const stage = await scene();
    const bin = join(stage.toolCache, "bin");
    mkdirSync(bin, { recursive: true });
    writeFileSync(join(bin, "Xvfb"), "#!/bin/sh\necho no screens found >&2; exit 1\n", { mode: 0o755 });
    const env = { PATH: `${bin}:${process.env.PATH}` };
    const run = await stage.run({ event: stage.mention("@infer demo add()"), env, inputs, script: [say("It adds.")] });
    expect(run.outputs.status).toBe("success");
    expect(run.model.requests[0].system).not.toContain("record-start");
    expect(stage.github.issueComments.at(-1).body).toMatch(/No demo was recorded.*no screens found/);
  });
});

test.each([
  { name: "a request that only names a path", text: "@infer explain demo/app.js", inputs },
  { name: "a workflow without `record-demo`", text: "@infer demo it" },
  { name: "a fork", text: "@infer /demo", inputs, fork: true, note: "Nothing from a fork is run" },
  {
    name: "a workflow without artifacts",
    text: "@infer /demo",
    inputs: { ...inputs, "upload-artifacts": false },
    note: "`upload-artifacts: true`",
  },
])("$name gets no terminal", async ({ text, inputs, fork, note }) => {
  const stage = await scene();
  const run = await stage.run({
    event: stage.mention(text, stage.github.openPull({ fork })),
    inputs: { ...inputs, "allow-commands": false },
    script: [bash(type("id")), say("No demo.")],
  });
  expect(run.outputs.status).toBe("success");
  expect(run.model.requests[0].system).not.toContain("record-start");
  const comment = stage.github.issueComments.at(-1).body;
  expect(run.summary).toMatch(/blocked[\s\S]*tmux send-keys/i);
  if (note) expect(comment).toContain(note);
  else expect(comment).not.toContain("No demo was recorded");
});
