"""Stand-ins for token servers, and for a hosted backend that checks credentials before a real Prometheus."""

import base64
import hashlib
import hmac
import json
import re
import secrets
import ssl
import time
from urllib.parse import parse_qsl, quote, urlsplit

import trustme
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from tests.support import faults

CLIENT, SECRET, TENANT = "client-1", "Qz7/Xw+Kv9=Jy%41", "tenant-1"
AWS_KEYS = {"access_key": "AKIDUSER", "secret_key": "Qz7/user+key"}
_RSA = rsa.generate_private_key(65537, 2048)
PRIVATE_KEY = _RSA.private_bytes(
    serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
).decode()


def verified(jwt):
    """The header and claims, as one mapping, of a JWT that was signed with PRIVATE_KEY."""
    header, claims, signature = (base64.urlsafe_b64decode(part + "==") for part in jwt.split("."))
    fields = json.loads(header) | json.loads(claims)
    digest = getattr(hashes, fields["alg"].replace("RS", "SHA"))()
    _RSA.public_key().verify(signature, jwt.rpartition(".")[0].encode(), padding.PKCS1v15(), digest)
    return fields


class Cloud:
    """`issuer` and `secure_issuer` give credentials to anyone, and `api` takes only those."""

    def __init__(self, start, upstream, directory):
        self.tokens, self.life = [], 3600
        self.aws_keys = {AWS_KEYS["access_key"]: (AWS_KEYS["secret_key"], None)}
        self.api, self.issuer = start(faults.FaultServer()), start(faults.FaultServer())
        self.ca_file = directory / "issuer.pem"
        self.secure_issuer = start(_with_tls(faults.FaultServer(), self.ca_file))
        self.issuer.behaviour = self.secure_issuer.behaviour = self.issue
        self.api.behaviour = lambda request: (
            faults.forward(upstream) if self.admits(request) else faults.reply(403, str(request.headers))
        )(request)

    @property
    def asked(self):
        """The requests for credentials."""
        requests = self.issuer.requests + self.secure_issuer.requests
        return [each for each in requests if re.search("token|sts", urlsplit(each.path).path)]

    def admits(self, request):
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        return token in self.tokens if scheme == "Bearer" else self.signer(request)

    def signer(self, request):
        """The access key, region and service of a valid signature, worked out from AWS's description."""
        pattern = r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
        found = re.fullmatch(pattern, request.headers.get("Authorization", ""))
        if not found or found[1] not in self.aws_keys:
            return None
        access_key, scope, names, signature = found.groups()
        secret_key, token = self.aws_keys[access_key]
        url = urlsplit(request.path)
        query = sorted((quote(name, ""), quote(value, "")) for name, value in parse_qsl(url.query))
        canonical = [request.command, quote(url.path), "&".join(map("=".join, query))]
        canonical += [f"{name}:{request.headers[name]}" for name in names.split(";")]
        canonical += ["", names, hashlib.sha256(request.body).hexdigest()]
        digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
        key = f"AWS4{secret_key}".encode()
        for part in [
            *scope.split("/"),
            f"AWS4-HMAC-SHA256\n{request.headers['X-Amz-Date']}\n{scope}\n{digest}",
        ]:
            key = hmac.digest(key, part.encode(), "sha256")
        valid = key.hex() == signature and request.headers["X-Amz-Security-Token"] == token
        return (access_key, *scope.split("/")[1:3]) if valid else None

    def issue(self, request):
        faults.reply(
            200, self._answer(request), {"Metadata-Flavor": "Google", "Content-Type": "application/json"}
        )(request)

    def _answer(self, request):
        path, token = urlsplit(request.path).path, f"Qz7/{secrets.token_hex(12)}"
        if path.endswith("/.well-known/openid-configuration"):
            tenant = f"{self.secure_issuer.url}/{path.split('/')[1]}"
            return {f"{each}_endpoint": f"{tenant}/{each}" for each in ("authorization", "token")} | {
                "issuer": f"{tenant}/v2.0"
            }
        if path.startswith("/sts"):
            action, access_key = dict(parse_qsl(request.body.decode()))["Action"], f"ASIA{len(self.aws_keys)}"
            self.aws_keys[access_key] = ("role-key", token)
            return (
                f"<{action}Response><{action}Result><Credentials><AccessKeyId>{access_key}</AccessKeyId>"
                f"<SecretAccessKey>role-key</SecretAccessKey><SessionToken>{token}</SessionToken>"
                f"<Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></{action}Result></{action}Response>"
            )
        if "token" not in path:  # what Google's metadata service tells of its machine
            return {"email": "machine@example.test", "scopes": []} if "service-accounts" in path else {}
        self.tokens.append(token)
        expiry = {"expires_in": self.life, "expires_on": int(time.time() + self.life)}
        return {"access_token": token, "token_type": "Bearer"} | expiry


def _with_tls(server, ca_file):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(ca_file)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.url = server.url.replace("http", "https")
    return server
