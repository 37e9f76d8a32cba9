// Writes the part of GitHub's OpenAPI description that the stand-in serves to test/fixtures/openapi.json.
// The package is 398 MB, so install it outside the project:
//   npm install --prefix /tmp/openapi @octokit/openapi
//   npx tsx scripts/extract-openapi.ts /tmp/openapi/node_modules/@octokit/openapi
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROUTES } from "../test/support/github/rest.js";

const folder = process.argv[2];
if (!folder) throw new Error("Give the folder of an installed @octokit/openapi.");
const read = (path: string) => readFileSync(join(folder, path), "utf8");
const source = JSON.parse(read("generated/api.github.com.json"));

// A deleted fork's `head.repo` is null, which the description leaves out.
for (const name of ["pull-request", "pull-request-simple"]) {
  source.components.schemas[name].properties.head.properties.repo.nullable = true;
}

const KEPT = ["type", "format", "enum", "required", "minimum", "maximum", "maxLength", "maxItems", "pattern"];
const schemas = {};

const follow = (node) =>
  node.$ref
    ? node.$ref
        .split("/")
        .slice(1)
        .reduce((at, key) => at[key], source)
    : node;
const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

/** OpenAPI 3.0's dialect as plain JSON Schema, without prose or examples. */
function prune(schema) {
  if (schema.nullable) return { anyOf: [prune({ ...schema, nullable: false }), { type: "null" }] };
  if (schema.$ref) {
    const name = schema.$ref.split("/").at(-1);
    if (!(name in schemas)) {
      schemas[name] = {}; // A schema may refer to itself.
      schemas[name] = prune(follow(schema));
    }
    return { $ref: `github#/definitions/${name}` };
  }
  const pruned = Object.fromEntries(Object.entries(schema).filter(([key]) => KEPT.includes(key)));
  if (schema.properties) pruned.properties = mapValues(schema.properties, prune);
  if (schema.items) pruned.items = prune(schema.items);
  if (schema.additionalProperties === false) pruned.additionalProperties = false;
  for (const key of ["allOf", "anyOf", "oneOf"]) if (schema[key]) pruned[key] = schema[key].map(prune);
  return pruned;
}

function jsonSchemaOf(message) {
  const schema = message && follow(message).content?.["application/json"]?.schema;
  return schema && prune(schema);
}

function extractOperation(route: string) {
  const [method, path] = route.split(" ");
  const operation = source.paths[path]?.[method.toLowerCase()];
  if (!operation) throw new Error(`GitHub does not describe ${route}.`);
  const query = (operation.parameters ?? []).map(follow).filter((parameter) => parameter.in === "query");
  const properties = Object.fromEntries(query.map(({ name, schema }) => [name, prune(schema)]));
  const successes = Object.entries(operation.responses).filter(([status]) => status.startsWith("2"));
  return {
    query: { type: "object", properties, additionalProperties: false },
    body: jsonSchemaOf(operation.requestBody),
    replies: mapValues(Object.fromEntries(successes), jsonSchemaOf),
  };
}

const operations = Object.fromEntries(Object.keys(ROUTES).map((route) => [route, extractOperation(route)]));
const { name, version } = JSON.parse(read("package.json"));
const credit = `Pruned by scripts/extract-openapi.ts from ${name} ${version}, which packages GitHub's REST API description (github/rest-api-description). MIT licence: see openapi.LICENSE.`;
const lines = (object) =>
  Object.entries(object)
    .map(([key, value]) => `${JSON.stringify(key)}: ${JSON.stringify(value)}`)
    .join(",\n");

const fixture = (file: string) => new URL(`../test/fixtures/${file}`, import.meta.url);
writeFileSync(
  fixture("openapi.json"),
  `{\n"credit": ${JSON.stringify(credit)},\n"operations": {\n${lines(operations)}\n},\n"schemas": {\n${lines(schemas)}\n}\n}\n`,
);
writeFileSync(fixture("openapi.LICENSE"), read("LICENSE"));
