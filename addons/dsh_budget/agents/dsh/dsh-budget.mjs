// dsh-budget's plugin for DSH. It changes no prompt and no setting. Its config: `proxy`, our address; `loadTools`;
// `skip`, hosts that reach the proxy in another way; and `replaces`, other dsh-budgets whose calls are to come to us.
import { AsyncLocalStorage } from "node:async_hooks";
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";

export const name = "dsh-budget";

const DEEPSEEK = "https://api.deepseek.com";
const SIGNS_IN = /\/(?:oauth2?|token)(?:\/|$)/;
const PACK = /^\/(?!(?:v1|_search|chat|anthropic)\/)[^/]+(?=\/)/; // a prefix that picks the gates
const UNKNOWN_DESTINATION = 409; // not 421, on which fetch drops the connection and tries again

// Several layers may hold this plugin. They share one state, and the last one's config holds.
const shared = (globalThis[Symbol.for("dsh-budget")] ??= { configs: [], call: new AsyncLocalStorage(), running: 0 });

export function apply(ctx, config) {
  if (!shared.direct) {
    shared.direct = globalThis.fetch;
    globalThis.fetch = throughProxy;
  }
  ctx.effect(() => {
    shared.configs.push(config);
    return () => shared.configs.splice(shared.configs.indexOf(config), 1);
  });
  ctx.on("llm/stream", (options, next) => asCall(options, next));
  if (config.loadTools) ctx.on("tools/execute", (call, next) => withLoadTools(ctx.get("tools"), call, next));
}

// Lets `throughProxy` know which provider and session a fetch is for.
async function* asCall({ provider, sessionId }, next) {
  const within = (work) => shared.call.run({ provider, sessionId }, work);
  const chunks = within(() => next()[Symbol.asyncIterator]());
  try {
    for (let item; !(item = await within(() => chunks.next())).done; ) yield item.value;
  } finally {
    await chunks.return?.();
  }
}

// Calls to a model, searches and all else for DeepSeek's API go to the proxy, which sends them on to the same address.
async function throughProxy(input, init) {
  const config = shared.configs.at(-1);
  const call = shared.call.getStore();
  const url = URL.parse(input.url ?? input);
  const isPost = (init?.method ?? input.method ?? "").toUpperCase() === "POST";
  const isSearch = () => new Headers(init?.headers ?? input.headers).has("anthropic-version");
  const isBilled = isPost && url && (call ? !SIGNS_IN.test(url.pathname) : url.origin === DEEPSEEK || isSearch());
  if (!config || !isBilled || config.skip?.includes(url.hostname)) return shared.direct(input, init);

  const request = new Request(input, init);
  const headers = new Headers(request.headers);
  if (call?.provider) headers.set("x-dsh-budget-provider", encodeURIComponent(call.provider));
  if (call?.sessionId) headers.set("x-dsh-budget-session", call.sessionId);
  const options = { method: "POST", headers, body: await request.arrayBuffer(), signal: request.signal, redirect: "manual" };
  const isAt = (address) => url.origin.replace("//localhost", "//127.0.0.1") === new URL(address).origin;
  if (isAt(config.proxy)) return shared.direct(url, options);
  if (config.replaces?.some(isAt)) return shared.direct(config.proxy + url.pathname.replace(PACK, "") + url.search, options);

  // The proxy takes no address from a request. It reads it from a file that only this user can write.
  const id = createHash("sha256").update(url.origin).digest("hex").slice(0, 32);
  const send = () => shared.direct(`${config.proxy}/_to/${id}${url.pathname}${url.search}`, options).catch(unreachable);
  const response = await send();
  const folder = response.status === UNKNOWN_DESTINATION && response.headers.get("x-dsh-budget-destinations");
  if (!folder) return response;
  await response.arrayBuffer();
  writeFileSync(join(decodeURIComponent(folder), id), url.origin, { mode: 0o600 });
  return send();
}

function unreachable(error) {
  if (error.cause?.code === "ECONNREFUSED") {
    error.message += ": dsh-budget is not running; start `dsh-budget serve`, or run `dsh-budget disconnect`";
  }
  throw error;
}

const LOAD_TOOLS = {
  name: "load_tools",
  description: "Load tools that dsh-budget has hidden.",
  parameters: { type: "object" },
  output: { schema: { type: "string" }, render: (_, text) => [{ type: "text", text }] },
  execute: async () => "dsh-budget gives the model these tools with its next request.",
};

// The proxy offers `load_tools` and answers it. So that DSH does not show the call as an unknown tool, the tool exists
// just while a call runs: it is never in a prompt, and costs no tokens.
async function withLoadTools(tools, call, next) {
  if (call.name !== LOAD_TOOLS.name || (!shared.running && tools.get(call.name, call.agent))) return next();
  if (!shared.running++) shared.unregister = tools.register(LOAD_TOOLS);
  try {
    return await next();
  } finally {
    if (!--shared.running) shared.unregister();
  }
}
