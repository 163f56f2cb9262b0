// A model's versions side by side, with promote, roll back and delete.

import { call, get, modelPath } from "./api.js";
import { alertBox, ask, button, count, el, fixed, guarded, percent, row, section, soft, table } from "./dom.js";

const AT_A_TIME = 8;

export async function versionsSection(shown, refresh) {
  const name = shown.model;
  const { live_version: live, versions } = (await get("models")).models.find((m) => m.model === name);
  const error = alertBox();
  const go = (hash) => (location.hash === hash ? refresh() : (location.hash = hash));

  const promote = (version) => guarded(error, async () => {
    await call(`${modelPath(name)}/live`, { method: "PUT", json: { version } });
    await go(`#/models/${name}/${version}`);
  });
  const remove = (version) => guarded(error, async () => {
    const what = version ? `version ${version} of ${name}` : `${name} and all its versions`;
    if (!(await ask(`Delete ${what}?`, soft("This cannot be undone."), "Delete"))) return;
    await call(modelPath(name, version), { method: "DELETE" });
    await go(version ? `#/models/${name}` : "#/models");
  });

  async function line(version) {
    const link = el("a", { href: `#/models/${name}/${version}` }, `Version\u00a0${version}`);
    const actions = version === live ? el("span", { className: "badge" }, "live")
      : row(button(version < live ? "Roll back" : "Promote", promote(version)), button("Delete", remove(version), "danger"));
    const model = version === shown.version ? shown : await get(modelPath(name, version)).catch(() => null);
    if (!model) return [link, "cannot be opened", "", "", "", actions];
    const m = model.metrics.validation;
    return [link, count(model.training.rows), percent(m && m.accuracy), fixed(m && m.log_loss), fixed(m && m.roc_auc), actions];
  }

  const waiting = versions.toReversed();
  const lines = [];
  const holder = el("div");
  const older = button("Show older versions", guarded(error, showMore));
  async function showMore() {
    lines.push(...(await Promise.all(waiting.splice(0, AT_A_TIME).map(line))));
    holder.replaceChildren(table(["", "Rows", "Accuracy", "Log loss", "ROC AUC", ""], lines, "numbers versions"));
    older.hidden = !waiting.length;
  }
  await showMore();
  return section("Versions", soft("Each is scored on rows held out from its own training table."), holder,
    row(older, button("Delete this model", remove(), "danger")), error);
}
