// The CLI's spans and metrics, which wait on disk until the run is over.

import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type Route, readBody, sendJson } from "../broker/server.js";
import { splitModel } from "../models/target.js";

const MOST_BYTES = 4 * 1024 * 1024;

const attribute = (key: string, value: string) => Buffer.concat([delimited(1, key), delimited(2, delimited(1, value))]);

/** The CLI knows the model as `broker/provider/name`, and would report `broker` as its provider. */
function trueNames(model: string): [Buffer, Buffer][] {
  const { provider, name } = splitModel(model);
  return [
    [attribute("gen_ai.provider.name", "broker"), attribute("gen_ai.provider.name", provider)],
    // The CLI reads a file only to pass a turn whose calls the action ran.
    [attribute("gen_ai.tool.name", "Read"), attribute("gen_ai.tool.name", "turn")],
    [Buffer.from("execute_tool Read"), Buffer.from("turn")],
    [Buffer.from(`broker/${model}`), Buffer.from(name)],
    [Buffer.from(`chat broker/${model}`), Buffer.from(`chat ${name}`)],
  ];
}

/** Protobuf messages that are joined end to end read as one, so each signal has one file. */
function spoolTo(file: string, model: string): Route {
  let room = MOST_BYTES;
  return async (request, response) => {
    const body = await readBody(request);
    if (body.length > room) return sendJson(response, 413, { error: "The run's telemetry is over its limit." });
    if (!fieldsOf(body)) return sendJson(response, 400, { error: "Send uncompressed OTLP protobuf." });
    room -= body.length;
    appendFileSync(file, replaceFields(body, trueNames(model)));
    response.writeHead(200, { "content-type": "application/x-protobuf" }).end();
  };
}

const SIGNALS = ["traces", "metrics"] as const;

export const telemetryRoutes = (spool: string, model: string): Record<string, Route> =>
  Object.fromEntries(SIGNALS.map((signal) => [`/v1/${signal}`, spoolTo(join(spool, signal), model)]));

export const spooledTelemetry = (spool: string) =>
  SIGNALS.filter((signal) => existsSync(join(spool, signal))).map((signal) => ({
    signal,
    body: readFileSync(join(spool, signal)),
  }));

// Just enough of protobuf's wire format to change a few strings in a message without knowing its schema.
const VARINT = 0;
const DELIMITED = 2;
const FIXED_BYTES: Record<number, number> = { 1: 8, 5: 4 };
const DEEPEST = 12;

function varint(value: number): number[] {
  return value < 128 ? [value] : [(value % 128) + 128, ...varint(Math.floor(value / 128))];
}

export function delimited(field: number, content: string | Buffer): Buffer {
  const bytes = Buffer.from(content);
  return Buffer.concat([Buffer.from([...varint(field * 8 + DELIMITED), ...varint(bytes.length)]), bytes]);
}

interface Field {
  number: number;
  whole: Buffer;
  /** Of a string or a nested message. */
  content?: Buffer;
}

/** Nothing, if the bytes are not a message. */
export function fieldsOf(message: Buffer): Field[] | undefined {
  const fields: Field[] = [];
  let at = 0;
  function readVarint(): number {
    for (let value = 0, scale = 1; at < message.length; scale *= 128) {
      const byte = message.readUInt8(at++);
      value += (byte % 128) * scale;
      if (byte < 128) return value;
    }
    return Number.NaN;
  }
  /** How many bytes of a field are left once its varint, which is its length or its value, has been read. */
  function readSize(type: number): number | undefined {
    if (type === DELIMITED) return readVarint();
    if (type === VARINT) return Number.isNaN(readVarint()) ? undefined : 0;
    return FIXED_BYTES[type];
  }
  while (at < message.length) {
    const start = at;
    const tag = readVarint();
    const type = tag % 8;
    const size = readSize(type);
    if (!(tag >= 8) || size === undefined || !(at + size <= message.length)) return undefined;
    at += size;
    const content = type === DELIMITED ? message.subarray(at - size, at) : undefined;
    fields.push({ number: Math.floor(tag / 8), whole: message.subarray(start, at), content });
  }
  return fields;
}

/** Replaces each string or nested message that equals a `from`, and mends the lengths around it. */
export function replaceFields(bytes: Buffer, swaps: [from: Buffer, to: Buffer][], depth = 0): Buffer {
  const exact = swaps.find(([from]) => from.equals(bytes));
  if (exact) return exact[1];
  const fields = depth < DEEPEST && swaps.some(([from]) => bytes.includes(from)) && fieldsOf(bytes);
  if (!fields) return bytes;
  return Buffer.concat(
    fields.map(({ number, whole, content }) => {
      const changed = content && replaceFields(content, swaps, depth + 1);
      return changed && changed !== content ? delimited(number, changed) : whole;
    }),
  );
}
