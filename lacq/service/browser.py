"""Links that draw one rule in Neo4j Browser."""

from dataclasses import replace
from ipaddress import ip_address
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from kgstore.errors import InputError
from kgstore.rules.cypher import literal
from kgstore.stores import EMBEDDED, LOCAL
from lacq.api.browse import BrowserLink, browse_link
from lacq.service.annotation import AnnotationService
from lacq.service.rule_table import rules_of
from lacq.workspace.moving import local_server, preview_id
from lacq.workspace.workspace import Workspace

_OUT_OF_REACH = (
    "Neo4j listens only on the machine that runs `lacq serve`, so its Browser cannot be opened from this address; "
    "open the page there as localhost, or run `lacq browse` there and tunnel its two ports"
)


def rule_link(service: AnnotationService, name: str, rule: str, *, is_local: bool = True) -> BrowserLink:
    """With its classes and answers. On the embedded store this starts a Neo4j, while others go on working.

    `is_local` says whether the person's browser can reach this machine's loopback addresses.
    """
    workspace = service.workspace
    with service.lease:
        if all(row.rule != rule for row in rules_of(service, name)):
            raise InputError(f"{name!r} has no rule {rule!r}")
    location = workspace.manifest.store
    if not is_local and (location in (EMBEDDED, LOCAL) or is_loopback(urlsplit(location).hostname or "")):
        raise InputError(_OUT_OF_REACH)
    try:
        with service.browsing:
            if location == EMBEDDED:
                local_server(workspace).start(service.report)
            with service.lease:
                service.labels(name)  # here, where the readers of earlier results are waited for
                link = browse_link(workspace, name, progress=service.report)
    finally:
        service.report("", 0, 0)
    shown_id = preview_id(workspace) if location == EMBEDDED else workspace.manifest.id
    query = (
        f"MATCH p = (r:Rule {{workspace: {literal(shown_id)}}})--(n)\n"
        f"WHERE r.text = {literal(rule)} AND NOT coalesce(n.withdrawn, false)\nRETURN p"
    )
    url = urlsplit(link.url)
    form = urlencode(dict(parse_qsl(url.query), arg=query), quote_via=quote)
    return replace(link, url=url._replace(query=form).geturl(), query=query)


def is_running(workspace: Workspace) -> bool:
    """Whether an earlier link still leads anywhere. A user's own server is taken to be up."""
    return workspace.manifest.store not in (EMBEDDED, LOCAL) or local_server(workspace).running() is not None


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
