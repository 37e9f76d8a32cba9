import { describe, expect, test } from "vitest";
import { canSandbox, has } from "../support/capabilities.js";
import { scene } from "../support/scene.js";
import { runCommands } from "../support/shell-run.js";

const files = {
  "scripts/test.sh": '#!/bin/sh\necho "ran the script"\n',
  ".venv/bin/activate": "export VIRTUAL_ENV=active\n",
  "fix.patch": "--- /dev/null\n+++ b/patched.txt\n@@ -0,0 +1 @@\n+ran the patch\n",
};
const LIST = "Bash runs only these commands";

describe.skipIf(!canSandbox)("behind the wall", () => {
  test.each([{}, { "allow-commands": true }])("any command runs with %j", async (inputs) => {
    const stage = await scene({ files });
    const server = `node -e 'http.createServer((_, reply) => reply.end("ran the server")).listen(3000)' >/dev/null 2>&1`;
    const { saw, model, outputs } = await runCommands(
      stage,
      {
        script: "chmod +x scripts/test.sh && ./scripts/test.sh",
        source: 'source .venv/bin/activate && export PATH="$PWD/.venv/bin:$PATH" && echo "ran $VIRTUAL_ENV"',
        apply: "git apply fix.patch && cat patched.txt",
        start: `${server} & echo $! > /tmp/pid; echo ran`,
        curl: "curl -s --retry 20 --retry-delay 1 --retry-connrefused localhost:3000",
        kill: "kill $(cat /tmp/pid) && echo ran",
      },
      { inputs },
    );
    for (const text of Object.values(saw)) expect(text).toMatch(/^ran/);
    expect(outputs).toMatchObject({ status: "success", "failed-tool-calls-count": "0" });
    expect(model.requests[0].system).toMatch(/no network.*Run the tests/s);
    expect(model.requests[0].system).not.toContain(LIST);
    expect(stage.github.comments(1).at(-1).body).not.toContain("blocked");
  });

  test.skipIf(!has("gh"))("a review runs the project's tests, and can neither push nor write through gh", async () => {
    const stage = await scene();
    const pull = stage.github.openPull();
    const { saw } = await runCommands(
      stage,
      {
        test: "node test.js",
        push: "git commit -q --allow-empty -m x && git push origin HEAD:refs/heads/feature",
        gh: `gh api -X POST repos/$GITHUB_REPOSITORY/issues/${pull.number}/comments -f body=hello`,
      },
      { event: stage.mention("@infer review", pull) },
    );
    expect(saw.test).toContain("AssertionError");
    expect(saw.push).toContain("this run only reads");
    expect(stage.github.pushes).toEqual([]);
    expect(saw.gh).toContain("needs an allow-list entry");
    expect(stage.github.comments(pull.number).filter(({ body }) => body.startsWith("hello"))).toEqual([]);
  });

  test.for([
    ["`allow-commands: false`", { "allow-commands": false }, false, ["bash-allow-append"]],
    ["an open network", { "network-allow": "*" }, false, ["allow-commands", "bash-allow-append"]],
    ["`sandbox: false`", { sandbox: false }, false, ["allow-commands", "bash-allow-append"]],
    ["a fork", { "allow-commands": true }, true, []],
  ])("%s keeps the list", async ([, inputs, fork, advised]) => {
    const stage = await scene();
    const thread = fork ? stage.github.openPull({ fork }) : stage.github.openIssue();
    const event = stage.mention("@infer why?", thread);
    const { saw, model, summary } = await runCommands(stage, { test: "node test.js" }, { event, inputs });
    expect(saw.test).toContain("not on the allow-list");
    expect(model.requests[0].system).toContain(LIST);
    expect(summary.match(/allow-commands|bash-allow-append/g) ?? []).toEqual(advised);
  });
});
