"""The `sparse` engine's core, and what it costs."""
