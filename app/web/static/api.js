// Calls to the service. The key is asked for when one is needed, and kept for this tab.

import { ask, el, field, soft } from "./dom.js";

const KEY = "logitd-key";
let asking = null;

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const modelPath = (name, version) =>
  `models/${encodeURIComponent(name)}${version ? `/versions/${version}` : ""}`;

export async function call(path, { method = "GET", query = [], json, file, accept, signal } = {}) {
  const key = sessionStorage.getItem(KEY);
  const headers = {
    ...(key && { Authorization: `Bearer ${key}` }),
    ...(accept && { Accept: accept }),
    // The service tells a file's kind from its bytes; only JSON has to be named.
    ...(file && { "Content-Type": /\.json(\.gz)?$/i.test(file.name) ? "application/json" : "text/csv" }),
    ...(json && { "Content-Type": "application/json" }),
  };
  const search = String(new URLSearchParams(query));
  const body = file ?? (json && JSON.stringify(json));
  const response = await fetch(search ? `${path}?${search}` : path, { method, headers, body, signal });
  if (response.ok) return response;
  const error = await response.json().catch(() => ({ detail: `The service answered ${response.status}.` }));
  if (["invalid_key", "predict_only"].includes(error.code) && (await askForKey(key))) {
    return call(path, { method, query, json, file, accept, signal });
  }
  throw new Error(error.detail);
}

export const get = async (path, options) => (await call(path, options)).json();

function askForKey(refused) {
  if (asking) return asking;
  const input = el("input", { type: "password", required: true, pattern: "[ -~]+", autocomplete: "off" });
  const content = el("div", { className: "fields" },
    soft(refused ? "That key was not accepted." : "It is kept only until this tab closes."),
    field("API key", input));
  asking = ask("This service needs a key", content, "Use key").then((given) => {
    if (given) sessionStorage.setItem(KEY, input.value.trim());
    asking = null;
    return given;
  });
  return asking;
}
