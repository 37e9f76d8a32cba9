// What builds need beyond a project's dependencies: Python's backends, and a proxy for the JVM. All servers are on loopback.
import { describe, expect, onTestFinished, test } from "vitest";
import { canSandbox, has } from "../support/capabilities.js";
import { resultOf } from "../support/delivered.js";
import { fix } from "../support/jobs.js";
import { serveOnLoopback } from "../support/loopback.js";
import { bash, say } from "../support/model/steps.js";
import { startRegistries } from "../support/registries.js";
import { scene } from "../support/scene.js";

/** Each kind of build asks for a package of its own. The project that it builds depends on `sum`. */
const BACKEND = `import zipfile
def get_requires_for_build_sdist(config_settings=None): return ["forsdist"]
def get_requires_for_build_wheel(config_settings=None): return ["forwheel >= 1"]
def get_requires_for_build_editable(config_settings=None): return ["foreditable; python_version > '3'"]
def build_wheel(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/app-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("app-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr("app-1.dist-info/RECORD", "")
        wheel.writestr("app-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: app\\nVersion: 1\\nRequires-Dist: sum\\n")
    return "app-1-py3-none-any.whl"
build_editable = build_wheel
`;
const PYPROJECT = '[build-system]\nrequires = [\n  "backend>=1", # Why.\n]\nbuild-backend = "backend"\n';

async function pythonScene(...published) {
  const registries = await startRegistries();
  registries.pypi("backend", BACKEND);
  for (const name of ["sum", "pytest", "forwheel", "foreditable", ...published]) registries.pypi(name);
  return { env: registries.env, s: await scene({ files: { "pyproject.toml": PYPROJECT } }) };
}

describe.skipIf(!canSandbox || !has("python3"))("a Python package", () => {
  test("builds without network, for the agent and for the check", async () => {
    const { s, env } = await pythonScene("build", "forsdist");
    const wheel = "python -m pip wheel -q -w /tmp/built . && ls /tmp/built";
    const others = "python -m pip install -q -e . forsdist && build-test";
    const script = [...fix, bash(`${wheel} && ${others}`), say("Fixed.")];
    const inputs = { "verify-command": wheel };
    const { model, outputs } = await s.run({ event: s.mention("@infer fix"), env, inputs, script });
    expect(model.requests.at(-1).toolResults.at(-1)).toMatch(/app-1-.*\nsum-1.*\n[\s\S]*1 passed/);
    expect(outputs.status).toBe("success");
  });

  test("is set up although the registry lacks what only a build needs", async () => {
    const { s, env } = await pythonScene();
    const script = [bash("sum-test"), say("It passes.")];
    const { model } = await s.run({ event: s.mention("@infer test it"), env, script });
    expect(model.requests[1].toolResults).toEqual(["1 passed"]);
    expect(resultOf(s)).not.toContain("Set-up failed");
  });
});

const PARENT = "<groupId>test</groupId><artifactId>parent</artifactId><version>1</version>";
const pom = (body) => `<project><modelVersion>4.0.0</modelVersion>${body}<packaging>pom</packaging></project>`;

// The JVM knows only the names in `hosts`, so it asks no name server, and the mirror stands for every repository.
test.skipIf(!canSandbox || !has("mvn")).for([
  ["mirror.outside.test", "proxy"],
  ["mirror.inside.test", "mirror"],
])("Maven's set-up asks for %s at the %s", async ([host, expected]) => {
  const asked = new Set();
  const [proxy, mirror] = await Promise.all(
    ["proxy", "mirror"].map(async (name) => {
      const server = await serveOnLoopback(({ url }) => {
        asked.add(name);
        return url.pathname.endsWith("/parent-1.pom") ? { body: pom(PARENT) } : { status: 404 };
      });
      onTestFinished(server.close);
      return new URL(server.url);
    }),
  );
  const s = await scene({
    files: {
      "pom.xml": pom(`<parent>${PARENT}</parent><artifactId>app</artifactId>`),
      ".mvn/maven.config": "--settings=settings.xml\n",
      "settings.xml": `<settings><localRepository>/tmp/repository</localRepository><mirrors><mirror><id>only</id><mirrorOf>*</mirrorOf><url>http://${host}:${mirror.port}/</url></mirror></mirrors></settings>`,
      hosts: "127.0.0.1 localhost mirror.inside.test\n",
    },
  });
  const env = {
    HTTP_PROXY: proxy.origin,
    HTTPS_PROXY: proxy.origin,
    NO_PROXY: "127.0.0.1, localhost, inside.test",
    JAVA_TOOL_OPTIONS: "-Djdk.net.hosts.file=hosts",
  };
  const script = [bash("env ls /tmp/repository/test/parent/1"), say("Done.")];
  const { model } = await s.run({ event: s.mention("@infer look"), env, script });
  expect(model.requests[1].toolResults[0]).toMatch(/parent-1\.pom$/m);
  expect([...asked]).toEqual([expected]);
  expect(resultOf(s)).not.toContain("Set-up failed");
});
