"""Running one task: its tick, and the parts that read, publish, retrain and save for it."""
