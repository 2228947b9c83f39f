"""`tokentrie serve`."""

import os
from argparse import Namespace

from tokentrie.cli.arguments import open_sdk
from tokentrie.cli.output import Exit


def run(arguments: Namespace) -> Exit:
    from tokentrie.server import serve

    key = arguments.api_key
    serve(
        lambda: open_sdk(arguments, kernels=arguments.kernels),
        host=arguments.host,
        port=arguments.port,
        api_key=(os.environ.get("TOKENTRIE_API_KEY") or None) if key is None else key,
        allowed_hosts=tuple(arguments.allow_host or ()),
    )
    return Exit.OK
