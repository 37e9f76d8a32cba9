// Puts the pinned CLI in .tools/bin, where `npm test` and `npm run demo` look first.
//   npm run install-cli [-- --version TAG] [--releases-url URL] [--into FOLDER]
import { copyFileSync, mkdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { badInputs, readConfig } from "../src/config/config.js";
import { readJob } from "../src/config/job.js";
import { locateCli } from "../src/infer-cli/install.js";
import { ActionError } from "../src/lib/errors.js";
import { createFolders } from "../src/sandbox/folders.js";

const text = { type: "string", default: "" } as const;
const { values } = parseArgs({
  options: { version: text, "releases-url": text, into: { ...text, default: ".tools" } },
});
const tools = resolve(values.into);
const folders = createFolders(tmpdir());

try {
  const { config, faults } = readConfig({
    INPUT_VERSION: values.version,
    "INPUT_RELEASES-URL": values["releases-url"],
  });
  faults.delete("model");
  if (faults.size > 0) throw badInputs([...faults.values()]);
  const job = readJob({ RUNNER_TOOL_CACHE: join(tools, "cache") });
  const program = await locateCli({ job, config, folders }).install();
  const target = join(tools, "bin", "infer");
  mkdirSync(join(tools, "bin"), { recursive: true });
  rmSync(target, { force: true });
  copyFileSync(program, target);
  console.log(`Installed infer ${config.version} as ${target}`);
} catch (error) {
  if (!(error instanceof ActionError)) throw error;
  console.error(`${error.message}\nThe options are --version and --releases-url.`);
  process.exitCode = 1;
} finally {
  rmSync(folders.root, { recursive: true });
}
