"""`tokentrie pull`."""

from argparse import Namespace

from tokentrie.cli.arguments import cache_root
from tokentrie.cli.output import Exit
from tokentrie.models.sources import resolve_model


def run(arguments: Namespace) -> Exit:
    model = arguments.model if arguments.name is None else arguments.name
    root = cache_root(arguments)
    print(resolve_model(model, cache_dir=root, quantization=arguments.quantization))
    return Exit.OK
