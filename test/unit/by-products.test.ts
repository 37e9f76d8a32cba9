import { expect, test } from "vitest";
import { filesWrittenBy } from "../../src/tools/written-files.js";

test.each([
  ["go test -cover -coverprofile=coverage ./...", "coverage", false],
  ["go test ./... -coverprofile coverage.out", "coverage.out", false],
  ["gcc -o build/repro repro.c", "build/repro", false],
  ["pytest --junitxml=report.xml >> test.txt 2>&1", "test.txt", false],
  ["cat > data/names.json <<'EOF'\n[]\nEOF", "data/names.json", true],
  ["cd docs && echo '<p>' > page.html", "docs/page.html", true],
  ["cp -p old.yml 'new name.yml'", "new name.yml", true],
  ["mv NOTES.md docs", "docs/NOTES.md", true],
])("whether %j writes %s by hand: %s", (command, file, expected) => {
  expect(filesWrittenBy({ name: "Bash", args: { command } }, "/checkout").includes(`/checkout/${file}`)).toBe(expected);
});
