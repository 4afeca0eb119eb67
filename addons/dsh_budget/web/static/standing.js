// The one poll: limits, stopped calls, and whether any view has to ask again.
import { announceChange, api, withQuery } from "./api.js";
import { useEffect, useRef, useState } from "./html.js";
import { language } from "./words.js";

const POLL_MS = 2000;
const PATIENCE_MS = 5000;
const LOGS_MS = 30_000; // DSH's logs change without the ledger knowing

// Gives { standing, heard, error, refresh }. After an error, `standing` is the last that was heard.
export function useStanding(session) {
  const [state, setState] = useState({});
  const { current: progress } = useRef({ asked: 0, shown: 0, revision: undefined });

  async function refresh() {
    const number = ++progress.asked;
    const outcome = await ask(session);
    if (number < progress.shown) return;
    progress.shown = number;
    const revision = revisionOf(outcome.standing);
    if (progress.revision !== undefined && progress.revision !== revision) announceChange();
    progress.revision = revision;
    setState((earlier) => ({ ...earlier, ...outcome }));
  }

  useEffect(() => {
    const poll = () => document.hidden || refresh();
    const timer = setInterval(poll, POLL_MS);
    document.addEventListener("visibilitychange", poll);
    refresh();
    return () => {
      clearInterval(timer);
      document.removeEventListener("visibilitychange", poll);
    };
  }, [session, language()]);

  return { ...state, refresh };
}

async function ask(session) {
  try {
    const standing = await api(withQuery("standing", { session }), { signal: AbortSignal.timeout(PATIENCE_MS) });
    return { standing, heard: new Date(), error: null };
  } catch (error) {
    return { error };
  }
}

function revisionOf(standing) {
  if (!standing) return null;
  const values = standing.settings.map((each) => each.value);
  return JSON.stringify([standing.revision, standing.status, standing.today.day, values, Math.floor(Date.now() / LOGS_MS)]);
}
