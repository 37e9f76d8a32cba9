import { spawnSync } from "node:child_process";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { fakeRunner, inEachMode, write } from "./fake-runner.js";

const PATH = `${dirname(process.execPath)}:/usr/local/go/bin:/usr/local/bin:/usr/bin:/bin`;
const works = (script) => spawnSync("sh", ["-c", script], { env: { PATH } }).status === 0;
const printed = (script) => spawnSync("sh", ["-c", script], { encoding: "utf8" }).stdout.trim();
const RUST = printed("rustc --print sysroot");

/** `earlier` fills a cache from a source that the sandbox hides, so `inside` can only succeed through that cache. */
const CASES = {
  npm: {
    needs: "npm -v",
    files: { "dep/package.json": '{"name":"dep","version":"1.0.0"}', "dep/index.js": 'console.log("cached")' },
    earlier: `cd dep; npm pack --offline; cd "$GITHUB_WORKSPACE"; echo {} >package.json
      npm install --offline --no-audit "$RUNNER_TEMP/dep/dep-1.0.0.tgz"; rm -r node_modules`,
    inside: "npm ci --offline --no-audit --silent; node -r dep -e ''",
  },
  pip: {
    needs: "python3 -c 'import ensurepip'",
    files: {
      "dep.py": 'print("cached")',
      "dep-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: dep\nVersion: 1\n",
      "dep-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
      "dep-1.dist-info/RECORD": "",
    },
    earlier: `mkdir -p ~/.cache/pip; python3 -m zipfile -c ~/.cache/pip/dep-1-py3-none-any.whl dep.py dep-1.dist-info
      python3 -m venv ~/venv`,
    path: (home) => join(home, "venv/bin"),
    inside: "pip -q --disable-pip-version-check install --no-index -f ~/.cache/pip dep; python -m dep",
  },
  go: {
    needs: "go version && python3 -V",
    files: {
      "example.com/dep@v1.0.0/dep.go": 'package dep\nconst Word = "cached"\n',
      "proxy/example.com/dep/@v/v1.0.0.mod": "module example.com/dep\n",
      "proxy/example.com/dep/@v/v1.0.0.info": '{"Version":"v1.0.0"}',
    },
    earlier: `python3 -c 'import zipfile; z = zipfile.ZipFile("proxy/example.com/dep/@v/v1.0.0.zip", "w"); z.write("example.com/dep@v1.0.0/dep.go"); z.close()'
      cd "$GITHUB_WORKSPACE"; go mod init app; go env -w GOPROXY=off GOSUMDB=off
      printf 'package main\nimport "example.com/dep"\nfunc main() { println(dep.Word) }' >main.go
      GOPROXY="file://\${RUNNER_TEMP// /%20}/proxy" go get example.com/dep@v1.0.0`,
    // Go compiles its own library first, which is quicker without optimising.
    inside: "go run -gcflags='all=-N -l -dwarf=false' . 2>&1",
  },
  cargo: {
    // Another user may not be able to read a toolchain in root's home.
    needs: `test -x "${RUST}/bin/cargo" && cc --version`,
    only: ["root", ...(process.getuid?.() === 0 ? [] : ["sudo", "user namespace"])],
    files: {
      "dep/Cargo.toml": '[package]\nname = "dep"\nversion = "1.0.0"\n',
      "dep/src/lib.rs": 'pub const WORD: &str = "cached";',
    },
    earlier: `cd dep; git init -q; git add .; git commit -qm dep; cd "$GITHUB_WORKSPACE"; cargo init --name app
      echo "dep = { git = 'file://\${RUNNER_TEMP// /%20}/dep' }" >>Cargo.toml
      echo 'fn main() { println!("{}", dep::WORD) }' >src/main.rs; cargo fetch`,
    path: () => join(RUST, "bin"),
    inside: "cargo run -q --offline",
  },
  java: {
    needs: "javac -version",
    files: { "Dep.java": 'class Dep { public static void main(String[] a) { System.out.println("cached"); } }' },
    earlier: "javac -d ~/.m2/repository Dep.java",
    inside: "java -cp ~/.m2/repository Dep",
  },
};

inEachMode((mode) => {
  for (const [name, { needs, only, files, earlier, path, inside }] of Object.entries(CASES)) {
    const possible = (only?.includes(mode) ?? true) && works(needs);
    test.skipIf(!possible)(`${name} works offline from its cache${possible ? "" : ` (needs ${name})`}`, async () => {
      const runner = fakeRunner(mode);
      runner.env.PATH = path ? `${path(runner.home)}:${PATH}` : PATH;
      runner.env.npm_config_update_notifier = "false";
      for (const [file, text] of Object.entries(files)) write(join(runner.temp, file), text);
      runner.outside(earlier, runner.temp);
      const snapshot = () => runner.outside("find ~ -printf '%p %s\\n' | sort");
      const before = snapshot();
      const step = await runner.open({ inputs: {} });
      expect(await step.sh(inside)).toBe("cached\n");
      await step.call("close");
      expect(snapshot()).toBe(before);
    });
  }
});
