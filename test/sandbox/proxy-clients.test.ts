// Each program asks for a name of its own under .test, which the proxy refuses and notes without a look-up.
import { spawnSync } from "node:child_process";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ACTION_NODE } from "../support/runner.js";
import { fakeRunner, write } from "./fake-runner.js";
import { hasMode, MODES } from "./modes.js";

const RUST = spawnSync("sh", ["-c", "rustc --print sysroot"], { encoding: "utf8" }).stdout.trim();
const PATH = `${dirname(ACTION_NODE)}:${RUST}/bin:/usr/local/go/bin:/usr/local/bin:/usr/bin:/bin`;
const works = (script) => spawnSync("sh", ["-c", script], { env: { PATH } }).status === 0;
const mode = MODES.find(hasMode);

const JAVA = `class Get { public static void main(String[] a) throws Exception { new java.net.URL(a[0]).openStream(); } }`;

const CLIENTS = {
  curl: ["curl -V", "curl $URL"],
  git: ["git --version", "git ls-remote $URL/x.git"],
  npm: ["npm -v", "npm view dep --registry $URL --no-update-notifier"],
  pip: ["python3 -m pip -V", "python3 -m pip download dep -i $URL --retries 0 --disable-pip-version-check"],
  go: ["go version", "GOPROXY=$URL GOSUMDB=off go mod download example.com/dep@v1.0.0"],
  cargo: ["cargo -V", "CARGO_NET_RETRY=0 cargo install dep --index sparse+$URL/"],
  node: ["node --use-env-proxy -e 0", "node -e 'fetch(process.argv[1])' $URL"],
  java: ["javac -version", "java Get.java $URL"],
};

for (const [name, [needs, command]] of Object.entries(CLIENTS)) {
  const possible = mode && works(needs);
  test.skipIf(!possible)(`${name} uses the proxy${possible ? "" : ` (needs ${needs})`}`, async () => {
    const runner = fakeRunner(mode);
    runner.env.PATH = PATH;
    write(join(runner.workspace, "Get.java"), JAVA);
    const step = await runner.open({ inputs: { "network-allow": "listed.test" } });
    expect((await step.attempt(`URL=https://${name}.test; ${command}`)).code).not.toBe(0);
    expect(await step.call("blocked")).toContainEqual({ host: `${name}.test`, entry: `${name}.test` });
  });
}
