// The frame around every view.
import { Bar, Notices, Unanswered } from "./bar.js";
import { html, render, useLayoutEffect, useState } from "./html.js";
import { useRoute } from "./routing.js";
import { useStanding } from "./standing.js";
import { ArmsView } from "./views/arms.js";
import { LimitsView } from "./views/limits.js";
import { SessionView } from "./views/session.js";
import { SessionsView } from "./views/sessions.js";
import { SpendView } from "./views/spend.js";
import { StepView } from "./views/step.js";
import { ToolsView } from "./views/tools.js";
import { chooseLanguage, language, t } from "./words.js";

const VIEWS = {
  spend: SpendView,
  sessions: SessionsView,
  session: SessionView,
  step: StepView,
  tools: ToolsView,
  ab: ArmsView,
  budget: LimitsView,
};

function App() {
  const route = useRoute();
  const [, redraw] = useState();
  const { standing, heard, error, refresh } = useStanding(route.session);
  const name = Object.hasOwn(VIEWS, route.name) ? route.name : "spend";
  return html`
    <${Header} view=${name} onLanguage=${redraw} />
    ${standing && html`
      <${Bar} standing=${standing} session=${route.session} refresh=${refresh} />
      <${Notices} standing=${standing} />
      <main data-view=${name}>
        <${VIEWS[name]} key=${route.session} route=${route} standing=${standing} refresh=${refresh} />
      </main>`}
    ${error && html`<${Unanswered} error=${error} heard=${heard} />`}`;
}

function Header({ view, onLanguage }) {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const [theme, setTheme] = useState(localStorage.theme ?? preferred);
  useLayoutEffect(() => {
    document.documentElement.lang = language();
    document.documentElement.dataset.theme = theme;
  });

  function switchTheme() {
    localStorage.theme = theme === "dark" ? "light" : "dark";
    setTheme(localStorage.theme);
  }

  function switchLanguage() {
    chooseLanguage(language() === "en" ? "zh" : "en");
    onLanguage(language());
  }

  const tabs = { spend: t("Spend"), sessions: t("Sessions"), tools: t("Tools"), ab: t("Trials and A/B"), budget: t("Limits and alerts") };
  const current = view in tabs ? view : "sessions";
  return html`
    <header>
      <span class="brand"><img src="icon.svg" alt="" width="20" height="20" />dsh-budget</span>
      <nav>${Object.entries(tabs).map(([name, label]) => html`<a href="#${name}" aria-current=${name === current ? "page" : null}>${label}</a>`)}</nav>
      <div class="switches">
        <button onClick=${switchLanguage}>${language() === "en" ? "中文" : "English"}</button>
        <button onClick=${switchTheme}>${theme === "dark" ? t("Light") : t("Dark")}</button>
      </div>
    </header>`;
}

render(html`<${App} />`, document.body);
