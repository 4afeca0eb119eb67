// Stacked bars, for the pointer and for the keyboard.
import { sum } from "./figures.js";
import { html, useMemo, useState } from "./html.js";
import { Key } from "./parts.js";
import { t } from "./words.js";

export const MOST_BARS = 130;
const FEWEST_SLOTS = 14; // so that a few bars stay narrow

// A series is { label, colour, values }. `line` is one that is drawn over the bars, and `marks` is { label, places }.
// `data` is what all of them were made from.
export function Chart({ title, data, labels, series, line, marks, show, showTick = show, linkOf }) {
  const [chosen, setChosen] = useState(null);
  const plot = useMemo(() => plotOf(labels.length, series, line), [data]);
  const { bars, totals, slots, top, ticks } = plot;
  const at = Math.min(chosen ?? Infinity, labels.length - 1);
  const barOf = (place) => bars.findLastIndex((bar) => bar.first <= place);
  const middle = (bar) => `${(100 * (bar + 0.5)) / slots}%`;
  const open = (place) => location.assign(linkOf(place));

  function placeUnder(event) {
    const box = event.currentTarget.getBoundingClientRect();
    const slot = Math.floor((slots * (event.clientX - box.left)) / box.width);
    return bars[Math.max(0, Math.min(bars.length - 1, slot))].shown;
  }

  function onKeyDown(event) {
    const leap = Math.ceil(labels.length / 10);
    const moves = { ArrowLeft: -1, ArrowRight: 1, PageDown: -leap, PageUp: leap, Home: -Infinity, End: Infinity };
    if (event.key === "Enter") open(at);
    if (!Object.hasOwn(moves, event.key) || event.altKey || event.metaKey) return;
    event.preventDefault();
    setChosen(Math.max(0, Math.min(labels.length - 1, at + moves[event.key])));
  }

  const marked = [...new Set(marks?.places.map(barOf))];
  const named = [...new Set([0, 1, 2, 3, 4].map((quarter) => Math.round((quarter * (bars.length - 1)) / 4)))];
  return html`
    <div
      class="chart" tabindex="0" role="slider" aria-label=${title}
      aria-valuemin="1" aria-valuemax=${labels.length} aria-valuenow=${at + 1} aria-valuetext="${labels[at]}: ${show(totals[at])}"
      onKeyDown=${onKeyDown}
      onPointerMove=${(event) => setChosen(placeUnder(event))}
      onPointerLeave=${() => setChosen(null)}
      onClick=${(event) => open(placeUnder(event))}
    >
      ${ticks.map((tick) => html`<div class="tick" style=${{ bottom: `${(100 * tick) / top}%` }}><small>${showTick(tick)}</small></div>`)}
      <svg viewBox="0 0 ${slots} 100" preserveAspectRatio="none" aria-hidden="true">
        <rect class="cursor ${chosen == null ? "resting" : ""}" x=${barOf(at)} width="1" height="100" />
        ${series.map((each, layer) => html`<path class="bars" fill=${each.colour} d=${plot.layers[layer]} />`)}
        ${line && html`<polyline points=${plot.points} />`}
      </svg>
      ${marked.map((bar) => html`<span class="mark" style=${{ left: middle(bar) }}>▼</span>`)}
      ${named.map((bar, nth) => html`<small class="place ${nth % 2 ? "wide" : ""}" style=${{ left: middle(bar) }}>${labels[bars[bar].first]}</small>`)}
    </div>
    <div class="legend">
      <a href=${linkOf(at)}>${labels[at]}<b>${show(totals[at])}</b></a>
      ${series.map((each) => html`<${Key} colour=${each.colour} label=${each.label} value=${show(each.values[at])} />`)}
      ${line && html`<span><span class="swatch dashes" />${line.label}<b>${show(line.values[at])}</b></span>`}
      ${marked.length > 0 && html`<span><span class="bad">▼ </span>${marks.label}</span>`}
    </div>
    ${plot.run > 1 && html`<small>${t("Each bar is the tallest of {0} in a row; the last is the newest alone.", plot.run)}</small>`}`;
}

function plotOf(count, series, line) {
  const totals = Array.from({ length: count }, (_, at) => sum(series.map((each) => each.values[at])));
  const run = Math.ceil(count / MOST_BARS);
  const bars = barsOf(totals, run);
  const highest = Math.max(...bars.map(({ shown }) => Math.max(totals[shown], line?.values[shown] ?? 0))) || 1;
  const top = 1.06 * highest;
  const floors = bars.map(() => 100);
  const layers = series.map(({ values }) => {
    const outlines = bars.map(({ shown }, slot) => {
      const height = (100 * values[shown]) / top;
      floors[slot] -= height;
      return `M${slot + 0.09} ${floors[slot]}h.82v${height}h-.82z`;
    });
    return outlines.join("");
  });
  const points = line && bars.map(({ shown }, slot) => `${slot + 0.5},${100 - (100 * line.values[shown]) / top}`).join(" ");
  return { totals, run, bars, top, layers, points, slots: Math.max(bars.length, FEWEST_SLOTS), ticks: ticksUpTo(top) };
}

// A bar shows the tallest of its run, so that no jump is lost. The newest value always has a bar of its own.
function barsOf(totals, run) {
  const newest = totals.length - 1;
  const bars = [];
  for (let first = 0; first < newest; first += run) {
    const heights = totals.slice(first, Math.min(first + run, newest));
    bars.push({ first, shown: first + heights.indexOf(Math.max(...heights)) });
  }
  return [...bars, { first: newest, shown: newest }];
}

function ticksUpTo(top) {
  const unit = 10 ** Math.floor(Math.log10(top / 5));
  const gap = [1, 2, 5, 10].map((each) => each * unit).find((each) => top / each <= 5);
  return Array.from({ length: Math.floor(top / gap) + 1 }, (_, at) => Number((at * gap).toPrecision(6)));
}
