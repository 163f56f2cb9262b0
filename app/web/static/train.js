// From a file to a model.

import { call, get } from "./api.js";
import { alertBox, button, count, el, field, guarded, option, row, section, soft, submit, table } from "./dom.js";

const READING = ["header", "sheet", "decimal", "encoding", "missing_values", "feature_names"];
const ELSEWHERE = ["model", "target", "source"];

export async function trainView() {
  const error = alertBox();
  const chosen = el("strong", {}, "Drop a table here, or choose a file");
  const picker = el("input", { type: "file", "aria-label": "Table to train on" });
  const drop = el("label", { className: "drop" }, chosen, el("small", {}, "CSV, TSV, Excel, Parquet or JSON"), picker);
  const target = el("select", { name: "target", required: true });
  const name = el("input", { name: "model", required: true, pattern: "[a-z0-9_\\-]{1,64}" });
  const columns = el("div");
  const options = el("div", { className: "fields" });
  const start = submit("Train");
  const bar = el("progress", { max: 1, "aria-label": "Training" });
  const stop = button("Cancel");
  const status = el("span", { className: "soft", role: "status" });
  const form = el("form", { hidden: true }, section("2. Choose what to predict",
    el("div", { className: "fields" },
      field("Target column", target, "The column that holds the outcome."),
      field("Model name", name, "Lower-case letters, digits, - and _. The same name again makes a new version.")),
    el("details", {}, el("summary", {}, "Further options"), options),
    row(start, bar, stop, status), columns));
  let file;

  const busy = (on) => {
    start.disabled = on;
    bar.hidden = stop.hidden = !on;
    bar.removeAttribute("value");
  };
  const query = () => [...new FormData(form)].flatMap(([key, text]) =>
    ("list" in form.elements[key].dataset ? text.split("\n") : [text]).filter((v) => v.trim()).map((v) => [key, v]));

  async function preview() {
    form.hidden = false;
    columns.replaceChildren(soft("Reading the file…"));
    if (!options.firstChild) options.append(...(await optionFields()));
    try {
      const found = await get("preview", { method: "POST", file, query: query().filter(([key]) => READING.includes(key)) });
      const before = target.value;
      target.replaceChildren(option("", "Choose a column…"), ...found.columns.map((c) => option(c.name)));
      target.value = found.columns.some((c) => c.name === before) ? before : "";
      columns.replaceChildren(el("h3", {}, `${count(found.columns.length)} columns, going by ${count(found.rows)} rows`),
        table(["Column", "Read as", "Values", "Commonest"],
          found.columns.map((c) => [c.name, c.type, count(c.distinct), c.examples.join(", ")])));
    } catch (failure) {
      columns.replaceChildren(soft("The file could not be read. “Further options” can say how to read it."));
      throw failure;
    }
  }

  async function use(picked) {
    file = picked;
    chosen.textContent = file.name;
    name.value = file.name.split(".")[0].toLowerCase().replace(/[^a-z0-9_-]+/g, "-").slice(0, 64) || "default";
    await preview();
    target.focus();
  }

  async function train() {
    const upload = new AbortController();
    status.textContent = "Sending…";
    stop.onclick = () => upload.abort();
    let job = await get("jobs", { method: "POST", file, query: query(), signal: upload.signal });
    stop.onclick = guarded(error, () => call(`jobs/${job.id}`, { method: "DELETE" }));
    while (["queued", "running"].includes(job.state)) {
      await new Promise((resolve) => setTimeout(resolve, 120));
      job = await get(`jobs/${job.id}`);
      status.textContent = job.state === "queued" ? "Waiting for its turn…" : "Training…";
      bar.value = job.progress;
    }
    status.textContent = job.state === "cancelled" ? "Cancelled." : "";
    if (job.state === "failed") throw new Error(job.error.detail);
    if (job.state === "succeeded" && form.isConnected) location.hash = `#/models/${job.model}/${job.version}`;
  }

  picker.onchange = guarded(error, () => picker.files[0] && use(picker.files[0]));
  drop.ondragenter = () => drop.classList.add("over");
  drop.ondragleave = drop.ondrop = () => drop.classList.remove("over");
  options.onchange = (event) => READING.includes(event.target.name) && guarded(error, preview)();
  form.onsubmit = guarded(error, async () => {
    busy(true);
    try {
      await train();
    } catch (failure) {
      status.textContent = failure.name === "AbortError" ? "Cancelled." : "";
      throw failure;
    } finally {
      busy(false);
    }
  });
  const sample = button("Use the sample", guarded(error, async () => {
    await use(new File([await (await call("sample.csv")).blob()], "breast-cancer.csv"));
    target.value = "diagnosis";
  }));
  busy(false);
  columns.before(error);
  return [
    el("h1", {}, "Train a model"),
    soft("Bring a table with a column that you want to predict. Text, gaps and IDs can stay as they are."),
    section("1. Choose a table", drop,
      row(sample, el("small", {}, "Wisconsin breast cancer data, by Wolberg, Street and Mangasarian."))),
    form,
  ];
}

// One field for each option that the API documents.
async function optionFields() {
  const { parameters } = (await get("openapi.json")).paths["/jobs"].post;
  const offered = parameters.filter((p) => !ELSEWHERE.includes(p.name));
  offered.sort((a, b) => READING.includes(a.name) - READING.includes(b.name));
  return offered.map(({ name, description, schema }) => {
    const title = name.replaceAll("_", " ");
    if (schema.type === "array") {
      const input = el("textarea", { name, rows: 2 });
      input.dataset.list = "";
      return field(title, input, `${description} One per line.`);
    }
    const choices = schema.enum ?? (schema.type === "boolean" && ["true", "false"]);
    const input = choices
      ? el("select", { name }, option("", "default"), choices.map((choice) => option(choice)))
      : el("input", { name });
    return field(title, input, description);
  });
}
