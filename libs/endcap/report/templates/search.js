// Finding a store, product, category or market by part of its name or id.

const MOST_MATCHES = 50;
const KINDS = ["store", "market", "category", "product"];

let everySubject;

function subjects() {
  const searchable = (subject) => ({ ...subject, text: folded(`${subject.name} ${subject.id}`) });
  everySubject ??= table("index").then((rows) => rows.records().map(searchable));
  return everySubject;
}

// Whole ids and names first, then those that begin so. Among equals, the few stores come before the many products.
function matches(all, typed) {
  const words = wordsOf(typed);
  const phrase = words.join(" ");
  function place(subject) {
    const isWhole = folded(subject.id) === phrase || folded(subject.name) === phrase;
    const fit = isWhole ? 0 : subject.text.startsWith(phrase) ? 1 : 2;
    return fit * KINDS.length + KINDS.indexOf(subject.kind);
  }
  const found = all.filter((subject) => words.every((word) => subject.text.includes(word)));
  const placed = found.map((subject) => [place(subject), subject]).sort((one, other) => one[0] - other[0]);
  return placed.map(([, subject]) => subject);
}

function startSearch() {
  const input = document.querySelector(".search input");
  const list = document.getElementById("found");
  let found = [];
  let current = 0;
  let listing = Promise.resolve();

  function setOpen(isOpen) {
    list.hidden = !isOpen;
    input.setAttribute("aria-expanded", isOpen);
  }

  function go(subject) {
    input.value = "";
    setOpen(false);
    location.hash = addressOf(subject.kind, subject.id);
  }

  function point(number) {
    current = (number + found.length) % found.length;
    list.querySelectorAll("[role=option]").forEach((option, at) => option.setAttribute("aria-selected", at === current));
    input.setAttribute("aria-activedescendant", "found-" + current);
    list.children[current].scrollIntoView({ block: "nearest" });
  }

  function option(subject, number) {
    const about = subject.id === subject.name ? subject.kind : `${subject.kind} ${subject.id}`;
    return html("li", { role: "option", id: "found-" + number, onclick: () => go(subject) }, subject.name, html("small", {}, about));
  }

  async function show() {
    const every = await subjects();
    const isTyped = input.value.trim() !== "";
    const all = isTyped ? matches(every, input.value) : [];
    found = all.slice(0, MOST_MATCHES);
    list.replaceChildren(...found.map(option));
    if (!all.length) list.append(html("li", { class: "note" }, "Nothing of that name has advice in this report."));
    if (all.length > found.length) list.append(html("li", { class: "note" }, `And ${whole(all.length - found.length)} more. Type on.`));
    setOpen(isTyped);
    if (found.length) point(0);
  }

  async function press(event) {
    if (event.key === "Escape") return setOpen(false);
    if (!["ArrowDown", "ArrowUp", "Enter"].includes(event.key)) return;
    event.preventDefault();
    await listing;
    if (list.hidden || !found.length) return;
    if (event.key === "Enter") go(found[current]);
    else point(current + (event.key === "ArrowDown" ? 1 : -1));
  }

  const update = () => (listing = show());
  filled(input, { oninput: update, onfocus: update, onkeydown: press, onblur: () => setOpen(false) }, []);
  list.addEventListener("mousedown", (event) => event.preventDefault()); // The input keeps the focus until the click.
}
