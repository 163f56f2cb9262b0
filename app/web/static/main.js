// Routes: #/ trains, #/models lists, #/models/NAME and #/models/NAME/VERSION show a model.

import { get } from "./api.js";
import { el, section, soft, table } from "./dom.js";
import { modelView } from "./model.js";
import { trainView } from "./train.js";

const main = document.querySelector("main");
let shown = 0;

async function listView() {
  const { models } = await get("models");
  const rows = models.map((m) => [
    el("a", { href: `#/models/${m.model}` }, m.model),
    m.live_version,
    m.versions.length,
    new Date(m.updated_at).toLocaleString(),
  ]);
  return [
    el("h1", {}, "Models"),
    section(null, rows.length
      ? table(["Name", "Live version", "Versions", "Changed"], rows)
      : soft("There are none yet. ", el("a", { href: "#/" }, "Train one"), ".")),
  ];
}

async function show() {
  const turn = ++shown;
  const [, page, name, version] = location.hash.split("/");
  let content;
  try {
    content = await (page !== "models" ? trainView() : name ? modelView(name, Number(version), show) : listView());
  } catch (error) {
    content = [section(null, el("p", { className: "error", role: "alert" }, error.message))];
  }
  if (turn !== shown) return;
  main.replaceChildren(...content);
  document.title = `${main.querySelector("h1")?.firstChild.textContent ?? "Error"} · logitd`;
}

addEventListener("hashchange", async () => {
  await show();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});
show();
