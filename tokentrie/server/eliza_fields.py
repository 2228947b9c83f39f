"""Reads the fields that llama-server and elizaOS add to OpenAI's."""

from typing import Final

from tokentrie.checks import check_text
from tokentrie.constraints.payload import present
from tokentrie.constraints.skeleton.span_samplers import SpanSamplerPlan
from tokentrie.constraints.skeleton.token_tree import TokenTreePayload
from tokentrie.eliza.params import StructuredGenerateParams
from tokentrie.eliza.plans import PrefillPlan
from tokentrie.eliza.server_fields import ElizaFields
from tokentrie.errors import FieldError
from tokentrie.server.fields import Fields

_PROVIDER_OPTIONS: Final = ("providerOptions", "provider_options")
_WORD_TRIGGERS: Final = ("word", 1)  # as elizaOS's fork and stock llama-server write the type


def read_provider_options(fields: Fields) -> StructuredGenerateParams:
    given = present(**{name: fields.take(name, dict) for name in _PROVIDER_OPTIONS})
    return StructuredGenerateParams.load(given)


def read_eliza_fields(fields: Fields, trees: TokenTreePayload | None) -> ElizaFields:
    grammar = fields.take("grammar", str) or ""
    plan = fields.take("eliza_prefill_plan", dict)
    samplers = fields.pop("eliza_span_samplers")
    tree = fields.left.pop("eliza_token_tree", trees)
    trigger = _trigger(fields)
    if trigger and not grammar.strip():
        raise FieldError("grammar_lazy", "needs a grammar")
    return ElizaFields(
        grammar=grammar if grammar.strip() else None,
        trigger=trigger,
        after_prefill=fields.take("grammar_after_prefill", bool),
        plan=None if plan is None else PrefillPlan.load(plan),
        samplers=SpanSamplerPlan.load([] if samplers is None else samplers),
        trees=None if tree is None else TokenTreePayload.load(tree),
    )


def _trigger(fields: Fields) -> str | None:
    triggers = fields.take("grammar_triggers", list) or []
    if not fields.take("grammar_lazy", bool):
        return None
    match triggers:
        case [{"type": kind, "value": str(word)}] if kind in _WORD_TRIGGERS and word:
            return check_text("grammar_triggers", word)
    raise FieldError("grammar_triggers", 'must hold exactly one trigger, of type "word" or 1')
