"""Throwaway certificate authorities for tests of TLS."""

import ssl
import subprocess
from pathlib import Path
from typing import NamedTuple


class Identity(NamedTuple):
    certificate: Path
    key: Path


class Authority:
    """Keeps its files in `directory`."""

    def __init__(self, directory):
        self.directory = Path(directory)
        self.root = self._make("authority", "-noenc")

    def _make(self, name, *options):
        made = Identity(self.directory / f"{name}.crt", self.directory / f"{name}.key")
        command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        files = ["-subj", f"/CN={name}", "-out", made.certificate, "-keyout", made.key]
        subprocess.run([*command, *files, *options], check=True, capture_output=True)
        return made

    def issue(self, name, password=None):
        """A certificate with the common name `name`."""
        protection = ["-passout", f"pass:{password}"] if password else ["-noenc"]
        return self._make(name, "-CA", self.root.certificate, "-CAkey", self.root.key, *protection)

    def server_flags(self, identity):
        files = {"cert": identity.certificate, "key": identity.key, "ca-cert": self.root.certificate}
        return [word for name, path in files.items() for word in (f"--tls-{name}-file", path)]

    def client_context(self, identity=None):
        """Trusts this authority, and shows `identity`."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.load_verify_locations(self.root.certificate)
        if identity:
            context.load_cert_chain(*identity)
        return context
