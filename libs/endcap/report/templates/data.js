// The page's data, as packing.py wrote it. A table is unpacked when it is first needed.

async function unpack(name) {
  const text = atob(document.getElementById("data-" + name).textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// Some of a table's rows: `numbers` says which, and in what order.
class Rows {
  constructor(columns, numbers) {
    this.columns = columns;
    this.numbers = numbers;
    this.length = numbers.length;
  }

  value(name, number) {
    const column = this.columns[name];
    const codes = column.follows ? this.columns[column.follows].codes : column.codes;
    return column.values[codes ? codes[number] : number] ?? null;
  }

  values(name) {
    return this.numbers.map((number) => this.value(name, number));
  }

  distinct(name) {
    return [...new Set(this.values(name))].filter((value) => value !== null);
  }

  hasAny(name) {
    return this.numbers.some((number) => this.value(name, number) !== null);
  }

  filter(test) {
    return new Rows(this.columns, this.numbers.filter(test));
  }

  // The rows with these values, in those of the columns that the table has.
  where(wanted) {
    let rows = this;
    for (const [name, value] of Object.entries(wanted)) {
      if (name in this.columns) rows = rows.filter((number) => this.value(name, number) === value);
    }
    return rows;
  }

  // Unknown values come last either way. Texts are compared once each, since a long list repeats them.
  sorted(name, direction) {
    let key = (number) => this.value(name, number);
    const values = this.columns[name].values;
    if (values.some((value) => typeof value === "string")) {
      const inOrder = [...values].sort(new Intl.Collator("en", { numeric: true }).compare);
      const places = new Map(inOrder.map((text, place) => [text, place]));
      key = (number) => places.get(this.value(name, number)) ?? null;
    }
    const known = this.numbers.map((number) => [key(number), number]).filter(([value]) => value !== null);
    known.sort((one, other) => direction * (one[0] - other[0]));
    const unknown = this.numbers.filter((number) => key(number) === null);
    return new Rows(this.columns, known.map(([, number]) => number).concat(unknown));
  }

  // As objects. For the few rows of a picture.
  records() {
    const names = Object.keys(this.columns);
    return this.numbers.map((number) => Object.fromEntries(names.map((name) => [name, this.value(name, number)])));
  }
}

const unpacked = new Map();

function table(name) {
  if (!unpacked.has(name)) {
    const everyRow = ({ columns, length }) => new Rows(columns, Array.from({ length }, (_, number) => number));
    unpacked.set(name, unpack(name).then(everyRow));
  }
  return unpacked.get(name);
}
