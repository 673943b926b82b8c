"""Stage 3, the calibration: from the evidence in a history to a threshold for each hour of the week."""
