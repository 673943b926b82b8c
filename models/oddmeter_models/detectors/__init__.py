"""The four detectors, what they must do, and how their views become one score."""
