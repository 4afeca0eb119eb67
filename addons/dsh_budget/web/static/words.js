// Texts are keyed by their English. {0} and {1} stand for values.
import { CHINESE } from "./zh.js";

const ENGLISH = {
  toolset: "Hidden tools",
  tail: "Long results",
  dedup: "Repeats",
  ranges: "Repeated lines",
  injections: "Repeated instructions",
  noise: "Terminal noise",
  outline: "Outline",
  age: "Old results",
  readMany: "read_many",
  fetchback: "Fetched back",
  client: "DSH",
};

export const language = () => localStorage.language ?? (navigator.language.startsWith("zh") ? "zh" : "en");

export function t(text, ...values) {
  const words = language() === "zh" ? CHINESE : ENGLISH;
  return (Object.hasOwn(words, text) ? words[text] : text).replace(/\{(\d)\}/g, (_, at) => values[at]);
}
