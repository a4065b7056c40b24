"""`lacq serve`."""

import click

from lacq_cli.context import Settings


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Any address but loopback needs a token.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 picks a free one.")
@click.option("--allow-host", "names", multiple=True, metavar="NAME", help="Another name that people reach it by.")
@click.pass_obj
def serve(settings: Settings, host: str, port: int, names: tuple[str, ...]) -> None:
    """Teach, review and export classes on a web page.

    It prints its address and runs until Ctrl-C. The token is LACQ_TOKEN, or else one is generated and kept in the
    workspace. The API is described at /openapi.json.

    \b
    Example:
      lacq serve
      lacq serve --host 0.0.0.0 --port 8080
    """
    from lacq.service.annotation import AnnotationService
    from lacq_cli import output
    from lacq_cli.web import server

    workspace = settings.open(create=True)
    service = AnnotationService(workspace, executor=settings.executor())
    access, token_file = server.access_for(host, names, workspace.path)
    listener, address = server.listen(host, port)
    output.say(address)
    if access.token:
        output.note(f"Sign in with the token in {token_file or server.TOKEN_VARIABLE}.")
    output.note(f"Serving {workspace.path}. Ctrl-C stops it.")
    server.run(service, access, listener)


COMMANDS = [serve]
