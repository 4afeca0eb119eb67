// A form for some of the budget's keys. What is typed stays as typed until it is saved; the rest follows the server.
import { api, Refusal } from "./api.js";
import { html, useLayoutEffect, useRef, useState } from "./html.js";
import { limitName, modeName, withLimitNames } from "./names.js";
import { t } from "./words.js";

const BARE_NUMBER = /^[\d.,。\s]+[km万]?$/i;

// `proposed` fills fields that are sent even if nobody edits them.
export function LimitForm({ settings, proposed = {}, action, savedText = t("Saved."), describe, refresh }) {
  const [drafts, setDrafts] = useState({});
  const [outcome, setOutcome] = useState({});

  function edit(key, typed) {
    setDrafts((earlier) => ({ ...earlier, [key]: typed }));
    setOutcome({});
  }

  async function save(changes) {
    const isSent = ([key, typed]) => key in changes && typed === drafts[key];
    const written = settings.filter(({ key }) => key in changes).map(({ key, currency }) => [key, inCurrency(changes[key], currency)]);
    try {
      await api("budget", { form: Object.fromEntries(written), signal: AbortSignal.timeout(10_000) });
      await refresh();
      setDrafts((now) => Object.fromEntries(Object.entries(now).filter((draft) => !isSent(draft))));
      setOutcome({ isSaved: true });
    } catch (error) {
      setOutcome({ error });
    }
  }

  function onSubmit(event) {
    event.preventDefault();
    const changes = { ...proposed, ...drafts };
    if (Object.keys(changes).length) save(changes);
  }

  const field = (setting) => html`
    <div class="field" key=${setting.key}>
      <${Field} setting=${setting} draft=${drafts[setting.key]} value=${proposed[setting.key] ?? String(setting.value)} onEdit=${edit} />
      ${describe?.(setting, () => save({ [setting.key]: null }))}
    </div>`;
  const isSaved = outcome.isSaved && !Object.keys(drafts).length;
  return html`
    <form onSubmit=${onSubmit}>
      <div class="fields">${settings.map(field)}</div>
      <div class="actions">
        <button class="primary">${action}</button>
        <span role="alert" class=${isSaved ? "good" : "bad"}>${isSaved && savedText}${outcome.error && whyNotSaved(outcome.error)}</span>
      </div>
    </form>`;
}

function whyNotSaved(error) {
  if (error instanceof Refusal) return withLimitNames(error.message);
  return t("No answer came, so this may not be saved. Save it again.");
}

function Field({ setting: { key, currency }, draft, value, onEdit }) {
  const control = useRef();
  // A value that arrives while the field has the focus is selected, so that typing replaces it rather than adds to it.
  useLayoutEffect(() => {
    if (draft === undefined && document.activeElement === control.current) control.current.select?.();
  }, [value]);
  const shared = { ref: control, name: key, value: draft ?? value, onInput: (event) => onEdit(key, event.target.value) };
  const modes = ["warn", "deny", "pause"].map((mode) => html`<option value=${mode}>${modeName(mode)}</option>`);
  return html`
    <label>
      ${limitName(key)}${currency && ` (${currency})`}
      ${key === "mode" ? html`<select ...${shared}>${modes}</select>` : html`<input ...${shared} autocomplete="off" />`}
    </label>`;
}

// A bare number means the currency on the field's label.
function inCurrency(typed, currency) {
  if (!currency || !BARE_NUMBER.test(typed?.normalize("NFKC").trim() ?? "")) return typed;
  return `${typed} ${currency}`;
}
