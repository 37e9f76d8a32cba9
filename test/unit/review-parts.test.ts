import fc from "fast-check";
import { expect, test } from "vitest";
import { addToParts, filesByFolder, inReadingOrder } from "../../src/review/pull-diff.js";

test("a test is read beside its source, and docs come last", () => {
  const paths = ["README.md", "src/a.js", "src/b.js", "test/a.test.js", "tests/test_b.py", "CMakeLists.txt"];
  expect(inReadingOrder(paths.map((path) => ({ path }))).map(({ path }) => path)).toEqual([
    ...["CMakeLists.txt", "src/a.js", "test/a.test.js", "src/b.js", "tests/test_b.py", "README.md"],
  ]);
});

test("the parts hold every line once, in order, and each stays within its budget", () => {
  const sizes = fc.array(fc.array(fc.nat(300), { maxLength: 80 }), { maxLength: 20 });
  const holds = (files, budget) => {
    const parts = [];
    const expected = [];
    for (const [file, lengths] of files.entries()) {
      const hunk = lengths.map((length, at) => ({ kind: "+", new: at + 1, text: `${file}:${"x".repeat(length)}` }));
      expected.push(...hunk.map((line) => `${line.new} +${line.text}`));
      addToParts(parts, { path: `f${file}`, hunks: [hunk] }, budget);
    }
    expect(parts.flatMap(({ text }) => text.match(/^\d.*/gm) ?? [])).toEqual(expected);
    expect(parts.filter(({ text }) => text.length > budget)).toEqual([]);
    expect(new Set(parts.flatMap(({ paths }) => paths)).size).toBe(files.length);
  };
  fc.assert(fc.property(sizes, fc.integer({ min: 400, max: 5000 }), holds), { seed: 1 });
});

test("a long list of files becomes a list of folders", () => {
  const paths = ["a.js", "src/b.js", "src/c-with-a-long-name.js"];
  expect(filesByFolder(paths, 100)).toBe("./: a.js\nsrc/: b.js c-with-a-long-name.js");
  expect(filesByFolder(paths, 30)).toBe("./: 1 file\nsrc/: 2 files");
});
