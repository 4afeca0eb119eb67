// A DSH plugin from dsh-budget. The proxy offers the model `load_tools` and answers it; this only keeps DSH from showing
// that call as an unknown tool. The tool exists just while a call runs, so it is never in a prompt and costs no tokens.
export const name = "dsh-budget-load-tools";
export const inject = ["tools"];

const definition = {
  name: "load_tools",
  description: "Load tools that dsh-budget has hidden.",
  parameters: { type: "object" },
  output: { schema: { type: "string" }, render: (_, text) => [{ type: "text", text }] },
  execute: async () => "dsh-budget gives the model these tools with its next request.",
};

export function apply(ctx) {
  let running = 0;
  let unregister;
  ctx.on("tools/execute", async (call, next) => {
    if (call.name !== definition.name || (!running && ctx.tools.get(call.name, call.agent))) return next();
    if (!running++) unregister = ctx.tools.register(definition);
    try {
      return await next();
    } finally {
      if (!--running) unregister();
    }
  });
}
