import { createHash } from "node:crypto";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { readJob } from "../../src/config/job.js";
import { addSecret } from "../../src/lib/redact.js";
import { withoutCredentials } from "../../src/lib/secret-shapes.js";
import { agentEnvironment } from "../../src/sandbox/environment.js";

const filter = (env, passEnv = []) => agentEnvironment(readJob(env), passEnv);
const SEEDED = { seed: 1, numRuns: 500 };

test.each([
  ["PATH", "/nix/store/9krlzvny65gdc8s7kpb6lkx8cd02c25b-node/bin:/usr/bin"],
  ["GITHUB_SHA", "3f786850e387550fdab836ed7e6dc881de23001b"],
  ["GITHUB_HEAD_REF", "fix/token=expiry"],
  ["RUNNER_TRACKING_ID", "github_5f0c1b9e-8a3d-4c7e-9b21-6d4e8f7a0c13"],
  ["JAVA_HOME_17_X64", "/opt/hostedtoolcache/Java_Temurin-Hotspot_jdk/17.0.12-7/x64"],
  ["pythonLocation", "/opt/hostedtoolcache/Python/3.12.4/x64"],
  ["SDK_DIR", "/home/runner/work/_temp/5f0c1b9e-8a3d-4c7e-9b21-6d4e8f7a0c13/sdk"],
  ["https_proxy", "http://proxy.example:3128"],
  ["DATABASE_URL", "postgres://postgres:postgres@localhost:5432/test"],
  ["REDIS_URL", "redis://:secret@127.0.0.1:6379"],
  ["PACKAGE_URL", "https://registry.example/@scope/name"],
  ["NODE_OPTIONS", "--max-old-space-size=4096"],
  ["JAVA_TOOL_OPTIONS", "-Xmx2g -XX:+HeapDumpOnOutOfMemoryError -Dfile.encoding=UTF-8"],
  ["CARGO_BUILD_TARGET", "x86_64-unknown-linux-gnu"],
  ["TOKENIZERS_PARALLELISM", "false"],
  ["RELEASE_COMMIT", "3f786850e387550fdab836ed7e6dc881de23001b"],
  ["EMPTY", ""],
])("passes %s", (name, value) => {
  expect(filter({ [name]: value })).toEqual({ env: { [name]: value }, withheld: [] });
});

test.each([
  ["GITHUB_TOKEN", "plain"],
  ["STRIPE_API_KEY", "plain"],
  ["AWS_ACCESS_KEY_ID", "plain"],
  ["PGPASSWORD", "plain"],
  ["MYSQL_PWD", "plain"],
  ["npm_config__authToken", "plain"],
  ["ORG_GRADLE_PROJECT_signingKey", "plain"],
  ["KUBECONFIG", "/etc/kube"],
  ["GITHUB_SOMETHING_NEW", "plain"],
  ["DATABASE_URL", "postgres://app:pw@db.example/app"],
  ["DATABASE_URL", "postgres://app:p/w@db.example/app"],
  ["DATABASE_URL", "postgres://app:pw@localhost.example/app"],
  ["DATABASE_URL", "postgres://app:pw@localhost@db.example/app"],
  ["DATABASE_URL", "jdbc:postgresql://db.example/app?password=pw"],
  ["MIRRORS", "https://a:pw@one.example,http://a:b@localhost"],
  ["HTTPS_PROXY", "http://me:pw@proxy.example"],
  ["MAVEN_OPTS", "-Dhttp.proxyPassword=pw"],
  ["HEADER", "Bearer abcdefgh"],
  ["SERVICE", '{"client_secret": "pw"}'],
  ["DEPLOY", `ghp_${"a1".repeat(18)}`],
  ["DEPLOY", "5f0c1b9e-8a3d-4c7e-9b21-6d4e8f7a0c13"],
  ["NOTIFY", "https://hooks.example/services/T01AB2CD3/B04EF5GH6/x7Yk2LmQ9pRs4TuV8wZa1BcD"],
])("withholds %s=%s until `pass-env` names it", (name, value) => {
  expect(filter({ [name]: value })).toEqual({ env: {}, withheld: [name] });
  expect(filter({ [name]: value }, [name])).toEqual({ env: { [name]: value }, withheld: [] });
});

const names = fc.stringMatching(/^[A-Z][A-Z_]{0,10}$/);

test("the runner's, the action's and git's variables never pass", () => {
  const printed = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  onTestFinished(() => printed.mockRestore());
  const prefixed = fc
    .tuple(fc.constantFrom("INPUT_", "STATE_", "ACTIONS_", "INFER_", "OTEL_", "GIT_CONFIG_"), names)
    .map((parts) => parts.join(""));
  const exact = fc.constantFrom(
    "OPENAI_API_KEY",
    "GITHUB_ENV",
    "GITHUB_PATH",
    "GITHUB_OUTPUT",
    "GITHUB_STATE",
    "GITHUB_STEP_SUMMARY",
    "GIT_DIR",
  );
  fc.assert(
    fc.property(fc.oneof(prefixed, exact), fc.string(), (name, value) => {
      expect(filter({ [name]: value }, [name]).env).toEqual({});
      expect(printed.mock.lastCall[0]).toContain(`names ${name}, which the agent never gets`);
    }),
    SEEDED,
  );
});

test("a known secret passes under no name", () => {
  addSecret("open sesame");
  const anyName = fc.oneof(names, fc.constantFrom("PATH", "GOPATH", "GITHUB_REF", "SSL_CERT_FILE"));
  fc.assert(
    fc.property(anyName, fc.string(), fc.string(), (name, before, after) => {
      expect(filter({ [name]: `${before}open sesame${after}` }).env).toEqual({});
    }),
    SEEDED,
  );
});

test("a random key does not pass under an innocent name", () => {
  fc.assert(
    fc.property(fc.nat(), fc.constantFrom("hex", "base64", "base64url"), (seed, encoding) => {
      const key = createHash("sha256").update(String(seed)).digest(encoding);
      expect(filter({ SETTING: key }).withheld).toEqual(["SETTING"]);
    }),
    SEEDED,
  );
});

test.each([
  ["registry=https://m.example/\n//m.example/:_authToken=x\n_password=x", "registry=https://m.example/"],
  ["index-url = https://me:x@m.example/simple", "index-url = https://m.example/simple"],
  ['npmAuthToken: "x"\nnodeLinker: pnp', "nodeLinker: pnp"],
  ['"//m.example/:_authToken" "x"\nregistry "https://m.example"', 'registry "https://m.example"'],
  ["org.gradle.caching=true\nsigning.key=a\\\n  b\\\n  c\nx=y", "org.gradle.caching=true\nx=y"],
  ["<s><servers><server><id>a</id></server></servers><mirrors/></s>", "<s><mirrors/></s>"],
  ["<p><gpg.passphrase>x</gpg.passphrase></p>", "<p></p>"],
  [
    '[credential "https://a.example"]\n\thelper = b\n\tusername = c',
    '[credential "https://a.example"]\n\tusername = c',
  ],
])("keeps settings and drops logins in %j", (settings, expected) => {
  expect(withoutCredentials(settings)).toBe(expected);
});
