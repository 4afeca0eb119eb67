import { html } from "../html.js";
import { t } from "../words.js";

export function NoCallsYet({ status }) {
  const port = location.port === "8787" ? "" : ` --port ${location.port}`;
  return html`
    <section class="empty">
      <h1>${t("No calls yet")}</h1>
      <p class="soft">${t("This page fills in from DSH's logs, and from calls through the proxy.")}</p>
      <p>${t("Start DSH behind a proxy, for one run:")}</p>
      <pre>dsh-budget run -- dsh web</pre>
      ${status.is_proxy && html`
        <p>${t("Or point DSH at this proxy for good, then restart DSH:")}</p>
        <pre>dsh-budget connect${port}</pre>`}
      <p>${t("Still nothing? This finds out why:")}</p>
      <pre>dsh-budget doctor</pre>
    </section>`;
}
