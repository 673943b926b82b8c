"""A watch's detectors as format 1 fingerprinted them: only the options that were not at its defaults.

These are the defaults of 0.1.0, and must not follow today's.
"""

from oddmeter.config.schema import Watch

_DEFAULTS: dict[str, dict[str, object]] = {
    "seasonal": {"quorum": 0},
    "donut": {
        "variant": "forecast",
        "sharing": "cluster",
        "window": 64,
        "hidden": 64,
        "latent": 6,
        "training_steps": 1200,
        "m_elbo": True,
        "injection": 0.01,
        "mcmc": 10,
        "samples": 1,
    },
    "gaussian": {"covariance": "full"},
    "rrcf": {"trees": 30, "tree_size": 256, "shingle": 8},
}
_FOR_ONE_QUERY = [["seasonal", {}], ["donut", {}]]
_FOR_A_JOIN = [["gaussian", {}], ["seasonal", {"quorum": 0.15}]]


def detectors(watch: Watch) -> object:
    if not watch.detectors:
        return _FOR_ONE_QUERY if len(watch.features) == 1 else _FOR_A_JOIN
    return [[each.type, _changed(each.type, each.model_dump(exclude_unset=True))] for each in watch.detectors]


def _changed(detector: str, given: dict[str, object]) -> dict[str, object]:
    defaults = _DEFAULTS.get(detector, {})
    return {name: value for name, value in given.items() if value != defaults.get(name, value)}
