// Using a model: one row from a form, a whole file, or curl.

import { call, get, hasKey } from "./api.js";
import { alertBox, button, count, el, field, guarded, option, percent, row, section, soft, submit, table } from "./dom.js";

const FIELDS_SHOWN = 32;
const REASONS = 6;

export function usingSections(model) {
  const features = model.features.filter((feature) => feature.type !== "unused");
  const inputs = features.map((feature) => (feature.type === "number"
    ? el("input", { type: "number", step: "any", value: typical(feature) })
    : feature.type === "category"
      ? el("select", {}, feature.levels.map((level) => option(level)))
      : el("input", { type: "text", placeholder: feature.type === "date" ? "2024-01-31 09:30" : "" })));
  const body = () => ({
    model: model.model,
    ...(!model.live && { version: model.version }),
    features: [Object.fromEntries(features.map(({ name, type }, index) => {
      const { value } = inputs[index];
      return [name, type === "number" ? (value === "" ? null : Number(value)) : value];
    }))],
  });
  const curl = el("pre", { tabIndex: 0 });
  const form = rowForm(model, features.map((feature, index) => field(feature.name, inputs[index])), body);
  form.oninput = () => (curl.textContent = curlLine(body()));
  form.oninput();
  const copied = el("span", { className: "soft", role: "status" });
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(curl);
    // The clipboard is offered only on localhost and over HTTPS.
    const done = await navigator.clipboard?.writeText(curl.textContent).then(() => true, () => false);
    copied.textContent = done ? "Copied." : "Selected; copy it with the keyboard.";
  });
  return [
    ...(features.length ? [section("Try a row", form)] : []),
    section("Score a file", fileForm(model)),
    section("Call it", curl, row(copy, copied)),
  ];
}

// The mean, to as many digits as its spread makes meaningful.
function typical({ mean, deviation }) {
  const digits = 3 + Math.max(0, Math.ceil(Math.log10(Math.abs(mean) / deviation)) || 0);
  return Math.abs(mean) < deviation / 1000 ? 0 : Number(mean.toPrecision(Math.min(digits, 15)));
}

function rowForm(model, fields, body) {
  const error = alertBox();
  const result = el("div", { role: "status" });
  const more = fields.slice(FIELDS_SHOWN);
  const predict = async () => {
    const json = { ...body(), version: model.version, explain: REASONS };
    result.replaceChildren(...answer(await get("predict", { method: "POST", json })));
  };
  return el("form", { onsubmit: guarded(error, predict) },
    soft("Numbers start at their training mean. An empty one counts as missing."),
    el("div", { className: "fields" }, fields.slice(0, FIELDS_SHOWN)),
    more.length > 0 && el("details", {}, el("summary", {}, `${count(more.length)} more columns`), el("div", { className: "fields" }, more)),
    row(submit("Predict")), error, result);
}

function answer({ classes, predictions: [label], probabilities: [shares], explanations: [why], notes }) {
  const others = classes.map((name, index) => [name, shares[index]]).filter(([name]) => name !== label)
    .sort((a, b) => b[1] - a[1]).slice(0, 3);
  const largest = Math.max(...why.contributions.map((c) => Math.abs(c.contribution)), 0.5);
  const reasons = why.contributions.filter((c) => Math.abs(c.contribution) >= 0.005).map(({ feature, value, contribution }) => {
    const bar = el("span", { className: contribution > 0 ? "bar up" : "bar" });
    bar.style.width = `${(100 * Math.abs(contribution)) / largest}%`;
    const effect = `${contribution > 0 ? "toward" : "away from"} “${why.class}” by ${Math.abs(contribution).toFixed(2)}`;
    return [feature, value ?? "missing", effect, bar];
  });
  return [
    el("h3", { className: "answer" }, `Prediction: ${label}, with probability ${percent(shares[classes.indexOf(label)])}`),
    soft(others.map(([name, share]) => `${percent(share)} for “${name}”`).join(" · ")),
    reasons.length ? table(["Reason", "Value", "Moves the score", ""], reasons, "reasons")
      : soft("This is an average row, so no column stands out. Change a value to see its effect."),
    ...notes.map((note) => soft(note.message)),
  ];
}

function fileForm(model) {
  const error = alertBox();
  const status = el("p", { className: "soft", role: "status" });
  const picker = el("input", { type: "file", required: true });
  const keep = el("input");
  const score = async () => {
    const [file] = picker.files;
    const query = [["model", model.model], ["version", model.version], ...(keep.value ? [["keep", keep.value]] : [])];
    status.textContent = "Scoring…";
    const response = await call("predict", { method: "POST", file, query, accept: "text/csv" })
      .finally(() => (status.textContent = ""));
    const link = el("a", { href: URL.createObjectURL(await response.blob()), download: `${file.name.split(".")[0]}-scored.csv` });
    link.click();
    const notes = response.headers.get("Logitd-Notes")?.replaceAll("_", " ");
    status.textContent = `Saved as ${link.download}.${notes ? ` Notes: ${notes}.` : ""}`;
  };
  return el("form", { onsubmit: guarded(error, score) },
    el("div", { className: "fields" }, field("File to score", picker), field("Column to keep", keep, "Optional: an ID to put beside each prediction.")),
    row(submit("Score and download")), error, status);
}

function curlLine(body) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const key = hasKey() ? ' -H "Authorization: Bearer $LOGITD_API_KEY"' : "";
  const url = new URL("predict", location.href).href;
  return `curl ${quoted(url)}${key} -H 'Content-Type: application/json' -d ${quoted(JSON.stringify(body))}`;
}
