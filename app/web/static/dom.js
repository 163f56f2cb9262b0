// Building elements. Strings only ever become text nodes, so nothing from a table is markup.

export function el(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("aria-")) node.setAttribute(name, value);
    else node[name] = value;
  }
  node.append(...children.flat().filter((child) => child !== null && child !== undefined && child !== false));
  return node;
}

export const section = (title, ...children) => el("section", {}, title && el("h2", {}, title), ...children);
export const row = (...children) => el("div", { className: "row" }, ...children);
export const soft = (...text) => el("p", { className: "soft" }, ...text);
export const button = (text, onclick, className = "") => el("button", { type: "button", onclick, className }, text);
export const submit = (text) => el("button", { className: "primary" }, text);
export const alertBox = () => el("p", { className: "error", role: "alert" });
export const option = (value, text = value) => el("option", { value }, text);

export const field = (title, input, help) =>
  el("label", {}, el("span", {}, title), input, help && el("small", {}, help));

export function table(titles, rows, className = "") {
  const head = el("tr", {}, titles.map((title) => el("th", { scope: "col" }, title)));
  const body = rows.map((cells) => el("tr", {}, cells.map((cell) => el("td", {}, cell))));
  return el("div", { className: "scroll", tabIndex: 0 },
    el("table", { className }, el("thead", {}, head), el("tbody", {}, body)));
}

export const percent = (share) => (share === null ? "–" : `${(100 * share).toFixed(1)}%`);
export const fixed = (value) => (value === null ? "–" : value.toFixed(3));
export const count = (value) => value.toLocaleString("en");

export function figure(value) {
  if (value === null) return "–";
  const extreme = value !== 0 && (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e7);
  return extreme ? value.toExponential(2) : String(Number(value.toPrecision(4)));
}

// An event handler that shows its failure in `box`.
export const guarded = (box, action) => async (event) => {
  event?.preventDefault();
  box.textContent = "";
  try {
    await action(event);
  } catch (error) {
    if (error.name !== "AbortError") box.textContent = error.message;
  }
};

// Resolves to whether the person agreed.
export function ask(title, content, agree) {
  return new Promise((resolve) => {
    const dialog = el("dialog", { "aria-label": title });
    const yes = submit(agree);
    yes.value = "yes";
    const cancel = button("Cancel", () => dialog.close());
    dialog.append(el("form", { method: "dialog" }, el("h2", {}, title), content, row(cancel, yes)));
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
    document.body.append(dialog);
    dialog.showModal();
  });
}
