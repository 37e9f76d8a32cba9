// Set-up for projects that commit no lock file, with the real package managers and registries on loopback.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { canSandbox, has } from "../support/capabilities.js";
import { changedOn, gitIn, resultOf } from "../support/delivered.js";
import { fix } from "../support/jobs.js";
import { bash, say } from "../support/model/steps.js";
import { startRegistries } from "../support/registries.js";
import { scene } from "../support/scene.js";
import { BOT } from "../support/threads.js";

const output = (program, ...args) => execFileSync(program, args, { encoding: "utf8" }).trim();
const rust = has("rustc") && join(output("rustc", "--print", "sysroot"), "bin");

/** A build backend in the checkout, so that pip needs no setuptools. */
const BACKEND = `import importlib.util, os, zipfile
assert not importlib.util.find_spec("earlier"), "A build must see only its own packages."
def build_editable(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/app-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("app.pth", os.path.abspath("lib"))
        wheel.writestr("app-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr("app-1.dist-info/RECORD", "")
        wheel.writestr("app-1.dist-info/METADATA",
            "Metadata-Version: 2.1\\nName: app\\nVersion: 1\\nProvides-Extra: test\\nRequires-Dist: sum; extra == 'test'\\n")
    return "app-1-py3-none-any.whl"
`;

const PROJECTS = {
  npm: {
    manifest: "package.json",
    files: { "package.json": '{"dependencies":{"sum":"1"}}' },
    publish: (registries) => registries.npm(),
    tests: `node -p 'require("sum")(0, 1) + " passed"'`,
  },
  python3: {
    manifest: "pyproject.toml",
    files: {
      "pyproject.toml":
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n[project.optional-dependencies]\ntest = ["sum"]\n',
      "backend.py": BACKEND,
      "lib/app.py": "",
      ".gitignore": "__pycache__\n",
    },
    publish: (registries) => ["sum", "pytest"].map((name) => registries.pypi(name)),
    tests: "python -c 'import app, pytest, earlier' && pip show -q sum && sum-test",
  },
  cargo: {
    manifest: "Cargo.toml",
    files: {
      "Cargo.toml":
        '[package]\nname = "app"\nedition = "2021"\n[dependencies]\nsum = { version = "1", registry = "mock" }\n',
      "src/lib.rs": "#[test]\nfn adds() { assert_eq!(sum::of(1, 2), 3) }\n",
      ".gitignore": "target\n",
    },
    publish: (registries) => registries.cargo(),
    tests: "cargo test --lib",
  },
  bundle: {
    manifest: "Gemfile",
    files: { Gemfile: 'source ENV["GEM_SOURCE"]\ngem "sum"\n' },
    publish: (registries) => registries.gem(),
    tests: "bundle exec sum-test && sum-test",
  },
};

/** An earlier step has made a Python environment, and put a module in it. */
function earlierPython(folder) {
  output("python3", "-m", "venv", folder);
  const packages = output(join(folder, "bin/python"), "-c", "import site; print(site.getsitepackages()[0])");
  writeFileSync(join(packages, "earlier.py"), "");
  return join(folder, "bin");
}

describe.skipIf(!canSandbox)("set-up without a lock file", () => {
  test.skipIf(!has("python3"))("what a failed install did bring is on the agent's PATH", async () => {
    const registries = await startRegistries();
    PROJECTS.python3.publish(registries);
    const s = await scene({ files: { "requirements.txt": "missing\n", "requirements-dev.txt": "sum\n" } });
    const script = [bash("sum-test"), say("It passes.")];
    const { model } = await s.run({ event: s.mention("@infer test it"), env: registries.env, script });
    expect(model.requests[1].all).toMatch(/1 passed[\s\S]*Set-up failed[\s\S]*missing/);
  });

  test.skipIf(!has("npm"))("what the agent's branch adds needs network-allow, and the model is told", async () => {
    const registries = await startRegistries();
    for (const name of ["sum", "added"]) registries.npm(name);
    const s = await scene({ files: PROJECTS.npm.files });
    const files = { "package.json": '{"dependencies":{"added":"1"}}' };
    const pull = s.github.openPull({ head: "fix/issue-9", author: BOT, body: "<!-- infer-action:pull -->", files });
    const ask = (inputs) =>
      s.run({
        event: s.mention("@infer test it", pull),
        env: registries.env,
        inputs,
        script: [bash("env ls node_modules"), say("Done.")],
      });
    const closed = (await ask({})).model.requests[1];
    expect([closed.toolResults[0], closed.system]).toEqual([
      "sum",
      expect.stringContaining("this branch adds is not installed"),
    ]);
    const open = await ask({ "network-allow": `localhost:${new URL(registries.url).port}` });
    expect(open.model.requests[1].toolResults[0]).toBe("added");
  });

  test.skipIf(!has("npm"))("an allowed host that is not the registry does not fail the check", async () => {
    const registries = await startRegistries();
    registries.npm();
    const s = await scene({ files: PROJECTS.npm.files });
    const inputs = { "verify-command": "node test.js", "network-allow": "localhost:1" };
    const script = [...fix, bash(`echo '{"dependencies":{"added":"1"}}' > package.json`), say("Fixed.")];
    const { outputs } = await s.run({ event: s.mention("@infer fix"), env: registries.env, inputs, script });
    expect([outputs.status, resultOf(s)]).toEqual(["success", expect.stringContaining("Nothing was installed")]);
  });

  test.skipIf(!has("python3"))("a merge of the base finds what the base added in another file", async () => {
    const registries = await startRegistries();
    PROJECTS.python3.publish(registries);
    const s = await scene({ files: { "requirements.txt": "" } });
    const pull = s.github.openPull();
    s.github.commit("main", { "requirements-dev.txt": "sum\n" });
    const script = [bash("git merge origin/main && sum-test"), say("Merged.")];
    const { model } = await s.run({ event: s.mention("@infer this is behind", pull), env: registries.env, script });
    expect(model.requests[1].toolResults[0]).toContain("1 passed");
  });

  for (const [program, { manifest, files, publish, tests }] of Object.entries(PROJECTS)) {
    test.skipIf(!has(program))(`${manifest} is installed, for the agent and for the check`, async () => {
      const registries = await startRegistries();
      publish(registries);
      const s = await scene({ files });
      const first = program === "python3" ? earlierPython(join(s.root, "venv")) : rust;
      const env = { ...registries.env, PATH: [first, process.env.PATH].filter(Boolean).join(":") };
      const script = [...fix, bash(`echo >> ${manifest}; ${tests}`), say("Fixed.")];
      const result = await s.run({ event: s.mention("@infer fix"), inputs: { "verify-command": tests }, env, script });

      expect(result.model.requests.at(-1).toolResults.join("\n")).toContain("1 passed");
      expect(result.outputs.status).toBe("success");
      expect(resultOf(s)).not.toContain("Set-up failed");
      expect(resultOf(s)).toContain(`Nothing was installed for the changed \`${manifest}\``);
      expect(changedOn(s, "fix/issue-1").sort()).toEqual([manifest, "src/add.js"].sort());
      expect(gitIn(s.workspace)("status", "--porcelain")).toBe("");
    });
  }
});
