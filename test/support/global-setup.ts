import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import { canSandbox, describeCapabilities, isCi, realCli, sandboxSwitchedOff, which } from "./capabilities.js";

/** The programs that tests ask `has` about. */
const PROGRAMS = ["gh", "git-lfs", "act", "actionlint", "cmark-gfm", "sudo", "sshd", "Xvfb", "xterm", "tmux", "ffmpeg"];

function announce() {
  if (isCi && !canSandbox && !sandboxSwitchedOff) {
    throw new Error("This machine cannot make namespaces, and CI may not skip the sandbox's tests.");
  }
  const missing = PROGRAMS.filter((program) => !which(program));
  const skipped = [
    ...(realCli ? [] : ["the real CLI (`npm run install-cli` gets it)"]),
    ...(canSandbox ? [] : ["a sandbox"]),
    ...(isCi ? [] : missing),
  ];
  const lines = [
    ...describeCapabilities(),
    skipped.length ? `Skipped: tests that need ${skipped.join(", ")}` : "Skipped: nothing",
    ...(isCi && missing.length ? [`Failing: tests that need ${missing.join(", ")}`] : []),
  ];
  console.log(`${lines.join("\n")}\n`);
}

/** Provides `scratch`, a folder for what lasts longer than a file of tests. */
export default function setUp(project: TestProject) {
  announce();
  const scratch = mkdtempSync(join(tmpdir(), "infer-tests-"));
  chmodSync(scratch, 0o755);
  project.provide("scratch", scratch);
  return () => rmSync(scratch, { recursive: true });
}
