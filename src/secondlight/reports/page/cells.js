// Cells are text with every digit. Here they are shown, compared, filtered and exported.

const UNITS = { solMass: "M☉", solRad: "R☉", solLum: "L☉", um: "µm" };
const TRUTHS = { yes: "true", no: "false", 1: "true", 0: "false" };

const titleOf = ({ name, unit }) => (unit ? `${name} (${UNITS[unit] ?? unit})` : name);

function shown(column, cell) {
  if (cell === "") return "";
  if (column.kind === "truth") return cell === "True" ? "yes" : "no";
  if (column.name === "file") return cell.split(/[\\/]/).pop();
  if (column.kind !== "number") return cell;
  const size = Math.abs(cell);
  if (column.unit === "deg") return (+cell).toFixed(5);
  if (size >= 1e3 && size < 1e9) return (+cell).toFixed(0);
  return size && (size < 1e-3 || size >= 1e9) ? (+cell).toExponential(1) : String(+(+cell).toPrecision(3));
}

// Gaia ids have more digits than a Number holds, and types run M, L, T, which the alphabet does not.
function valueOf(column, text) {
  const [word, type] = [text.toLowerCase(), text.toLowerCase().match(/^([fgkmlty])(\d[.\d]*)$/)];
  if (column.kind === "truth") return Object.hasOwn(TRUTHS, word) ? TRUTHS[word] : word;
  if (/^(0|-?[1-9]\d*)$/.test(text)) return BigInt(text);
  if (column.kind !== "text") return +text;
  return type && column.name.includes("type") ? "fgkmlty".indexOf(type[1]) * 10 + +type[2] : word;
}

function compare(a, b) {
  return (typeof a === "string") - (typeof b === "string") || (a > b) - (a < b);
}

const SIGNS = {
  "=": (order) => order === 0,
  "==": (order) => order === 0,
  "!=": (order) => order !== 0,
  "<": (order) => order < 0,
  "<=": (order) => order <= 0,
  ">": (order) => order > 0,
  ">=": (order) => order >= 0,
};

// A test of a row for each term. It throws for a term that could only ever match nothing.
function testsOf(filter, columns) {
  const terms = filter.matchAll(/(\w+)\s*([<>=!]+)\s*(?:"([^"]*)"|([^\s"]*))|"([^"]*)"|(\S+)/g);
  return Array.from(terms, ([, name, sign, quoted, bare, phrase, word]) => {
    const words = (phrase ?? word)?.toLowerCase();
    if (!name) return (row) => row.some((cell, at) => columns[at].kind !== "number" && cell.toLowerCase().includes(words));
    const at = columns.findIndex((column) => column.name === name.toLowerCase()), text = quoted ?? bare;
    if (at < 0) throw new Error(`There is no column ${name}.`);
    if (!SIGNS[sign]) throw new Error(`Use ${Object.keys(SIGNS).join(" ")} in place of ${sign}.`);
    const wanted = valueOf(columns[at], text);
    if (Number.isNaN(wanted)) throw new Error(`${name} holds numbers, and ${text} is not one.`);
    return (row) =>
      row[at] === "" || text === ""
        ? sign.endsWith("=") && !/[<>]/.test(sign) && SIGNS[sign](+(row[at] !== text))
        : SIGNS[sign](compare(valueOf(columns[at], row[at]), wanted));
  });
}

function asCsv(columns, rows) {
  // A leading quote keeps a spreadsheet from running a name or a note as a formula.
  const quoted = (text) => `"${text.replace(/^[=+@\t\r-]/, "'$&").replaceAll('"', '""')}"`;
  const line = (row) => row.map((cell, at) => (columns[at].kind === "text" && cell ? quoted(cell) : cell));
  return [columns.map((column) => column.name), ...rows.map(line)].map((cells) => `${cells.join(",")}\n`).join("");
}

function download(name, text, type) {
  const href = URL.createObjectURL(new Blob([text], { type: `${type};charset=utf-8` }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}
