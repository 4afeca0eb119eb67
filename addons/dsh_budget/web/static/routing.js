// Every view has an address after the #, and coming back to one returns to its place.
import { withQuery } from "./api.js";
import { useEffect, useLayoutEffect, useState } from "./html.js";

const places = new Map(); // by path
let firstClicked = null;

export const sessionLink = (session, query = {}) => withQuery(`#session/${encodeURIComponent(session)}`, query);
export const stepLink = (session, id, query = {}) => withQuery(`${sessionLink(session)}/step/${id}`, query);

// Without a new entry in the history.
export function moveTo(link) {
  history.replaceState(null, "", link);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

export function changeQuery(changes) {
  const { path, query } = currentRoute();
  moveTo(withQuery(`#${path}`, { ...query, ...changes }));
}

export function useRoute() {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => addEventListener("hashchange", () => setRoute(currentRoute())), []);
  useLayoutEffect(() => returnTo(places.get(route.path) ?? {}), [route.path]);
  return route;
}

function currentRoute() {
  const [path, search] = location.hash.slice(1).split("?");
  const [name, session, , row] = path.split("/").map((part) => new URLSearchParams(`_=${part}`).get("_"));
  return { path, name: row ? "step" : name, session, row, query: Object.fromEntries(new URLSearchParams(search)) };
}

function returnTo({ scroll = 0, link }) {
  scrollTo(0, scroll);
  if (document.activeElement !== document.body) return;
  const left = [...document.links].find((each) => each.href === link);
  left?.focus({ preventScroll: true });
}

function notePlace() {
  places.set(currentRoute().path, { scroll: scrollY, link: document.activeElement?.href });
}

// The second click of a double click would land on whatever the first one opened.
function dropStrayClick(event) {
  if (event.detail < 2) firstClicked = event.target;
  if (event.target === firstClicked || firstClicked.isConnected) return;
  event.preventDefault();
  event.stopPropagation();
}

// After a reload, the page is not as long as it was until its data has come.
function returnAfterReload() {
  const [path, scroll] = JSON.parse(sessionStorage.place ?? "[]");
  if (path !== currentRoute().path || !scroll) return;
  const growth = new ResizeObserver(() => {
    scrollTo(0, scroll);
    if (document.querySelector("main section") && !document.querySelector(".loading")) growth.disconnect();
  });
  growth.observe(document.body);
}

history.scrollRestoration = "manual";
returnAfterReload();
addEventListener("pagehide", () => (sessionStorage.place = JSON.stringify([currentRoute().path, scrollY])));
addEventListener("scroll", notePlace);
addEventListener("focusin", notePlace);
addEventListener("click", dropStrayClick, true);
