"""GR00T's `meta/stats.json` and `meta/relative_stats.json`."""
