// Bundles the action with ncc. The same sources give the same bytes in any folder.
//   npm run build              writes dist/
//   npm run build -- FOLDER    writes FOLDER/dist/ and FOLDER/action.yml, for ACTION_ROOT=FOLDER npm test
import { copyFileSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { transformSync } from "esbuild";

const root = resolve(fileURLToPath(new URL("..", import.meta.url)));
const target = resolve(process.argv[2] ?? root);
const folder = join(target, "dist");
process.chdir(root);

const ncc = createRequire(import.meta.url)("@vercel/ncc");
const { code, assets } = await ncc(join(root, "src/index.ts"), {
  target: "es2022",
  license: "licenses.txt",
  transpileOnly: true,
  cache: false,
  quiet: true,
  // ncc would turn the URL of this file, which nothing runs, into a path, and ripgrep would fail to load.
  customEmit: (path: string) => (path.endsWith("/ripgrep/lib/rg.mjs") ? false : undefined),
}).catch((error: Error) => {
  // Left to Node, the report would start with ncc's own source, which is one line of 3 MB.
  console.error(error.message);
  process.exit(1);
});

// ncc would minify the entry only. Names stay, for stack traces and for libraries that read them.
const minified = (source: string) =>
  transformSync(source, { minifyWhitespace: true, minifySyntax: true, legalComments: "none", target: "node20" }).code;

rmSync(folder, { recursive: true, force: true });
const files: Record<string, { source: string | Buffer }> = { ...assets, "index.js": { source: code } };
for (const [name, { source }] of Object.entries(files)) {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
  writeFileSync(join(folder, name), name.endsWith(".js") ? minified(source.toString()) : source);
}
if (target !== root) copyFileSync("action.yml", join(target, "action.yml"));
console.log(`Wrote ${Object.keys(files).length} files to ${folder}`);
