// Texts are keyed by their English. {0} and {1} stand for values.
import { CHINESE } from "./zh.js";

let chosen = localStorage.language ?? (navigator.language.startsWith("zh") ? "zh" : "en");

export const language = () => chosen;

export function chooseLanguage(name) {
  chosen = name;
  localStorage.language = name;
}

export function t(english, ...values) {
  const text = (chosen === "zh" && CHINESE[english]) || english;
  return text.replace(/\{(\d)\}/g, (_, at) => values[at]);
}
