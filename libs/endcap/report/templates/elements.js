// Making elements. Text only ever enters the page as text, so no name can become markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== null && value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child) element.append(child);
  }
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function note(text) {
  return text && html("p", { class: "note" }, text);
}

function swatch(kind, colour) {
  return html("i", { class: "swatch " + kind, style: "--colour: " + colour });
}

function legend(entries) {
  const items = entries.map(({ kind, colour, name }) => html("li", {}, swatch(kind, colour), name));
  return html("ul", { class: "legend" }, items);
}

// A picture's frame. It joins the page before it is filled, so that the picture can be drawn to its width.
function figure(place, part) {
  const frame = html("figure", { class: part.wide ? "wide" : null }, part.title && html("h4", {}, part.title));
  place.append(frame);
  return frame;
}

// A box that shows figures beside a point of a picture.
function tip(frame, picture) {
  const box = html("div", { class: "tip", role: "status", hidden: "" });
  frame.append(box);
  const hide = () => (box.hidden = true);
  picture.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && hide());
  picture.addEventListener("blur", hide);

  return function show(x, y, lines) {
    const outer = frame.getBoundingClientRect();
    const at = new DOMPoint(x, y).matrixTransform(picture.getScreenCTM());
    const left = at.x - outer.left;
    box.replaceChildren(...lines.map((line) => html("p", {}, line)));
    box.hidden = false;
    box.style.top = at.y - outer.top + "px";
    box.style.left = Math.max(left > outer.width / 2 ? left - box.offsetWidth - 12 : left + 12, 0) + "px";
  };
}

// Where an event happened, in a picture's own units.
function pointOf(event, picture) {
  return new DOMPoint(event.clientX, event.clientY).matrixTransform(picture.getScreenCTM().inverse());
}
