import { chmod, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { ActionError, messageOf } from "../../lib/errors.js";
import { log } from "../../lib/log.js";
import { withoutLogins } from "../../lib/secret-shapes.js";
import type { PlannedRun } from "../../run/context.js";
import { programOutput, runProgram } from "../../sandbox/process.js";
import type { Feature } from "../features.js";
import { installerHost, installerOptions } from "../installer.js";
import { downloadSite, ownStep, siteUrl } from "./toolchain.js";

async function downloadRustup(run: PlannedRun): Promise<string> {
  const processor = process.arch === "arm64" ? "aarch64" : "x86_64";
  const system = process.platform === "darwin" ? "apple-darwin" : "unknown-linux-gnu";
  const root = siteUrl(run, "RUSTUP_UPDATE_ROOT", "https://static.rust-lang.org/rustup");
  const url = `${root}/dist/${processor}-${system}/rustup-init`;
  const site = downloadSite(run, "rust");
  // The program acts on its own name.
  const program = join(run.folders.private, "rustup-init");
  await rename(await site.verified(url, await site.digest(`${url}.sha256`, "rustup-init")), program);
  await chmod(program, 0o755);
  return program;
}

/** Rust comes through rustup, which verifies what it downloads, and which a `rust-toolchain.toml` needs. */
export async function installRust(run: PlannedRun): Promise<Feature> {
  const launcher = installerHost(run.job);
  // This process's variables no longer have a home that lies in the checkout.
  const { CARGO_HOME, RUSTUP_HOME } = process.env;
  const bin = join(CARGO_HOME || join(homedir(), ".cargo"), "bin");
  const place = installerOptions(run, { PATH: bin });
  const must = (...argv: string[]) =>
    programOutput(launcher, argv, place).catch((error) => {
      const cause = withoutLogins(messageOf(error));
      throw new ActionError(`Could not install Rust: ${cause}`, `Run it again, or ${ownStep("rust")}`);
    });

  const toolchains = await runProgram(launcher, ["rustup", "toolchain", "list"], place);
  if (toolchains.code === 127) {
    const program = await downloadRustup(run);
    await must(program, "-y", "--no-modify-path", "--default-toolchain", "none");
    await rm(program);
  }
  if (!/^stable-/m.test(toolchains.stdout)) {
    const parts = ["--profile", "minimal", "--component", "clippy,rustfmt"];
    await must("rustup", "toolchain", "install", "stable", ...parts, "--no-self-update");
  }
  log.info((await must("rustup", "default", "stable")).trim());
  // A RUSTUP_HOME in the checkout was not used, so the agent is led to the one that was.
  const isMoved = run.job.env.RUSTUP_HOME !== RUSTUP_HOME;
  return { path: [bin], env: isMoved ? { RUSTUP_HOME: join(homedir(), ".rustup") } : {} };
}
