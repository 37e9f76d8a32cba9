/** A PDF with one line of text on each page. */
export function pdfOf(...pages: string[]) {
  const font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>";
  const objects = [
    "<</Type/Catalog/Pages 2 0 R>>",
    `<</Type/Pages/Count ${pages.length}/Kids[${pages.map((_, at) => `${3 + at * 2} 0 R`).join(" ")}]>>`,
    ...pages.flatMap((text, at) => {
      const stream = `BT /F 4 Tf 9 700 Td (${text}) Tj ET`;
      return [
        `<</Type/Page/Parent 2 0 R/MediaBox[0 0 14000 800]/Contents ${4 + at * 2} 0 R${font}>>`,
        `<</Length ${stream.length}>>stream\n${stream}\nendstream`,
      ];
    }),
  ];
  return `%PDF-1.4\n${objects.map((body, at) => `${at + 1} 0 obj${body}\nendobj\n`).join("")}trailer<</Root 1 0 R>>\n`;
}

const plot = {
  cell_type: "code",
  source: ["plot()"],
  outputs: [{ data: { "image/png": "QUJD".repeat(30_000), "text/plain": ["<Figure>"] } }],
};

/** As Jupyter saves it, with a cell between two images of 120 KB. */
export const NOTEBOOK = `${JSON.stringify(
  { cells: [plot, { cell_type: "code", source: ['name = "a"\n', "print(name)"], outputs: [{ text: ["a\n"] }] }, plot] },
  null,
  1,
)}\n`;

export const numbered = (lines: number, line = (n) => `line ${n}`) =>
  Array.from({ length: lines }, (_, at) => `${line(at + 1)}\n`).join("");
