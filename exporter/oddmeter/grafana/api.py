"""The few calls that oddmeter makes to Grafana, through grafana-client."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from grafana_client import GrafanaApi

from oddmeter.config.schema import Grafana
from oddmeter.errors import OddmeterError
from oddmeter.http import Response, Session

T = TypeVar("T")

# Grafana cannot page through annotations, and returns only 100 unless told otherwise.
MOST_ANNOTATIONS = 10_000


class GrafanaError(OddmeterError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Annotation(msgspec.Struct, frozen=True, rename="camel"):
    """Times are Unix milliseconds."""

    id: int
    time: int
    time_end: int = 0
    tags: tuple[str, ...] = ()
    text: str = ""

    @property
    def end(self) -> int:
        return max(self.time, self.time_end)


class _Created(msgspec.Struct):
    id: int


class _Stored(msgspec.Struct):
    uid: str


class Api:
    """Every failure is an OddmeterError."""

    def __init__(self, endpoint: Grafana) -> None:
        self._session = Session(endpoint)
        self._session.hooks["response"].append(self._check)
        self._grafana = GrafanaApi()
        self._grafana.client.url = f"{self._session.url}/api"
        self._grafana.client.s = self._session  # for the logins and limits that every endpoint has

    def close(self) -> None:
        self._session.close()

    def ensure_folder(self, uid: str, title: str) -> None:
        try:
            self._call(_Stored, self._grafana.folder.get_folder, uid)
        except GrafanaError as absent:
            if absent.status not in (403, 404):  # Grafana may deny that a folder is missing
                raise
            try:
                self._call(_Stored, self._grafana.folder.create_folder, title, uid)
            except GrafanaError as clash:
                if clash.status not in (409, 412):
                    raise
                self._call(_Stored, self._grafana.folder.get_folder, uid)  # someone else was quicker

    def put_dashboard(self, dashboard: Mapping[str, Any], folder_uid: str) -> None:
        body = {"dashboard": dashboard, "folderUid": folder_uid, "overwrite": True}
        self._call(_Stored, self._grafana.dashboard.update_dashboard, body)

    def annotations(self, tag: str, start: int, end: int) -> list[Annotation]:
        """Those with this tag that overlap a range of Unix milliseconds, oldest id first."""
        # The client's find_annotations does not URL-encode.
        params = {"tags": tag, "from": start, "to": end, "type": "annotation", "limit": MOST_ANNOTATIONS}
        found = self._call(list[Annotation], self._grafana.client.GET, "/annotations", params=params)
        return sorted(found, key=lambda annotation: annotation.id)

    def annotate(self, start: int, end: int, tags: list[str], text: str) -> int:
        add = self._grafana.annotations.add_annotation
        return self._call(_Created, add, time_from=start, time_to=end, tags=tags, text=text).id

    def prolong(self, annotation: Annotation, end: int) -> None:
        # The client sends every field, so what people added is sent back with it.
        patch = self._grafana.annotations.partial_update_annotation
        fields = (annotation.time, end, list(annotation.tags), annotation.text)
        self._call(dict[str, Any], patch, annotation.id, *fields)

    def delete(self, annotation_id: int) -> None:
        self._call(dict[str, Any], self._grafana.annotations.delete_annotations_by_id, annotation_id)

    def _check(self, response: Response, **_: object) -> None:
        """The library's own errors would quote the reply, with any secret that it echoes."""
        if (status := response.status_code) >= 400:
            hint = " (a token must be current, and have the Editor role)" if status in (401, 403) else ""
            raise GrafanaError(f"{self._session.url}: {self._session.describe(response)}{hint}", status)

    def _call(self, shape: type[T], method: Any, *args: object, **kwargs: object) -> T:
        # A login page comes with status 200, so only its shape gives it away.
        try:
            return msgspec.convert(method(*args, **kwargs), shape)
        except (msgspec.ValidationError, ValueError):
            raise GrafanaError(
                f"{self._session.url} did not answer as Grafana's API does; "
                "check the URL, and that no login page stands in front of it"
            ) from None
