"""Which proxy, if any, the environment gives for an address."""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.request import getproxies, proxy_bypass

import httpx2

from remit.core.errors import UsageError


def proxy_for(url: httpx2.URL, label: str) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc.decode()) or _in_networks(url.host, proxies.get("no", "")):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    try:
        httpx2.AsyncHTTPTransport(verify=False, proxy=proxy)  # Built only to learn now whether it can be.
        if not httpx2.URL(proxy).host or not 0 <= (httpx2.URL(proxy).port or 0) < 2**16:
            raise ValueError
    except (ValueError, ImportError, httpx2.InvalidURL):
        raise UsageError(
            f"{label}: the proxy in {url.scheme.upper()}_PROXY or ALL_PROXY cannot be used. "
            'Give an http(s) URL, or for SOCKS run: pip install "httpx2[socks]"'
        ) from None
    return proxy


def _in_networks(host: str, listed: str) -> bool:
    """urllib compares only names, but a cluster lists its own addresses as, say, 10.0.0.0/8."""
    for entry in listed.split(","):
        with suppress(ValueError):
            if ip_address(host) in ip_network(entry.strip(), strict=False):
                return True
    return False
