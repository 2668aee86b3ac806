"""The programs that the lab records. Those marked `heldout` take no part in any tuning or training."""

from dataclasses import dataclass
from typing import Literal

from lab import clients


@dataclass(frozen=True)
class Program:
    """In `command` and `config`, {home} is the working folder and {port} a free port on loopback."""

    name: str
    split: Literal["tuning", "heldout"]
    command: str
    client: type[clients.Client] | None = None  # None for a job, which runs to its end
    config: str = ""  # written to {home}/config
    volume: float = 1  # scales the calls that each load records
    reuse: bool = True  # whether the server keeps a connection open after a reply
    odd: bool = False  # whether it can act out of character


NGINX = """daemon off; worker_processes 2; pid {home}/pid;
events {{}}
http {{
  access_log {home}/access.log; sendfile on;
  client_body_temp_path {home}/t; proxy_temp_path {home}/t; fastcgi_temp_path {home}/t;
  uwsgi_temp_path {home}/t; scgi_temp_path {home}/t;
  server {{ listen 127.0.0.1:{port}; root {home}/tree; }}
}}
"""
LIGHTTPD = """server.document-root = "{home}/tree"
server.bind = "127.0.0.1"
server.port = {port}
server.modules = ("mod_accesslog")
accesslog.filename = "{home}/access.log"
"""
MOSQUITTO = "listener {port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n"
REDIS = "bind 127.0.0.1\nport {port}\ndir {home}\nappendonly yes\nsave 2 100\n"
DNSMASQ = "port={port}\nlisten-address=127.0.0.1\nbind-interfaces\nno-resolv\nno-hosts\naddress=/test/127.0.0.1\n"


def job(name: str, split: Literal["tuning", "heldout"], volume: float) -> Program:
    return Program(name, split, f"/bin/sh {{home}}/bin/{name}.sh", volume=volume)


CATALOG = (
    Program(
        "gateway", "tuning", "/usr/bin/python3 -S {home}/bin/gateway.py {port}", clients.Http, volume=0.6, odd=True
    ),
    Program("historian", "tuning", "node {home}/bin/historian.js {port}", clients.Http, volume=0.5, odd=True),
    Program("nginx", "tuning", "nginx -e {home}/error.log -c {home}/config", clients.StaticHttp, NGINX, 0.6),
    Program("mosquitto", "tuning", "mosquitto -c {home}/config", clients.Mqtt, MOSQUITTO, 0.6),
    Program("redis", "tuning", "redis-server {home}/config", clients.Redis, REDIS, 0.6),
    Program("java", "tuning", "java -Xmx128m {home}/bin/Relay.java {port}", clients.Echo, volume=0.25),
    Program(
        "pyhttp",
        "tuning",
        "/usr/bin/python3 -m http.server -b 127.0.0.1 -d {home}/tree {port}",
        clients.StaticHttp,
        volume=0.25,
        reuse=False,
    ),
    job("sqlite", "tuning", 0.5),
    job("compile", "tuning", 0.3),
    job("backup", "tuning", 0.4),
    job("report", "tuning", 0.3),
    job("git", "tuning", 0.3),
    job("waits", "tuning", 0.01),
    job("tools", "tuning", 0.15),
    job("clients", "tuning", 0.15),
    job("monitors", "tuning", 0.1),
    Program("meter", "heldout", "perl {home}/bin/meter.pl {port}", clients.Http, volume=2, odd=True),
    Program("lighttpd", "heldout", "lighttpd -D -f {home}/config", clients.StaticHttp, LIGHTTPD, 2),
    Program("memcached", "heldout", "memcached -u nobody -l 127.0.0.1 -p {port} -t 2", clients.Memcached, volume=1.5),
    Program("dnsmasq", "heldout", "dnsmasq -k --pid-file= --log-facility=- -C {home}/config", clients.Dns, DNSMASQ, 2),
    Program(
        "socat",
        "heldout",
        "socat TCP-LISTEN:{port},bind=127.0.0.1,fork,reuseaddr,backlog=64,nodelay PIPE",
        clients.Echo,
        volume=2,
    ),
    job("rsync", "heldout", 2),
    job("gawk", "heldout", 1),
    job("logrotate", "heldout", 1),
)

# What else happens on a device in a month: (program, load, command, runs).
MONTH = (
    ("cron", "hourly", "{home}/bin/cron hourly", 6),
    ("cron", "daily", "{home}/bin/cron daily", 6),
    ("cron", "weekly", "{home}/bin/cron weekly", 4),
    ("login", "check", "{home}/bin/login check", 3),
    ("login", "repair", "{home}/bin/login repair", 3),
    ("upgrade", "upgrade", "/bin/sh {home}/bin/upgrade.sh", 2),
)
