// Texts are keyed by their English. {0} and {1} stand for values.
import { CHINESE } from "./zh.js";

const ENGLISH = {
  toolset: "G1 tool list",
  tail: "G2 offload",
  dedup: "G3 repeat",
  ranges: "G3 line ranges",
  injections: "G3 injections",
  noise: "Terminal noise",
  outline: "Outline",
  age: "G4 ageing",
  readMany: "read_many",
  fetchback: "Fetched back",
  client: "DSH",
};

export const language = () => localStorage.language ?? (navigator.language.startsWith("zh") ? "zh" : "en");

export function t(text, ...values) {
  const words = language() === "zh" ? CHINESE : ENGLISH;
  return (Object.hasOwn(words, text) ? words[text] : text).replace(/\{(\d)\}/g, (_, at) => values[at]);
}
