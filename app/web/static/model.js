// One version of a model: how good it is, its notes, its pictures and its terms.

import { call, get, modelPath } from "./api.js";
import { count, el, figure, fixed, percent, section, soft, table } from "./dom.js";
import { usingSections } from "./using.js";
import { versionsSection } from "./versions.js";

const WARNINGS = ["label_leak", "not_converged", "class_never_predicted", "loss_rose", "no_features", "no_better_than_baseline"];
const MOST_NOTES = 6;
const MOST_TERMS = 2000;
const PLOTS = {
  boundary: ["Decision boundary", "Shading is the predicted class; dots count training rows."],
  odds: ["Odds ratios", "Right of 1 raises the odds. Numbers count per standard deviation; lines are 95% intervals, where valid."],
  effect: ["Strongest effect", "How the column that matters most moves the score, with the others held still."],
  confusion: ["Confusion matrix", "Right answers lie on the diagonal."],
  roc: ["ROC curve", "The nearer the top left corner, the better the model ranks rows."],
  calibration: ["Calibration", "On the diagonal, the probabilities can be taken at their word."],
  scores: ["Scores", "The less the two groups overlap, the better."],
  loss: ["Loss in training", "Held-out loss that rises while training loss falls means overfitting."],
};

export async function modelView(name, version, refresh) {
  const model = await get(modelPath(name, version));
  return [
    el("h1", {}, model.model, el("small", {}, ` version ${model.version}`), model.live && el("span", { className: "badge" }, "live")),
    soft(`Trained on ${count(model.training.rows)} rows, ${new Date(model.created_at).toLocaleString()}.`),
    section(null, model.summary && el("p", { className: "summary" }, model.summary), ...quality(model), ...notes(model.notes)),
    section("What it learnt", plots(model), terms(model)),
    ...usingSections(model),
    await versionsSection(model, refresh),
  ];
}

function quality({ metrics, classes, positive_label: positive }) {
  const m = metrics.validation ?? metrics.train;
  const rows = metrics.validation ? `${count(m.rows)} rows that it had not seen` : "its own training rows, which flatter it";
  const of = classes.length === 2 ? `of “${positive}”` : "mean over classes";
  const figures = [
    ["Accuracy", percent(m.accuracy), `baseline ${percent(m.baseline_accuracy)}`],
    ["Log loss", fixed(m.log_loss), `baseline ${fixed(m.baseline_log_loss)}`],
    ["ROC AUC", fixed(m.roc_auc), "chance 0.500"],
    ["Precision", percent(m.precision), of],
    ["Recall", percent(m.recall), of],
  ];
  return [
    el("p", { className: "lead" }, "It is right for ", el("strong", {}, percent(m.accuracy)),
      ` of ${rows}. Always guessing the commonest class is right for `, el("strong", {}, percent(m.baseline_accuracy)), "."),
    el("dl", { className: "figures" }, figures.map(([title, value, against]) =>
      el("div", {}, el("dt", {}, title), el("dd", {}, el("strong", {}, value), el("small", {}, against))))),
  ];
}

function notes(all) {
  const list = (some) => el("ul", { className: "notes" }, some.map((note) => el("li", {}, note.message)));
  const plain = all.filter((note) => !WARNINGS.includes(note.code));
  const more = plain.slice(MOST_NOTES);
  return [
    all.length > 0 && el("h3", {}, "Notes"),
    ...all.filter((note) => WARNINGS.includes(note.code)).map((note) => el("p", { className: "warning" }, note.message)),
    list(plain.slice(0, MOST_NOTES)),
    more.length > 0 && el("details", {}, el("summary", {}, `${count(more.length)} more`), list(more)),
  ];
}

function plots(model) {
  const used = model.features.filter((feature) => feature.type !== "unused");
  const flat = used.length === 2 && used.every((feature) => feature.deviation) && model.classes.length <= 30;
  const kinds = Object.keys(PLOTS).filter((kind) => (kind !== "boundary" || flat) && (kind !== "effect" || used.length > 0));
  const figures = kinds.map((kind) => {
    const [title, help] = PLOTS[kind];
    return el("figure", {}, el("figcaption", {}, el("strong", {}, title), el("small", {}, help)), el("img", { alt: title }));
  });
  // One at a time, so that a page takes up one helper process.
  (async () => {
    for (const [index, kind] of kinds.entries()) {
      const image = figures[index].lastChild;
      try {
        const response = await call(`${modelPath(model.model, model.version)}/plots/${kind}`);
        image.onload = () => URL.revokeObjectURL(image.src);
        image.src = URL.createObjectURL(await response.blob());
      } catch (error) {
        image.replaceWith(soft(error.message));
      }
    }
  })();
  return el("div", { className: "plots" }, figures);
}

function terms({ coefficients, classes }) {
  const columns = [["Estimate", "estimate"], ["Odds ratio", "odds_ratio"], ["2.5%", "odds_ratio_low"],
    ["97.5%", "odds_ratio_high"], ["Std. error", "std_error"], ["p", "p_value"]]
    .filter(([, key]) => coefficients.some((term) => term[key] !== null));
  const rows = coefficients.slice(0, MOST_TERMS).map((term) =>
    [classes.length > 2 ? `${term.term} → ${term.class}` : term.term, ...columns.map(([, key]) => figure(term[key]))]);
  const part = rows.length < coefficients.length ? `The first ${count(rows.length)} of` : "All";
  return el("details", {}, el("summary", {}, `${part} ${count(coefficients.length)} coefficients`),
    soft("Per unit of the raw value, and against each category’s reference level. For intervals and p-values, train with regularization 0."),
    table(["Term", ...columns.map(([title]) => title)], rows, "numbers"));
}
