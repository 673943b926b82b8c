"""The robust random cut forest (Guha et al., ICML 2016)."""
