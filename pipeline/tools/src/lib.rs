//! Runs an agent's SQL, HTTP and MCP tools.
