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
