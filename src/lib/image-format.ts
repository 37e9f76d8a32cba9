const SIGNATURES = {
  png: /^\x89PNG\r\n/,
  jpeg: /^\xff\xd8\xff/,
  gif: /^GIF8[79]a/,
  webp: /^RIFF.{4}WEBP/s,
};

export type ImageFormat = keyof typeof SIGNATURES;

/** By the first bytes, as a name or a content type may be missing or wrong. Browsers and models all take these four. */
export function imageFormatOf(bytes: Buffer): ImageFormat | undefined {
  const start = bytes.toString("latin1", 0, 12);
  return (Object.keys(SIGNATURES) as ImageFormat[]).find((format) => SIGNATURES[format].test(start));
}

/** The largest image that a comment embeds. */
export const MOST_EMBEDDED_BYTES = 5 * 1024 * 1024;
