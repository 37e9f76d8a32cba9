// Package registries on loopback, for the real npm, pnpm, uv, Go, Cargo and Bundler.
import { execFile, execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";
import { type Sent, serveOnLoopback } from "./loopback.js";
import { remove } from "./machine.js";

type Files = Record<string, string>;

const ZIP = `import io, sys, zipfile
with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
    for name in sys.argv[1:]: archive.write(name)
sys.stdout.buffer.write(buffer.getvalue())`;

function folderWith(files: Files) {
  const folder = mkdtempSync(join(tmpdir(), "package-"));

  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

const under = (prefix: string, files: Files) =>
  Object.fromEntries(Object.entries(files).map(([name, text]) => [`${prefix}/${name}`, text]));
function archive([program, ...args]: string[], files: Files) {
  const cwd = folderWith(files);
  const bytes = execFileSync(program, [...args, ...Object.keys(files)], { cwd });
  remove(cwd);
  return bytes;
}
const tarball = (files: Files) => archive(["tar", "-cz"], files);
const zip = (files: Files) => archive(["python3", "-c", ZIP], files);
const sha256 = (bytes: Buffer) => createHash("sha256").update(bytes).digest("hex");

/** Each ecosystem's package is called `sum`, and has a function that adds. */
export async function startRegistries(atEnd: (tidy: () => Promise<void> | void) => void = onTestFinished) {
  const pages = new Map<string, Sent>();
  let open: Promise<unknown> = Promise.resolve();
  const { url, requests, close } = await serveOnLoopback(async (request) => {
    await open;
    return pages.get(decodeURIComponent(request.url.pathname)) ?? { status: 404 };
  });
  atEnd(close);
  const serve = (path: string, body: Sent["body"], headers?: Files) => pages.set(path, { body, headers });

  /** With these, no tool asks another host. */
  const env = {
    npm_config_registry: `${url}/npm/`,
    pnpm_config_registry: `${url}/npm/`,
    npm_config_update_notifier: "false",
    npm_config_audit: "false",
    COREPACK_ENABLE_NETWORK: "0",
    UV_DEFAULT_INDEX: `${url}/pypi/`,
    PIP_INDEX_URL: `${url}/pypi/`,
    UV_PYTHON_DOWNLOADS: "never",
    GOPROXY: `${url}/go`,
    GOSUMDB: "off",
    GEM_SOURCE: `${url}/gems`,
    GOTOOLCHAIN: "local",
    CARGO_REGISTRIES_MOCK_INDEX: `sparse+${url}/cargo/`,
  };

  return {
    url,
    env,
    requests,
    /** Leaves every request unanswered until the returned function is called. */
    hold() {
      let release = () => {};
      open = new Promise<void>((resolve) => {
        release = resolve;
      });
      return release;
    },

    npm(name = "sum", files: Files = { "index.js": "module.exports = (a, b) => a + b;\n" }, fields = {}) {
      const manifest = { name, version: "1.0.0", ...fields };
      const bytes = tarball(under("package", { "package.json": JSON.stringify(manifest), ...files }));
      const path = `/npm/${name}/-/${name.replace(/.*\//, "")}-${manifest.version}.tgz`;
      const dist = { tarball: url + path, integrity: `sha512-${createHash("sha512").update(bytes).digest("base64")}` };
      serve(path, bytes);
      serve(`/npm/${name}`, {
        name,
        "dist-tags": { latest: manifest.version },
        versions: { [manifest.version]: { ...manifest, dist } },
        time: { [manifest.version]: "2020-01-01T00:00:00.000Z" },
      });
    },

    /** The wheel has a command, such as `sum-test`, as pytest's has. */
    pypi(project = "sum", source = 'def main():\n    print("1 passed")\n') {
      const name = `${project}-1.0.0-py3-none-any.whl`;
      const bytes = zip({
        [`${project}.py`]: source,
        ...under(`${project}-1.0.0.dist-info`, {
          METADATA: `Metadata-Version: 2.1\nName: ${project}\nVersion: 1.0.0\n`,
          WHEEL: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
          "entry_points.txt": `[console_scripts]\n${project}-test = ${project}:main\n${project} = ${project}:main\n`,
          RECORD: "",
        }),
      });
      serve(`/files/${name}`, bytes);
      serve(`/pypi/${project}/`, `<a href="/files/${name}#sha256=${sha256(bytes)}">${name}</a>`, {
        "content-type": "text/html",
      });
    },

    go() {
      const files = {
        "go.mod": "module example.com/sum\n",
        "sum.go": "package sum\nfunc Of(a, b int) int { return a + b }\n",
      };
      const version = "/go/example.com/sum/@v/v1.0.0";
      serve(`${version}.info`, { Version: "v1.0.0" });
      serve(`${version}.mod`, files["go.mod"]);
      serve(`${version}.zip`, zip(under("example.com/sum@v1.0.0", files)));
    },

    cargo() {
      const bytes = tarball(
        under("sum-1.0.0", {
          "Cargo.toml": '[package]\nname = "sum"\nversion = "1.0.0"\n',
          "src/lib.rs": "pub fn of(a: i32, b: i32) -> i32 { a + b }\n",
        }),
      );
      serve("/cargo/config.json", { dl: `${url}/crates` });
      serve("/cargo/3/s/sum", {
        name: "sum",
        vers: "1.0.0",
        deps: [],
        cksum: sha256(bytes),
        features: {},
        yanked: false,
      });
      serve("/crates/sum/1.0.0/download", bytes);
    },

    gem() {
      const cwd = folderWith({
        "sum.gemspec":
          'Gem::Specification.new("sum", "1.0.0") { |s| s.summary = "Adds"; s.authors = ["Tests"]; s.executables = ["sum-test"] }',
        "bin/sum-test": 'puts "#{0 + 1} passed"\n',
      });
      execFileSync("gem", ["build", "sum.gemspec"], { cwd, stdio: "ignore" });
      const bytes = readFileSync(join(cwd, "sum-1.0.0.gem"));
      remove(cwd);
      const info = `---\n1.0.0 |checksum:${sha256(bytes)}\n`;
      const md5 = (text: string) => createHash("md5").update(text).digest("hex");
      const index = { versions: `---\nsum 1.0.0 ${md5(info)}\n`, "info/sum": info };
      for (const [path, text] of Object.entries(index)) serve(`/gems/${path}`, text, { etag: `"${md5(text)}"` });
      serve("/gems/gems/sum-1.0.0.gem", bytes);
    },

    /** The files, with the lock file that the real tool writes for them. The requests that it made are forgotten. */
    async locked(files: Files, command: string, lock: string, PATH = process.env.PATH) {
      const [cwd, HOME] = [folderWith(files), folderWith({})];
      for (const folder of [cwd, HOME]) atEnd(() => remove(folder));
      await promisify(execFile)("sh", ["-c", command], { cwd, env: { PATH, HOME, ...env } });
      requests.length = 0;
      return { ...files, [lock]: readFileSync(join(cwd, lock), "utf8") };
    },
  };
}
