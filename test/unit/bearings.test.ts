import { expect, test } from "vitest";
import { testCommands } from "../../src/agent/bearings.js";
import { WHOLE_HISTORY } from "../../src/git/remote.js";
import { historyNeededBy, RECENT_HISTORY } from "../../src/workspace/history.js";

test.each([
  ["git status && git diff abc1234 def5678 -- a.js", 0],
  ["git show origin/main:src/a.js", 0],
  ["grep -r blame log", 0],
  ["git log --oneline -5 2>&1 | cat", RECENT_HISTORY],
  ["git --no-pager log -n 10 --format='%h %s'", RECENT_HISTORY],
  ["git log origin/main..HEAD", RECENT_HISTORY],
  ["git show --stat", RECENT_HISTORY],
  ["git diff HEAD~3", RECENT_HISTORY],
  ["git log -5 -- src/a.js", WHOLE_HISTORY],
  ["git log -1 -S needle", WHOLE_HISTORY],
  ["cd lib && git -C . blame a.js", WHOLE_HISTORY],
  ["git log -3; git show 1a2b3c4d", WHOLE_HISTORY],
])("`%s` needs %i commits", (command, depth) => {
  expect(historyNeededBy(command)).toBe(depth);
});

test.each([
  [
    { "package.json": '{"scripts": {"lint": "x", "test": "vitest", "dev": "y"}}' },
    ["pnpm run test (vitest)", "pnpm run lint"],
  ],
  [{ "package.json": "{ not JSON" }, []],
  [
    { ".github/workflows/ci.yml": '- run: "go vet ./..."\n- run: cargo miri test\n- run: cargo clippy --benches\n' },
    ["go vet ./...", "cargo clippy --benches"],
  ],
  [{ ".github/workflows/ci.yml": "steps:\n- run: go test -coverprofile c.out ./... -v\n" }, ["go test ./..."]],
  [
    {
      "package.json": '{"scripts": {"build": "tsc", "test": "vitest run", "test:dev": "vitest"}}',
      ".github/workflows/ci.yml": "steps:\n- run: pnpm build\n- run: pnpm test\n",
    },
    ["pnpm run build", "pnpm run test (vitest run)"],
  ],
  [
    {
      ".github/workflows/ci.yml": `jobs:
  test:
    steps:
      - run: cargo test
      - if: matrix.toolchain == 'nightly'
        run: cargo test --all-features
      - run: cargo +nightly fmt
  miri:
    steps:
      - uses: example/rust-toolchain@nightly
      - run: cargo miri test
  lint:
    steps:
      - run: cargo clippy`,
    },
    ["cargo test", "cargo clippy"],
  ],
  [{ Makefile: "test := 1\r\n.PHONY: test\r\ntest: build\r\n\tgo test\r\nlint:\r\n" }, ["make test", "make lint"]],
  [
    { ".github/workflows/ci.yml": "steps:\n- run: cargo fmt -- --check\n- run: tox -e test\n- run: cargo test\n" },
    ["cargo test", "cargo fmt -- --check"],
  ],
  [
    {
      "package.json": '{"scripts": {"test": "vitest"}}',
      ".github/workflows/ci.yml":
        "steps:\n- run: pnpm test\n- run: pnpm publish test\n- run: pnpm pack packages/test\n",
    },
    ["pnpm run test (vitest)"],
  ],
  [
    {
      "package.json": '{"scripts": {"test": "vitest", "lint": "x", "build": "y"}}',
      ".github/workflows/ci.yml": "steps:\n- run: pnpm run build\n- run: pnpm test\n- run: go test -v ./...\n",
    },
    ["pnpm run build", "pnpm run test (vitest)", "go test ./...", "pnpm run lint"],
  ],
  [{ justfile: "test *args:\n  cargo test\n" }, ["just test"]],
  [
    {
      ".github/workflows/ci.yml":
        "name: test all\nsteps:\n  - run: |\n      pip install pytest\n      pytest -q\n  # go test\n",
    },
    ["pytest -q"],
  ],
])("%j is tested with %j", (files, commands) => {
  expect(testCommands(new Map(Object.entries(files)), ["pnpm-lock.yaml"])).toEqual(commands);
});

test("a linter's script is named in its checking form, and not in the one that rewrites files", () => {
  const scripts = { "lint:check": "eslint", "lint:fix": "eslint --fix", "format:check": "prettier -c ." };
  const texts = new Map([["package.json", JSON.stringify({ scripts })]]);
  expect(testCommands(texts, [])).toEqual(["npm run lint:check", "npm run format:check"]);
});

test("a project whose CI builds with CMake gets CI's options, and not the Makefile beside it", () => {
  const ci = 'run: |\n  OPTIONS="-DWITH_UTILS=ON -DWITH_VALGRIND=ON"\n  cmake $OPTIONS ..\n  make test\n';
  const texts = new Map(Object.entries({ ".github/workflows/ci.yml": ci, Makefile: "test:\n" }));
  expect(testCommands(texts, ["CMakeLists.txt", "Makefile"])).toEqual([
    "cmake -B /tmp/build -DWITH_UTILS=ON && cmake --build /tmp/build -j2 && ctest --test-dir /tmp/build --output-on-failure",
  ]);
});
