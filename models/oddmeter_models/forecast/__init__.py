"""Stage 1, the forecast: where a series should be, and what it may do there without being at fault."""
