// Counts the distinct findings that would be dropped as repeats, on the review comments of AACR-Bench
// (https://github.com/alibaba/aacr-bench, Apache-2.0). Each comment is set against all others of its pull request.
//   npx tsx scripts/tune-repeats.ts FOLDER/dataset/*_samples.json
import { readFileSync } from "node:fs";
import { isRepeat } from "../src/review/earlier-findings.js";

function dropped(pulls, change) {
  let [wrongly, all] = [0, 0];
  for (const { comments } of pulls) {
    const findings = comments.map(({ path, to_line, note }) => ({
      path,
      line: to_line,
      key: `${to_line}`,
      body: note,
    }));
    for (const finding of findings) {
      wrongly += Number(findings.some((other) => other !== finding && isRepeat(finding, change(other))));
      all++;
    }
  }
  return `${wrongly} of ${all} (${((100 * wrongly) / all).toFixed(1)}%)`;
}

const lineEdited = (finding) => ({ ...finding, key: "", line: undefined, formerLine: finding.line });

for (const file of process.argv.slice(2)) {
  const pulls = JSON.parse(readFileSync(file, "utf8"));
  console.log(`${file}: ${dropped(pulls, (same) => same)} as they are, ${dropped(pulls, lineEdited)} after an edit`);
}
