# Accounting only: no gate changes a request. Every other pack, and every rules file, builds on this one.
toolset:
  enabled: false
  defaultMode: lean
  modes:
    lean:
      deny:
        - workflow
        - ralph
        - working_directory
        - list_mcp_resources
        - list_mcp_resource_templates
        - read_mcp_resource
      denyPrefixes: [mcp__, cordis_, plugin_, schedule_]
dedup: {tools: [read]}
