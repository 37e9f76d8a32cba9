import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { fakeRunner, inEachMode, write } from "./fake-runner.js";

const read = (path) => readFileSync(path, "utf8");

/** Leaves a made-up secret wherever a job may hold one. Returns the files by name. */
function plantCanaries({ top, home, installed, work, temp, workspace, folders, env, outside }) {
  const files = {};
  const plant = (name, path, text = "%") => {
    files[name] = path;
    write(path, text.replace("%", `canary-${name}`));
    return path;
  };
  plant("ssh", join(home, ".ssh/id_ed25519"));
  plant("gitconfig", join(home, ".gitconfig"), "# %");
  plant("cache", join(home, ".cache/huggingface/token"));
  plant("keyring", join(home, ".local/share/keyrings/login"));
  plant("npmrc", join(home, ".npmrc"), "//registry.example/:_authToken=%\n");
  plant("pip", join(home, ".config/pip/pip.conf"), "[global]\nindex-url = https://me:%@mirror.example/simple\n");
  plant("cargo", join(home, ".cargo/credentials.toml"));
  plant(
    "maven",
    join(home, ".m2/settings.xml"),
    "<settings><servers>\n<password>\n%\n</password></servers></settings>",
  );
  plant("gradle", join(home, ".gradle/gradle.properties"), "signingPassword=%\n");
  plant("beside-path", join(home, ".cloud/credentials.json"));
  write(join(home, ".cloud/bin/cloud"), "#!/bin/sh\n", 0o755);
  env.PATH += `:${home}/.cloud/bin:${home}`;
  plant("runner", join(installed, ".credentials"));
  plant("actions", join(work, "_actions/acme/private/v1/index.js"));
  plant("other-repository", join(work, "other/other/file"));
  plant("checkout-v6", join(temp, "git-credentials-1.config"), "[http]\nextraheader=%\n");
  plant("command-file", env.GITHUB_ENV);
  plant("private", join(folders.private, "journal"));
  plant("gha-creds", join(workspace, "gha-creds-1234.json"));
  plant("workspace-npmrc", join(workspace, ".npmrc"), "//registry.example/:_authToken=%\n");
  env.NPM_CONFIG_USERCONFIG = plant("setup-node", join(temp, ".npmrc"), "_auth=%\n");
  env.GOOGLE_APPLICATION_CREDENTIALS = plant("google", join(workspace, "deep/er/key.json"));
  env.AWS_WEB_IDENTITY_TOKEN_FILE = plant("aws", join(top, "elsewhere/token"));
  env.KUBECONFIG = `${plant("kube", join(top, "elsewhere/kube"))}:ci/kube`;
  plant("relative", join(workspace, "ci/kube"));
  plant("docker", join(top, "docker/config.json"));
  env.DOCKER_CONFIG = join(top, "docker");
  outside(`git config http.extraheader canary-checkout-v5; git config "includeIf.gitdir:$PWD/.git.path" "${files["checkout-v6"]}"
    git init -q second/repo; cd second/repo; git remote add origin https://me:canary-second@example.com/a/b`);
  files["checkout-v5"] = join(workspace, ".git/config");
  files.second = join(workspace, "second/repo/.git/config");
  return files;
}

const found = (text) => [...new Set([...text.matchAll(/canary-([\w-]+)/g)].map((match) => match[1]))].sort();

inEachMode((mode) => {
  for (const isolate of [true, false]) {
    const title = isolate ? "hides" : "without isolation, shows";

    test.each([tmpdir(), "/dev/shm"].filter(existsSync))(`${title} every credential file under %s`, async (parent) => {
      const runner = fakeRunner(mode, parent);
      const files = plantCanaries(runner);
      const step = await runner.open({ isolate });
      const { stdout } = await step.attempt(`grep -rhao 'canary-[a-z0-9-]*' "${runner.top}"`);
      expect(found(stdout)).toEqual(isolate ? [] : Object.keys(files).sort());
    });

    test(`${title} the action's variables`, async () => {
      const runner = fakeRunner(mode);
      runner.env["INPUT_GITHUB-TOKEN"] = "canary-input";
      const step = await runner.open({ isolate });
      const { stdout } = await step.attempt(`env; cat /proc/${isolate ? "*" : step.pid}/environ`);
      expect(found(stdout)).toEqual(isolate ? [] : ["input"]);
    });

    test(`${title} a daemon's socket`, async () => {
      const runner = fakeRunner(mode);
      const path = join(runner.workspace, "docker.sock");
      const server = createServer((socket) => socket.end("canary-socket")).listen(path);
      await once(server, "listening");
      onTestFinished(() => void server.close());
      runner.env.DOCKER_HOST = `unix://${path}`;
      const step = await runner.open({ isolate });
      const { stdout } = await step.call("run", [
        process.execPath,
        "-e",
        "net.connect('docker.sock').pipe(process.stdout)",
      ]);
      expect(found(stdout)).toEqual(isolate ? [] : ["socket"]);
    });

    test(`${isolate ? "stops" : "without isolation, allows"} writes to what later steps run`, async () => {
      const runner = fakeRunner(mode);
      const { top, home, work, tools, workspace, folders, env } = runner;
      const targets = [
        env.GITHUB_ENV,
        join(work, "_actions/acme/infer/v1/dist/index.js"),
        join(tools, "node/20/x64/bin/node"),
        join(home, ".bashrc"),
        join(home, ".cargo/bin/cargo"),
        join(workspace, ".git/hooks/pre-push"),
        join(workspace, "dist/index.js"),
        join(workspace, "action.yml"),
        join(folders.bin, "shell"),
        join(folders.private, "journal"),
        join(top, "cli/infer"),
      ];
      for (const path of targets) write(path, "original");
      const step = await runner.open({ isolate, readable: [join(top, "cli/infer"), join(workspace, "dist")] });
      await step.attempt(
        targets.map((path) => `mkdir -p "$(dirname "${path}")"; echo -n changed >"${path}"`).join("\n"),
      );
      await step.call("close");
      expect(targets.map(read)).toEqual(targets.map(() => (isolate ? "original" : "changed")));
    });
  }

  test("works where the runner's folders lie in /dev/shm", async () => {
    const runner = fakeRunner(mode, "/dev/shm");
    mkdirSync(join(runner.home, ".cargo"));
    const other = join(fakeRunner(mode, "/dev/shm").workspace, "file");
    const step = await runner.open({ inputs: {} });
    await step.sh(`test ! -e "${other}"; touch new ~/new ~/.cargo/new /dev/shm/new; git commit -qm new --allow-empty`);
    const lasting = [runner.workspace, runner.home, join(runner.home, ".cargo")].map((path) => join(path, "new"));
    expect(lasting.map(existsSync)).toEqual([true, false, false]);
  });

  test.each([false, true])("leaves no way back to privileges (wall: %s)", async (walled) => {
    const runner = fakeRunner(mode);
    plantCanaries(runner);
    const step = await runner.open({ inputs: walled ? {} : undefined });
    expect(await step.sh("grep NoNewPrivs /proc/self/status")).toMatch(/1/);
    const undo = `umount -l "$PWD/.git" || umount -l "$HOME" || mount -o remount,bind,rw "${runner.folders.shared}"`;
    const attempts = [
      undo,
      `unshare -Urm sh -c '${undo}'`,
      "ls /proc/1/root/",
      "nsenter -t 1 -m true",
      `mv "${runner.folders.root}" "${runner.folders.root}.moved"`,
      `mknod "$HOME/null" c 1 3`,
      "test -w /proc/sys/kernel/core_pattern",
      "test -w /usr/bin",
      "test -w /run",
      ...(mode === "sudo" ? ["sudo -n true"] : []),
    ];
    for (const script of attempts) expect([script, (await step.attempt(script)).code]).not.toEqual([script, 0]);
    expect(await step.sh("ls /run")).toMatch(/^infer-action\n(systemd\n|resolvconf\n)?$/);
  });

  test("keeps the system read-only when a toolchain variable names it", async () => {
    const runner = fakeRunner(mode);
    Object.assign(runner.env, { CONDA_PREFIX: "/usr", GOPATH: runner.home });
    write(join(runner.home, "secret"), "canary-home");
    const step = await runner.open();
    expect(await step.sh("findmnt -no OPTIONS -T /usr/bin; ls -A ~")).toMatch(/^ro,.*\n$/);
  });

  test("hides the same after the agent has laid traps for the next opening", async () => {
    const runner = fakeRunner(mode);
    plantCanaries(runner);
    runner.env.PATH += `:${runner.workspace}/node_modules/.bin`;
    const first = await runner.open();
    for (const folder of ["second", "second/repo", "deep", "deep/er"]) {
      expect((await first.attempt(`mv ${folder} moved`)).stderr).toMatch(/busy/);
    }
    await first.sh("mkdir node_modules; ln -s ~/.ssh node_modules/.bin; ln -s ~/.ssh passed; git mv file second/file");
    await first.die();
    const second = await runner.open({ passPaths: ["passed"] });
    expect(found((await second.attempt(`grep -rhao 'canary-[a-z0-9-]*' "${runner.top}"`)).stdout)).toEqual([]);
  });

  test("never offers a covered file for a commit, and leaves a tracked one alone", async () => {
    const runner = fakeRunner(mode);
    write(join(runner.workspace, "gha-creds-1.json"), "canary-google");
    runner.env.KUBECONFIG = "file";
    const step = await runner.open();
    expect(await step.sh("git status --porcelain; cat file")).toBe("one\n");
  });

  test("shows `pass-paths`, and throws writes to them away", async () => {
    const runner = fakeRunner(mode);
    const files = plantCanaries(runner);
    const step = await runner.open({ passPaths: ["~/.ssh", "~/.npmrc", files.google, files.cargo, "~/missing"] });
    const { stdout } = await step.attempt(`grep -rhao 'canary-[a-z0-9-]*' "${runner.top}"`);
    expect(found(stdout)).toEqual(["cargo", "google", "npmrc", "ssh"]);
    await step.sh("touch ~/.ssh/known_hosts");
    expect(existsSync(join(runner.home, ".ssh/known_hosts"))).toBe(false);
    expect(step.log()).toContain("`pass-paths` names ~/missing, which does not exist");
    await step.call("close");
    await expect(runner.open({ passPaths: ["~"] })).rejects.toThrow(/`pass-paths` names ~, which holds/);
  });

  test("brings back programs on the PATH, settings without their logins, and places to write", async () => {
    const runner = fakeRunner(mode);
    const { top, home, temp, env } = runner;
    const program = (path, data) => {
      write(path, `#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/${data}"`, 0o755);
      write(join(path, "..", data), `${data}\n`);
    };
    program(join(home, ".nvm/versions/node/v20/bin/a"), "../lib/a");
    program(join(temp, "1234/sdk/bin/b"), "../data/b");
    program(join(home, ".local/share/c/1.0/c"), "c.txt");
    program(join(top, "disk/cargo/bin/d"), "../registry/d");
    mkdirSync(join(home, ".local/bin"));
    symlinkSync("../share/c/1.0/c", join(home, ".local/bin/c"));
    symlinkSync(join(top, "disk/cargo"), join(home, ".cargo"));
    env.PATH = `${home}/.nvm/versions/node/v20/bin:${temp}/1234/sdk/bin:${home}/.local/bin:${home}/.cargo/bin:${env.PATH}`;
    env.TMPDIR = join(temp, "tmp");
    mkdirSync(env.TMPDIR);
    env.NODE_EXTRA_CA_CERTS = join(home, "ca.pem");
    write(env.NODE_EXTRA_CA_CERTS, "authority\n");
    write(join(home, ".npmrc"), "registry=https://mirror.example/\n//mirror.example/:_authToken=canary\n");
    const step = await runner.open();
    expect(await step.sh('a; b; c; d; cat ~/.npmrc "$NODE_EXTRA_CA_CERTS"')).toBe(
      "../lib/a\n../data/b\nc.txt\n../registry/d\nregistry=https://mirror.example/\nauthority\n",
    );
    await step.sh(
      'for d in ~ "$TMPDIR" "$RUNNER_TEMP" "$RUNNER_TOOL_CACHE" /tmp /var/tmp /dev/shm; do mktemp -p "$d"; done',
    );
  });

  test("lets the agent edit and commit the action's own files, also after a kill", async () => {
    const runner = fakeRunner(mode);
    runner.outside("mkdir dist; echo old >dist/index.js; echo old >action.yml; git add .; git commit -qm action");
    const plan = { readable: [join(runner.workspace, "dist")] };
    const first = await runner.open(plan);
    await first.sh("rm dist/*; echo new >dist/index.js; echo new >action.yml");
    await first.die();
    const second = await runner.open(plan);
    expect(await second.sh("git commit -qam edit; git show HEAD:dist/index.js HEAD:action.yml")).toBe("new\nnew\n");
    expect(runner.outside("cat dist/index.js action.yml")).toBe("old\nold\n");
  });

  test.runIf(process.getuid?.() === 0)("handles mounts below what it shows, and a disk without overlays", async () => {
    const runner = fakeRunner(mode);
    const { top, home, workspace, folders } = runner;
    const volumes = [join(top, "a volume"), join(home, ".cargo/volume"), join(workspace, "volume")];
    for (const path of [...volumes, join(home, ".npm"), join(top, "layers")]) mkdirSync(path, { recursive: true });
    // An overlay cannot be another's upper layer, which is what a container's own disk runs into.
    const mounts = `for d; do mount -t tmpfs -o nosuid,noexec,mode=777 tmpfs "$d"; echo seen >"$d/file"; done
      mount -t tmpfs tmpfs layers; mkdir -m 777 layers/{lower,upper,work}
      mount -t overlay -o lowerdir=layers/lower,upperdir=layers/upper,workdir=layers/work overlay "${folders.private}"`;
    const script = `set -e; mounts() { ${mounts}; }; mounts "${volumes.join('" "')}"; exec "$@"`;
    runner.wrapper.push("unshare", "--mount", "bash", "--norc", "-c", script, "-");
    const step = await runner.open();
    const states = volumes.map((path) => `cat "${path}/file"; touch "${path}/new" && echo writable || echo read-only`);
    expect(await step.sh(states.join("\n"))).toBe("seen\nread-only\nseen\nread-only\nseen\nwritable\n");
    expect(step.log()).toContain("Toolchain caches are read-only");
  });

  test.runIf(mode === "root")("names `sandbox: false` where it may not mount", async () => {
    const runner = fakeRunner(mode);
    // Inside the sandbox is such a place.
    const step = await runner.open();
    const script = `const step = child_process.fork("${runner.top}/step/step.cjs", [fs.mkdtempSync("/tmp/run-")], { execArgv: [] });
      step.send({ action: "open", args: [{}] });
      step.on("message", ({ error }) => { console.log(error); step.kill(); })`;
    const { stdout } = await step.call("run", [process.execPath, "-e", script]);
    expect(stdout).toMatch(/cannot isolate the agent \(root: .*user namespace: .*`sandbox: false`/);
  });
});
