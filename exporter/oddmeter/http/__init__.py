"""The one way out to the network, for reading, remote write and Grafana alike."""

from requests import Response

from oddmeter.http.session import Session, download
from oddmeter.http.transport import HttpError, TimedOut, TooLarge

__all__ = ["HttpError", "Response", "Session", "TimedOut", "TooLarge", "download"]
