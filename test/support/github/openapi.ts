import { readFileSync } from "node:fs";
import { Ajv, type ValidateFunction } from "ajv";

let extract;
let ajv: Ajv;
const validators = new Map<object, ValidateFunction>();

function description() {
  extract ??= JSON.parse(readFileSync(new URL("../../fixtures/openapi.json", import.meta.url), "utf8"));
  return extract;
}

/** A route's `query` and `body` schemas, and its successful `replies` by status. */
export const operationOf = (route: string) => description().operations[route];

/** What is wrong with the value, or undefined. */
export function problemWith(schema: object, value: unknown) {
  ajv ??= new Ajv({
    strict: false,
    validateFormats: false,
    validateSchema: false,
    inlineRefs: false,
    code: { optimize: false },
  }).addSchema({ $id: "github", definitions: description().schemas });
  const validate = validators.get(schema) ?? ajv.compile(schema);
  validators.set(schema, validate);
  return validate(value) ? undefined : ajv.errorsText(validate.errors);
}

const resolve = (schema) => (schema.$ref ? resolve(description().schemas[schema.$ref.split("/").at(-1)]) : schema);

const NEUTRAL = { string: "", integer: 0, number: 0, boolean: false, array: [], object: {} };

/** Gives a neutral value to each required field that the stand-in does not model, such as `gravatar_id`. */
export function completed(reference, value) {
  const schema = resolve(reference);
  const choices = (schema.anyOf ?? schema.oneOf)?.map(resolve);
  if (value === null || (value === undefined && choices?.some((choice) => choice.type === "null"))) return null;
  if (choices) {
    const type = Array.isArray(value) ? "array" : typeof value;
    const fitting = choices.filter((choice) => choice.type === type);
    const smallest = fitting.sort((a, b) => (a.required?.length ?? 0) - (b.required?.length ?? 0))[0];
    return completed(smallest ?? choices[0], value);
  }
  if (schema.allOf) return schema.allOf.reduce((sofar, part) => completed(part, sofar), value);
  const given =
    value ?? schema.enum?.[0] ?? (schema.format === "date-time" ? "2020-01-01T00:00:00Z" : NEUTRAL[schema.type]);
  if (Array.isArray(given)) return given.map((item) => completed(schema.items ?? {}, item));
  if (!schema.properties || typeof given !== "object") return given;
  const fields = Object.entries(schema.properties)
    .filter(([name]) => given[name] !== undefined || schema.required?.includes(name))
    .map(([name, field]) => [name, completed(field, given[name])]);
  return { ...(schema.additionalProperties !== false && given), ...Object.fromEntries(fields) };
}
