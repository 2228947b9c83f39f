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

RESPONSE_HANDLER_CALL = {
    "responseSkeleton": RESPONSE_HANDLER.to_json(),
    "grammar": r"""root ::= "{\"shouldRespond\":" respond ",\"contexts\":" contextsarray rest
rest ::= ",\"replyText\":" jsonstring ",\"emotion\":" emotion "}"
respond ::= "\"RESPOND\"" | "\"IGNORE\"" | "\"STOP\""
contextsarray ::= "[" (context ("," context){0,2})? "]"
context ::= "\"simple\"" | "\"general\""
emotion ::= "\"none\"" | "\"happy\"" | "\"sad\""
"""
    + _STRING,
}

STRICT_PLANNER_CALL = {
    "responseSkeleton": {"spans": [{"kind": "free-json", "key": "envelope"}]},
    "grammar": r"""root ::= "{\"action\":" (reply | timer) ",\"thought\":" jsonstring "}"
reply ::= "\"REPLY\",\"parameters\":{\"text\":" jsonstring "}"
timer ::= "\"SET_TIMER\",\"parameters\":{\"minutes\":" [1-9] [0-9]? "}"
"""
    + _STRING,
}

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
