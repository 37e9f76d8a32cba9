import { expect, test } from "vitest";
import { ByProducts } from "../../src/workspace/staging.js";

test.each([
  ["go test -cover -coverprofile=coverage ./...", "coverage", true],
  ["gcc -o build/repro repro.c", "build/repro", true],
  ["pytest --junitxml=report.xml >> test.txt 2>&1", "test.txt", true],
  ["jest --outputFile results.json", "results.json", true],
  ["make", "a.out", true],
  ["cat > data/names.json <<'EOF'\n[]\nEOF", "data/names.json", false],
  ["echo '<p>' > page.html", "page.html", false],
  ["cp -p old.yml 'new name.yml'", "new name.yml", false],
  ["/checkout/docs/-draft.md", "docs/-draft.md", false],
])("after %j, whether %s is a by-product: %s", (typed, file, expected) => {
  const byProducts = new ByProducts();
  byProducts.noteTyped(typed);
  expect(byProducts.has(file)).toBe(expected);
});
