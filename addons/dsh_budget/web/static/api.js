// Asking the server, and asking again when something has changed.
import { useEffect, useState } from "./html.js";
import { language, t } from "./words.js";

const KEPT_ANSWERS = 30;
const REST_FACTOR = 5; // a view rests this many times as long as it took, to leave the proxy to its steps

const answers = new Map(); // so that Back draws at once, and can return to its place
let nextChange = Promise.withResolvers();

export class Refusal extends Error {}

export function explain(error) {
  if (error instanceof Refusal) return error.message;
  return t("dsh-budget is not answering.");
}

export function withQuery(path, query) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null && value !== ""));
  if (!given.size) return path;
  return `${path}?${given}`;
}

export async function api(address, { form, signal } = {}) {
  const url = new URL(`api/${address}`, location.href);
  url.searchParams.set("lang", language());
  const token = new URLSearchParams(location.search).get("token") ?? "";
  const request = { signal, headers: { authorization: `Bearer ${encodeURIComponent(token)}` } };
  if (form) Object.assign(request, { method: "POST", body: JSON.stringify(form) });
  const response = await fetch(url, request);
  const body = await response.json();
  if (!response.ok) throw new Refusal(body.error);
  return body;
}

export function announceChange() {
  nextChange.resolve();
  nextChange = Promise.withResolvers();
}

// Gives { address, data, error }. Until a new address is answered, that is the answer to the last one.
export function useApi(address, isFinal = () => false) {
  const [answer, setAnswer] = useState(answers.get(address) ?? {});
  useEffect(() => {
    const leaving = new AbortController();
    follow(address, isFinal, leaving.signal, setAnswer);
    return () => leaving.abort();
  }, [address, language()]);
  return answer;
}

async function follow(address, isFinal, signal, show) {
  while (!signal.aborted) {
    const changed = nextChange.promise;
    const began = performance.now();
    try {
      const data = await api(address, { signal });
      keep({ address, data });
      show({ address, data });
      if (isFinal(data)) return;
    } catch (error) {
      if (!signal.aborted) show({ address, data: answers.get(address)?.data, error });
    }
    await new Promise((resolve) => setTimeout(resolve, Math.min(10_000, REST_FACTOR * (performance.now() - began))));
    await changed;
  }
}

function keep(answer) {
  answers.delete(answer.address);
  answers.set(answer.address, answer);
  if (answers.size > KEPT_ANSWERS) answers.delete(answers.keys().next().value);
}
