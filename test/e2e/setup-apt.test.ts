import { execFileSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { asUser, hasMode } from "../sandbox/modes.js";
import { aptRepository, cacheService, canUseApt } from "../support/apt-repository.js";
import { scratchFolder, writeTree } from "../support/download-site.js";
import { scene } from "../support/scene.js";
import { runCommands } from "../support/shell-run.js";

async function machine() {
  const [stage, apt, cache] = await Promise.all([scene(), aptRepository(), cacheService()]);
  apt.publish("helper", "1.0");
  apt.publish("greeter", "1.0", "Depends: helper\n");
  const greet = (names = "greeter", options = {}) =>
    runCommands(
      stage,
      { greet: "greeter && helper" },
      { inputs: { apt: names, "bash-allow-append": "greeter,helper" }, env: { ...apt.env, ...cache.env }, ...options },
    );
  return { stage, apt, cache, greet, comment: () => stage.github.issueComments.at(-1).body };
}

describe.skipIf(!canUseApt)("the apt input", () => {
  test("installs packages for the agent, and downloads each version once", async () => {
    const { stage, apt, cache, greet } = await machine();
    const first = await greet("greeter,\r\n\r\n");
    expect(first.saw.greet).toContain("greeter 1.0 ran\nhelper 1.0 ran");
    expect(apt.downloads().sort()).toEqual(["greeter_1.0_all.deb", "helper_1.0_all.deb"]);
    expect(cache.entries).toHaveLength(1);
    expect(existsSync(join(stage.temp, "infer-apt"))).toBe(false);

    apt.site.requests.length = 0;
    expect((await greet("greeter:all=1.0 helper")).outputs.status).toBe("success");
    expect(apt.site.requests).toEqual([]);

    apt.wipe();
    apt.publish("greeter", "2.0", "Depends: helper\n");
    expect((await greet()).saw.greet).toContain("greeter 2.0 ran\nhelper 1.0 ran");
    expect(apt.downloads()).toEqual(["greeter_2.0_all.deb"]);
    expect(cache.entries).toHaveLength(2);
  });

  test("installs from the source when the cache is damaged or refuses", async () => {
    const { apt, cache, greet } = await machine();
    await greet();
    // The same entry, with the files' sizes kept and their contents gone.
    const [entry] = cache.entries;
    const folder = writeTree(scratchFolder(), { "job/repo/archive": entry.bytes });
    const damage = `tar -Pxf archive; for deb in ../../_temp/infer-apt/*.deb; do
      head -c "$(wc -c <"$deb")" /dev/zero >zeros; mv zeros "$deb"; done; tar -Pcf - ../../_temp/infer-apt/*.deb`;
    const pack = entry.bytes[0] === 0x1f ? "gzip" : "zstd";
    entry.bytes = execFileSync("sh", ["-ec", `${damage} | ${pack}`], { cwd: join(folder, "job/repo") });

    for (const refusing of [false, true]) {
      cache.refusing = refusing;
      apt.wipe();
      apt.site.requests.length = 0;
      const { saw, log } = await greet();
      expect(log.includes("Cache restored")).toBe(!refusing);
      expect(saw.greet).toContain("greeter 1.0 ran");
      expect(apt.downloads()).toHaveLength(2);
    }
  });

  test.skipIf(process.getuid() !== 0 || !hasMode("sudo"))("uses sudo, and says so where it may not", async () => {
    const { stage, apt, greet, comment } = await machine();
    const as = (mode) => ({ wrap: (argv) => asUser(mode, join(stage.home, ".."), argv), post: false });
    expect((await greet("greeter", as("user namespace"))).exitCode).toBe(1);
    expect(comment()).toContain("no `sudo` that works without a password");
    expect((await greet("greeter", as("sudo"))).saw.greet).toContain("greeter 1.0 ran");
    expect(apt.downloads()).toHaveLength(2);
  });

  test("names a package that does not exist, and reads no name as a pattern", async () => {
    const { apt, greet, comment } = await machine();
    const result = await greet("greet.r");
    expect(result).toMatchObject({ exitCode: 1, outputs: { status: "failed" } });
    expect(comment()).toMatch(/Unable to locate package greet\.r.*Check the names/s);
    expect(result.model.requests).toEqual([]);
    expect(readdirSync(apt.bin)).toEqual([]);
  });
});

test("the apt input fails plainly where there is no Debian package database", async () => {
  const stage = await scene();
  const bin = writeTree(scratchFolder(), { "dpkg-query": "#!/bin/sh\nexit 127\n" });
  const result = await stage.run({
    event: stage.mention("@infer fix it"),
    inputs: { apt: "libpq-dev" },
    env: { PATH: `${bin}:${process.env.PATH}` },
  });
  expect(result.exitCode).toBe(1);
  expect(stage.github.issueComments.at(-1).body).toMatch(/not Debian or Ubuntu.*`run:` step/s);
});
