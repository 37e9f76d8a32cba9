import { createHash } from "node:crypto";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { isFeatureAvailable, restoreCache, saveCache } from "@actions/cache";
import { messageOf } from "../../lib/errors.js";
import { log } from "../../lib/log.js";
import { sha256OfFile } from "../../lib/tool-cache.js";

const fingerprint = (items: string[]) =>
  createHash("sha256").update(items.toSorted().join()).digest("hex").slice(0, 16);

const goOn = (error: unknown) => log.info(`Going on without the cache: ${messageOf(error)}`);

/**
 * Fills apt's download folder from the Actions cache, and returns the step that saves it.
 * `downloads` is what `apt-get install --print-uris` printed.
 */
export async function restoreArchives(folder: string, names: string[], downloads: string) {
  const listed = [...downloads.matchAll(/^'\S+' (\S+) \d+ SHA256:(\w+)$/gm)];
  const digests = new Map(listed.map(([, file, digest = ""]) => [file, digest]));
  if (!isFeatureAvailable() || digests.size === 0) return async () => {};

  // An entry never changes, so a new version of any package makes a new key, and the old entry serves for the rest.
  const family = `infer-apt-${process.platform}-${process.arch}-${fingerprint(names)}-`;
  const key = family + fingerprint([...digests.values()]);
  const paths = [join(folder, "*.deb")];
  const restored = await restoreCache(paths, key, [family]).catch(goOn);

  // apt installs, as root, any file of the right size that it finds there.
  for (const file of readdirSync(folder).filter((name) => name.endsWith(".deb"))) {
    const path = join(folder, file);
    if ((await sha256OfFile(path)) !== digests.get(file)) rmSync(path);
  }
  return async () => {
    if (restored !== key) await saveCache(paths, key).catch(goOn);
  };
}
