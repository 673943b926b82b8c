"""Scoring: arrays in, arrays out.

`fitting.fit` makes a model from a history, and a `scorer.Scorer` scores new points with it. Each series
passes through four stages, a package each: `forecast`, `evidence`, `calibration` and `episodes`.
`detectors` has `seasonal`, which is those stages alone, and `donut`, `gaussian` and `rrcf`, which add a
view of their own. `peers` compares siblings, and `limits` forecasts when a bound is reached.
"""
