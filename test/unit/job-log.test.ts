// The fixtures are the output of the real programs, between the lines that the runner puts around a step.
import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readJobLog } from "../../src/github/job-log.js";

const stamped = (text) => text.replace(/^/gm, "2026-01-01T00:00:00.0000000Z ");
const fixture = (name) => readFileSync(`test/fixtures/job-logs/${name}.txt`, "utf8");
const read = (name) => readJobLog(stamped(`##[group]Run npm ci\nerror: an earlier step\n${fixture(name)}git config\n`));

const CAUSES = {
  "node-tap": /add\.js:1\n.*return a \+ ;.*SyntaxError: Unexpected token/s,
  "node-spec": /add\.js:1\n.*return a \+ ;.*SyntaxError: Unexpected token/s,
  vitest: /FAIL {2}cart\.test\.js > sums a cart.*- {3}"total": 5.*cart\.test\.js:42/s,
  jest: /● sums a cart.*- {3}"total": 5.*> 41 \|/s,
  pytest: /> +assert prices.*KeyError: 'coffee'.*test_cart\.py:43/s,
  go: /cart_test\.go:42: Total\(\) = -1, want 5\n--- FAIL: TestTotal/,
  cargo: /panicked at src\/lib\.rs:151.*the total is wrong\n {2}left: -1/s,
  mocha: /sums a cart:.*- {2}"total": -1.*loads prices:.*Timeout of 5ms/s,
  minitest: /CartTest#test_total_7 \[cart_test\.rb:3\]:\nExpected: 5\n {2}Actual: -1/,
  tsc: /cart\.ts\(1,14\): error TS2322/,
};

test.for(Object.entries(CAUSES))("of a log of %s, the lines that explain the failure are kept", ([name, cause]) => {
  const { excerpt } = read(name);
  expect(excerpt).toMatch(cause);
  expect(excerpt).toMatch(/^##\[group\]Run .*exit code \d+\.$/s);
  expect(excerpt).not.toMatch(/an earlier step|git config|shell:|✔|PASS|node:internal|2026-/);
  expect(excerpt.length).toBeLessThan(2500);
});

test("of many failures, the first ones keep their messages", () => {
  expect(read("rspec").excerpt).toMatch(/1\) Cart sums.*expected: 0\n +got: -1.*cart_spec\.rb:2.*expected: 1\n/s);
});

test("the lines that differ are kept, however long the two values before them", () => {
  const values = Array.from({ length: 120 }, (_, n) => `  { id: 'message-${n}', value: 'A text that both have' },\n`);
  const output = `AssertionError: not equal\n${values.join("")}      +    "id": "key02"\n${values.join("")}`;
  expect(readJobLog(`##[group]Run mocha\n${output}`).excerpt).toContain('"id": "key02"');
});

test("a stack overflow keeps the test that began it", () => {
  const frames = "    lib/cart.rb:12:in `total'\n    lib/cart.rb:20:in `sum'\n".repeat(4000);
  const output = `SystemStackError: stack level too deep\n${frames}    cart_test.rb:7:in \`test_total'\n`;
  const { excerpt } = readJobLog(`##[group]Run rake\n${output}${"rake aborted!\n".repeat(8)}`);
  expect(excerpt).toMatch(/too deep.*cart\.rb:20.*cart_test\.rb:7/s);
});

test("jobs that fail alike have one signature, and others their own", () => {
  for (const name of ["node-spec", "pytest", "cargo"])
    expect(read(`${name}-again`).signature).toBe(read(name).signature);
  const elsewhere = fixture("node-spec").replaceAll("v24.16.0", "v22.1.0").replaceAll("/home/", "/Users/");
  expect(readJobLog(elsewhere).signature).toBe(read("node-spec").signature);
  const names = [...Object.keys(CAUSES), "pytest-other"];
  expect(new Set(names.map((name) => read(name).signature)).size).toBe(names.length);
});

test("a cause survives any amount of other output, within the limit", () => {
  const chatter = fc.tuple(fc.string({ maxLength: 400, size: "max" }), fc.nat(400));
  const repeated = ([text, times]) => `log ${text}\n`.repeat(times);
  fc.assert(
    fc.property(chatter, chatter, (before, after) => {
      const output = `${repeated(before)}TypeError: x is undefined\n${repeated(after)}`;
      const { excerpt } = readJobLog(`##[group]Run make\n${output}##[error]Process completed with exit code 2.`);
      expect(excerpt).toContain("TypeError: x is undefined");
      expect(excerpt.length).toBeLessThanOrEqual(4000);
    }),
    { seed: 1, numRuns: 50 },
  );
});

test("Surefire's closing list of failures and its count are kept, and its downloads are not", () => {
  const traces = Array.from(
    { length: 17 },
    (_, n) => `java.lang.AssertionError: ${n}\n${"\tat a.B.c(B.java:1)\n".repeat(20)}`,
  );
  const list = Array.from(
    { length: 17 },
    (_, n) => `  ${n % 2 ? `BTest.wraps${n}:4->load:9` : `wraps${n}(a.BTest):`} expected:<${n}>\n`,
  );
  const end = `Tests run: 94, Failures: 17\n${"[INFO] ---\n".repeat(9)}`;
  const { excerpt } = readJobLog(
    ["##[group]Run mvn\n[INFO] Downloaded from central: x\n", ...traces, ...list, end].join(""),
  );
  expect(excerpt).toMatch(/wraps15.*wraps16.*Tests run: 94/s);
  expect(excerpt).not.toContain("Downloaded");
});

test("a runner that marks each line as [pass] or [fail] keeps only its failures", () => {
  const passes = "[pass] Bad input gives Error: XML_ERROR\n".repeat(200);
  const { excerpt } = readJobLog(`##[group]Run ctest\n${passes}[fail] text after a comment\n${passes}`);
  expect(excerpt).toBe("##[group]Run ctest\n[fail] text after a comment");
});

test("with no line that names a failure, the start is kept as well as the end", () => {
  const help = Array.from(
    { length: 90 },
    (_, n) => `npm error [--option-${n}] ${"is explained at length ".repeat(3)}\n`,
  );
  const { excerpt } = readJobLog(`##[group]Run npm ci\nnpm error Missing: sum@1.0.0 from lock file\n${help.join("")}`);
  expect(excerpt).toMatch(/Missing: sum@1\.0\.0.*option-89/s);
});
