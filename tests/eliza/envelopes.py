"""Calls in the shapes that elizaOS's producers write."""

from tokentrie.eliza import Skeleton, Span

_STRING = r"""jsonstring ::= "\"" ([^"\\\x00-\x1F] | "\\" ["\\/bfnrt]){0,24} "\""
"""


def envelope(*spans):
    """`{"key":value,...}`, with the quotes kept out of the glue."""
    parts = []
    for span in spans:
        parts += [Span.literal(f'{"," if parts else "{"}"{span.key}":'), span]
    return Skeleton([*parts, Span.literal("}")])


RESPONSE_HANDLER = envelope(
    Span.enum(["RESPOND", "IGNORE", "STOP"], "shouldRespond"),
    Span("free-json", "contexts", rule="contextsarray"),
    Span.string("replyText"),
    Span.enum(["none", "happy", "sad"], "emotion"),
)

LOOSE_PLANNER = envelope(
    Span.enum(["REPLY", "SEND", "SEND_MESSAGE"], "action"),
    Span("free-json", "parameters", rule="actionparams"),
    Span.string("thought"),
)

LOOSE_PLANNER_CALL = {
    "prompt": "ignored",
    "responseSkeleton": LOOSE_PLANNER.to_json(),
    "grammar": r"""root ::= "{\"action\":" action ",\"parameters\":{},\"thought\":" jsonstring "}"
action ::= "\"REPLY\"" | "\"SEND\"" | "\"SEND_MESSAGE\""
"""
    + _STRING,
    "spanSamplerPlan": {"overrides": [{"spanIndex": 1, "temperature": 0, "topK": 1}]},
    "providerOptions": {"eliza": {"guidedDecode": True, "thinking": "off"}},
}
