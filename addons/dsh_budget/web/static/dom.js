// Building blocks. Text only ever enters the page as text nodes, so nothing from traffic can become markup.
import { language, t } from "./words.js";

export function h(tag, properties, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name || "div");
  element.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(properties ?? {})) {
    if (key === "style") Object.assign(element.style, value);
    else if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(key, value);
  }
  element.append(...children.flat(3).filter((child) => child != null && child !== false));
  return element;
}

export const section = (title, ...children) => h("section", null, h("h2", null, title), children);
export const tag = (text, tone = "") => h(`span.tag.${tone}`, null, text);
export const card = (label, value, detail, tone = "") => h(".card", null, h("small", null, label), h(`b.${tone}`, null, value), h("small", null, detail));
export const bar = (share) => h(".meter", null, share > 0 && h("span", { style: { width: `${100 * share}%` } }));

// A column is [heading, cell function, classes]. "text" aligns it left; "wide" hides it in a narrow panel.
export function table(columns, rows) {
  const head = columns.map(([heading, , classes = ""]) => h(`th.${classes}`, { scope: "col" }, heading));
  const body = rows.map((row) => h("tr", null, columns.map(([, cell, classes = ""]) => h(`td.${classes}`, null, cell(row)))));
  return h(".scroll", null, h("table", null, h("thead", null, h("tr", null, head)), h("tbody", null, body)));
}

export function pager({ count, page_size: size }, offset, path) {
  const step = (label, to) =>
    h("button", { disabled: to < 0 || to >= count, "data-key": label, onclick: () => (location.hash = `${path}?offset=${to}`) }, t(label));
  const range = `${offset + 1}–${Math.min(count, offset + size)} / ${count}`;
  return count > size && h(".pager", null, h("small", null, range), step("Newer", offset - size), step("Older", offset + size));
}

export async function api(name, form) {
  const address = new URL(`api/${name}`, location.href);
  address.searchParams.set("lang", language());
  const headers = { authorization: `Bearer ${new URLSearchParams(location.search).get("token") ?? ""}` };
  const response = await fetch(address, { headers, ...(form && { method: "POST", body: JSON.stringify(form) }) });
  const body = await response.json();
  if (!response.ok) throw new RangeError(body.error);
  return body;
}
