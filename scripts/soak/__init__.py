"""Long runs against a server, which pass or fail. See docs/capacity.md."""
