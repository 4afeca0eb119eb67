import { html, useRef } from "./html.js";

// A column is [heading, cell function, classes, sort key]. "text" aligns it left; "wide" hides it in a narrow panel.
// `list` names what the rows answer: when it changes, they take their new order even under the pointer.
export function Table({ columns, rows, keyOf, list, sort, onSort }) {
  const body = useRef();
  const shown = useSteadyOrder(rows, keyOf, list, body);
  const cells = (row) => columns.map(([heading, cell, classes]) => html`<td class=${classes} data-label=${heading}>${cell(row)}</td>`);
  return html`
    <div class="scroll">
      <table>
        <thead><tr>${columns.map((column) => html`<${Heading} column=${column} sort=${sort} onSort=${onSort} />`)}</tr></thead>
        <tbody ref=${body}>${shown.map((row) => html`<tr key=${keyOf(row)}>${cells(row)}</tr>`)}</tbody>
      </table>
    </div>`;
}

// `sort` is a key, with a - before it for largest first.
function Heading({ column: [heading, , classes = "", key], sort, onSort }) {
  if (!key) return html`<th scope="col" class=${classes}>${heading}</th>`;
  const directions = { [key]: "ascending", [`-${key}`]: "descending" };
  const [first, second] = ["title", "project"].includes(key) ? [key, `-${key}`] : [`-${key}`, key];
  return html`
    <th scope="col" class="sorts ${classes}" aria-sort=${directions[sort]}>
      <button class="link" onClick=${() => onSort(sort === first ? second : first)}>${heading}</button>
    </th>`;
}

// While someone is pointing at the rows or has selected some, they keep their places, and new ones go last.
function useSteadyOrder(rows, keyOf, list, body) {
  const last = useRef({});
  let shown = rows;
  if (last.current.list === list && isInUse(body.current)) {
    shown = [...new Map([...last.current.rows, ...rows].map((row) => [keyOf(row), row])).values()];
  }
  last.current = { list, rows: shown };
  return shown;
}

export function isInUse(element) {
  if (!element) return false;
  const selection = getSelection();
  const isPointedAt = element.matches(":hover") && matchMedia("(hover: hover)").matches;
  return isPointedAt || element.matches(":has(:focus-visible)") || (!selection.isCollapsed && selection.containsNode(element, true));
}
