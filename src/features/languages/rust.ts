import { chmod, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import type { AgentExtras } from "../../agent/session.js";
import { ActionError, messageOf } from "../../lib/errors.js";
import { log } from "../../lib/log.js";
import { withoutLogins } from "../../lib/secret-shapes.js";
import type { Setup } from "../../run/context.js";
import { host, programOutput, runProgram } from "../../sandbox/process.js";
import { installerOptions } from "../installer.js";
import { downloadSite, ownStep, siteUrl } from "./toolchain.js";

async function downloadRustup(setup: Setup): Promise<string> {
  const processor = process.arch === "arm64" ? "aarch64" : "x86_64";
  const system = process.platform === "darwin" ? "apple-darwin" : "unknown-linux-gnu";
  const root = siteUrl(setup, "RUSTUP_UPDATE_ROOT", "https://static.rust-lang.org/rustup");
  const url = `${root}/dist/${processor}-${system}/rustup-init`;
  const site = downloadSite(setup, "rust");
  // The program acts on its own name.
  const program = join(setup.folders.private, "rustup-init");
  await rename(await site.verified(url, await site.digest(`${url}.sha256`, "rustup-init")), program);
  await chmod(program, 0o755);
  return program;
}

/** Rust comes through rustup, which verifies what it downloads, and which a `rust-toolchain.toml` needs. */
export async function installRust(setup: Setup): Promise<AgentExtras> {
  const place = installerOptions(setup);
  const bin = join(place.env.CARGO_HOME || join(homedir(), ".cargo"), "bin");
  place.env.PATH = [bin, place.env.PATH].join(delimiter);
  const must = (...argv: string[]) =>
    programOutput(host, argv, place).catch((error) => {
      const cause = withoutLogins(messageOf(error));
      throw new ActionError(`Could not install Rust: ${cause}`, `Run it again, or ${ownStep("rust")}`);
    });

  const toolchains = await runProgram(host, ["rustup", "toolchain", "list"], place);
  if (toolchains.code === 127) {
    const program = await downloadRustup(setup);
    await must(program, "-y", "--no-modify-path", "--default-toolchain", "none");
    await rm(program);
  }
  if (!/^stable-/m.test(toolchains.stdout)) {
    const parts = ["--profile", "minimal", "--component", "clippy,rustfmt"];
    await must("rustup", "toolchain", "install", "stable", ...parts, "--no-self-update");
  }
  log.info((await must("rustup", "default", "stable")).trim());
  // A RUSTUP_HOME in the checkout was not used, so the agent is led to the one that was.
  const isMoved = setup.job.env.RUSTUP_HOME !== place.env.RUSTUP_HOME;
  return { path: [bin], env: isMoved ? { RUSTUP_HOME: join(homedir(), ".rustup") } : {} };
}
