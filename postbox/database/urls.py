"""Reads a database URL as libpq does.

Each option is honoured, or has no bearing on safety and is passed over, or is refused by name.
An error never quotes a value, which may be a piece of the password.
"""

import configparser
import os
import re
import ssl
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

from postbox.database.errors import DatabaseSetupError

VARIABLES = {
    "host": "PGHOST",
    "hostaddr": "PGHOSTADDR",
    "port": "PGPORT",
    "dbname": "PGDATABASE",
    "user": "PGUSER",
    "password": "PGPASSWORD",
    "passfile": "PGPASSFILE",
    "service": "PGSERVICE",
    "options": "PGOPTIONS",
    "connect_timeout": "PGCONNECT_TIMEOUT",
    "target_session_attrs": "PGTARGETSESSIONATTRS",
    "load_balance_hosts": "PGLOADBALANCEHOSTS",
    "sslmode": "PGSSLMODE",
    "sslnegotiation": "PGSSLNEGOTIATION",
    "sslrootcert": "PGSSLROOTCERT",
    "sslcert": "PGSSLCERT",
    "sslkey": "PGSSLKEY",
    "sslcrl": "PGSSLCRL",
    "sslcrldir": "PGSSLCRLDIR",
    "sslcertmode": "PGSSLCERTMODE",
    "sslsni": "PGSSLSNI",
    "ssl_min_protocol_version": "PGSSLMINPROTOCOLVERSION",
    "ssl_max_protocol_version": "PGSSLMAXPROTOCOLVERSION",
    "channel_binding": "PGCHANNELBINDING",
    "require_auth": "PGREQUIREAUTH",
    "requirepeer": "PGREQUIREPEER",
    "gssencmode": "PGGSSENCMODE",
    "krbsrvname": "PGKRBSRVNAME",
    "gsslib": "PGGSSLIB",
}
"""The environment variable that stands in for each option."""

SCHEMA_OPTION = "postbox_schema"
"""Names the installation. It is for Postbox alone, and never reaches the server."""

_SSL_FLAGS = {"true": "require", "1": "require", "0": "prefer"}
_TLS_VERSIONS = ("TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3")
_CHOICES = {
    "sslmode": ("disable", "allow", "prefer", "require", "verify-ca", "verify-full"),
    "sslnegotiation": ("postgres", "direct"),
    "ssl_min_protocol_version": _TLS_VERSIONS,
    "ssl_max_protocol_version": _TLS_VERSIONS,
    "target_session_attrs": (
        "any",
        "read-write",
        "read-only",
        "primary",
        "standby",
        "prefer-standby",
    ),
    "load_balance_hosts": ("disable", "random"),
    "gsslib": ("gssapi", "sspi"),
}
# What asyncpg cannot do, each with the values that do not ask for it.
_UNSUPPORTED = {
    "channel_binding": ("disable", "prefer"),
    "gssencmode": ("disable", "prefer"),
    "gssdelegation": ("0",),
    "sslcertmode": ("allow",),
    "sslsni": ("1",),
    "min_protocol_version": ("3.0",),
    "replication": ("0", "false", "off", "no"),
    "require_auth": (),
    "requirepeer": (),
    "sslcrldir": (),
    "sslkeylogfile": (),
    "scram_client_key": (),
    "scram_server_key": (),
    "oauth_issuer": (),
    "oauth_client_id": (),
    "oauth_client_secret": (),
    "oauth_scope": (),
}
# Postbox sets its own keepalives, encoding, name and statement cache.
_PASSED_OVER = {
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_count",
    "tcp_user_timeout",
    "client_encoding",
    "fallback_application_name",
    "sslcompression",
    "max_protocol_version",
    "prepared_statement_cache_size",
    SCHEMA_OPTION,
}
_VERIFY_INSTEAD = "sslmode=verify-full&sslrootcert=system (or the path of your CA's file)"
_URL = re.compile(
    r"postgres(?:ql)?(?P<driver>\+\w+)?://"
    r"(?:(?P<user>[^:@/]*)(?::(?P<password>[^@/]*))?@)?"
    r"(?P<hosts>[^@/?]*)"
    r"(?:/(?P<dbname>[^?]*))?"
    r"(?:\?(?P<query>.*))?"
)
_HOST = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<name>[^:\[]*))(?::(?P<port>\d*))?")
_MALFORMED = (
    "The database URL is malformed. It should look like "
    "postgresql://user:password@host:5432/database, "
    "with any @ : / ? # or % in the password percent-encoded."
)


class UnreadableFile(DatabaseSetupError, OSError):
    """An OSError too, so that a running worker waits while a certificate is being replaced."""


class Host(NamedTuple):
    name: str  # empty for the default socket
    port: int

    def __str__(self) -> str:
        return f"{self.name or 'the local socket'}:{self.port}"


class DatabaseUrl(NamedTuple):
    hosts: list[Host]
    options: dict[str, str]  # under libpq's names
    settings: dict[str, str]  # for the server, such as search_path


def parse_url(url: str) -> DatabaseUrl:
    """Read a URL. Its service and then the PG* variables fill in what it leaves out."""
    environment = {name: os.environ.get(variable, "") for name, variable in VARIABLES.items()}
    written = _written_options(url)
    service = _service_options(written.get("service") or environment["service"])
    given = {
        name: value
        for source in (environment, service, written)
        for name, value in source.items()
        if value and name != "service"
    }
    options = {}
    settings = {}
    for name, value in given.items():
        _check_option(name, value)
        if name in _UNSUPPORTED or name in _PASSED_OVER:
            continue
        if name in VARIABLES or name == "sslpassword":
            options[name] = value
        elif name.startswith(("ssl", "gss")):
            # The server would refuse a mistyped sslmode too, but only after it got the password.
            raise _refusal(name, "is unknown")
        else:
            settings[name] = value
    _settle_tls(options)
    hosts = _take_hosts(options)
    if len(hosts) > 1:
        options.setdefault("target_session_attrs", "read-write")
    return DatabaseUrl(hosts, options, settings)


def _written_options(url: str) -> dict[str, str]:
    parts = _URL.fullmatch(url)
    if parts is None:
        raise DatabaseSetupError(_MALFORMED)
    options = {name: unquote(parts[name] or "") for name in ("user", "password", "dbname")}
    options |= _host_options(parts["hosts"].split(","))
    # SQLAlchemy writes a space as +, and each of several hosts as host=name:port.
    decode = unquote_plus if parts["driver"] else unquote
    listed_hosts = []
    for pair in filter(None, (parts["query"] or "").split("&")):
        name, equals, value = pair.partition("=")
        if not equals:
            raise DatabaseSetupError(_MALFORMED)
        if name == "host" and re.fullmatch(r"[^:/,]+:\d+(,[^:/,]+:\d+)*", decode(value)):
            listed_hosts += decode(value).split(",")
            options |= _host_options(listed_hosts)
        else:
            options[decode(name)] = decode(value)
    return _under_usual_names(options)


def _host_options(entries: list[str]) -> dict[str, str]:
    names = []
    ports = []
    for entry in entries:
        parts = _HOST.fullmatch(entry)
        if parts is None:
            raise DatabaseSetupError(_MALFORMED)
        names.append(unquote(parts["ipv6"] or parts["name"]))
        ports.append(parts["port"] or "")
    return {"host": ",".join(names), "port": ",".join(ports)}


def _under_usual_names(options: dict[str, str]) -> dict[str, str]:
    if "database" in options:
        options["dbname"] = options.pop("database")
    for name in ("ssl", "requiressl"):
        if name in options:
            value = options.pop(name)
            options.setdefault("sslmode", _SSL_FLAGS.get(value, value))
    return options


def _service_options(service: str) -> dict[str, str]:
    if not service:
        return {}
    file = os.environ.get("PGSERVICEFILE") or "~/.pg_service.conf"
    services = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        services.read(Path(file).expanduser(), encoding="utf-8")
        return dict(services.items(service))
    except configparser.Error:
        raise _refusal("service", f"names nothing that can be read from {file}") from None


def _check_option(name: str, value: str) -> None:
    if name in _UNSUPPORTED and value not in _UNSUPPORTED[name]:
        advice = "Remove it"
        if name in ("channel_binding", "require_auth", "gssencmode"):
            advice += f", and make sure of the server with {_VERIFY_INSTEAD}"
        raise _refusal(name, f"asks for what Postbox's driver cannot do. {advice}")
    if name in _CHOICES and value not in _CHOICES[name]:
        raise _refusal(name, f"must be one of {', '.join(_CHOICES[name])}")
    if name == "connect_timeout" and not re.fullmatch(r"-?\d+", value):
        raise _refusal(name, "must be a whole number of seconds")


def _settle_tls(options: dict[str, str]) -> None:
    if options.get("sslrootcert") == "system":
        # Anyone can get a certificate from a public authority, so the name must be checked.
        if options.setdefault("sslmode", "verify-full") != "verify-full":
            raise _refusal("sslrootcert", "is system, which needs sslmode=verify-full")
        paths = ssl.get_default_verify_paths()
        options["sslrootcert"] = paths.cafile or paths.openssl_cafile
    mode = options.get("sslmode", "prefer")
    is_optional = mode in ("disable", "allow", "prefer")
    if is_optional and options.get("sslnegotiation") == "direct":
        raise _refusal("sslnegotiation", "is direct, which needs sslmode=require or stricter")
    if mode.startswith("verify") and "sslrootcert" not in options:
        default = Path("~/.postgresql/root.crt").expanduser()
        if not default.exists():
            raise _refusal("sslrootcert", f"is missing. Write {_VERIFY_INSTEAD}")
    for name in ("sslrootcert", "sslcrl", "sslcert", "sslkey"):
        if name not in options or os.access(options[name], os.R_OK):
            continue
        if not is_optional:
            raise UnreadableFile(f"The database option {name} names a file that cannot be read.")
        del options[name]


def _take_hosts(options: dict[str, str]) -> list[Host]:
    names = options.pop("host", "")
    if "hostaddr" in options:
        if names and options.get("sslmode") == "verify-full":
            raise _refusal("hostaddr", "cannot be used with sslmode=verify-full. Give only host")
        names = options.pop("hostaddr")
    hosts = names.split(",")
    if any(host.startswith("@") for host in hosts):
        raise _refusal("host", "names an abstract socket, which Postbox's driver cannot use")
    ports = [port or "5432" for port in options.pop("port", "").split(",")]
    if len(ports) == 1:
        ports *= len(hosts)
    if len(ports) != len(hosts):
        raise _refusal("port", "must be given once, or once for each host")
    if not all(port.isdecimal() and 0 < int(port) < 2**16 for port in ports):
        raise _refusal("port", "must be a number from 1 to 65535")
    return [Host(host, int(port)) for host, port in zip(hosts, ports, strict=True)]


def _refusal(option: str, fault: str) -> DatabaseSetupError:
    return DatabaseSetupError(f"The database option {option} {fault}.")
