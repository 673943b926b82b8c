"""Stand-ins for servers that cannot be run here. Each puts its known refusals before a real Prometheus."""

import re

from tests.support import faults


def refusal(status, kind, error):
    return faults.reply(status, {"status": "error", "errorType": kind, "error": error})


def google(upstream):
    def behave(request):
        is_lookup = "/label/" in request.path
        known = {"start", "end"} | (set() if is_lookup else {"query", "step", "time", "timeout"})
        if unknown := sorted(request.params.keys() - known):
            text = f'Invalid JSON payload received. Unknown name "{unknown[0]}": Cannot bind query parameter.'
            answer = faults.reply(
                400, {"error": {"code": 400, "message": text, "status": "INVALID_ARGUMENT"}}
            )
        elif is_lookup:
            text = 'invalid parameter "label_name": labels other than __name__ are not supported'
            answer = refusal(400, "bad_data", text)
        elif re.search(r"__name__\s*[=!]~", request.params["query"]):
            answer = refusal(400, "bad_data", "exact matcher on __name__ required")
        else:
            answer = faults.forward(upstream)
        answer(request)

    return behave


def without_label_values(upstream, answer):
    return lambda request: (answer if "/label/" in request.path else faults.forward(upstream))(request)


def limited(upstream, seconds, answer):
    """Gives `answer` to a query over a longer range."""

    def behave(request):
        span = int(request.params["end"]) - int(request.params["start"])
        (answer if span > seconds else faults.forward(upstream))(request)

    return behave
