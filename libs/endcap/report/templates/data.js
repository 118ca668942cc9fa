// The page's data, as packing.py wrote it. A table is unpacked when it is first needed.

async function unpack(name) {
  const text = atob(document.getElementById("data-" + name).textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const unzipped = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const block = new Uint8Array(await new Response(unzipped).arrayBuffer());
  const lineEnd = block.indexOf(10);
  return { json: JSON.parse(new TextDecoder().decode(block.subarray(0, lineEnd))), rest: block.subarray(lineEnd + 1) };
}

// Some of a table's rows: `numbers` says which, and in what order.
class Rows {
  constructor(columns, numbers) {
    this.columns = columns;
    this.numbers = numbers;
    this.length = numbers.length;
  }

  value(name, number) {
    const { values, codes } = this.columns[name];
    return values[codes[number]];
  }

  values(name) {
    return this.numbers.map((number) => this.value(name, number));
  }

  distinct(name) {
    return this.firstOfEach(name).values(name);
  }

  // The first row with each of the column's values.
  firstOfEach(name) {
    const { values, codes } = this.columns[name];
    const isSeen = new Uint8Array(values.length);
    isSeen[0] = 1;
    return this.filter((number) => !isSeen[codes[number]] && (isSeen[codes[number]] = 1));
  }

  hasAny(name) {
    const { values, codes } = this.columns[name];
    return values.length > 1 && this.numbers.some((number) => codes[number] > 0);
  }

  filter(test) {
    return new Rows(this.columns, this.numbers.filter(test));
  }

  // The rows with these values, in those of the columns that the table has.
  where(wanted) {
    let rows = this;
    for (const [name, value] of Object.entries(wanted)) {
      if (!(name in this.columns)) continue;
      const { values, codes } = this.columns[name];
      const code = values.indexOf(value);
      rows = rows.filter((number) => codes[number] === code);
    }
    return rows;
  }

  // Unknown values come last either way. Each distinct value is compared once, since a long list repeats them.
  sorted(name, direction) {
    const { values, codes } = this.columns[name];
    const compare = typeof values[1] === "string" ? byName : (a, b) => a - b;
    const inOrder = [...values.keys()].slice(1).sort((a, b) => direction * compare(values[a], values[b]));
    const places = new Uint32Array(values.length).fill(values.length);
    inOrder.forEach((code, place) => (places[code] = place));
    return new Rows(this.columns, this.numbers.toSorted((a, b) => places[codes[a]] - places[codes[b]]));
  }

  // As objects. For the few rows of a picture.
  records() {
    const names = Object.keys(this.columns);
    return this.numbers.map((number) => Object.fromEntries(names.map((name) => [name, this.value(name, number)])));
  }
}

function everyRow({ json, rest }) {
  const columns = {};
  let start = 0;
  for (const { name, values, bytes } of json.columns) {
    const Codes = { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array }[bytes];
    const end = start + (bytes ?? 0) * json.length;
    columns[name] = { values: [null].concat(values), codes: Codes && new Codes(rest.slice(start, end).buffer) };
    start = end;
  }
  for (const { name, follows } of json.columns) columns[name].codes ??= columns[follows].codes;

  const numbers = new Array(json.length);
  for (let number = 0; number < json.length; number++) numbers[number] = number;
  return new Rows(columns, numbers);
}

const unpacked = new Map();

function table(name) {
  if (!unpacked.has(name)) unpacked.set(name, unpack(name).then(everyRow));
  return unpacked.get(name);
}
