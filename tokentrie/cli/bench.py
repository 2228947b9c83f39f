"""`tokentrie bench`: the same requests with and without kernels and drafts."""

import statistics
import time
from argparse import Namespace
from typing import Any, Final, NamedTuple

from tqdm import tqdm

from tokentrie import SDK, Span, Stats
from tokentrie.checks import check_number
from tokentrie.cli.arguments import open_sdk
from tokentrie.cli.output import Exit


class Workload(NamedTuple):
    constraint: dict[str, Any]
    prompts: tuple[str, ...]
    """The first warms up. No two are alike, as a repeat would be answered from memory."""


_TEXT, _COUNT = {"type": "string"}, {"type": "integer"}
_ORDER: Final = {"customer": _TEXT, "item": _TEXT, "quantity": _COUNT, "city": _TEXT}

WORKLOADS: Final = {
    "choices": Workload(
        {"choices": ["lights", "heating", "music", "timer", "weather", "shopping"]},
        (
            "It is far too dark in the hallway.",
            "Put on something quiet by Nina Simone.",
            "Will I need an umbrella this afternoon?",
            "Tell me when twelve minutes are up.",
            "We have run out of olive oil and rice.",
            "The bedroom is freezing, warm it up a bit.",
            "Switch off the lamp next to the sofa.",
            "How windy does it get on Saturday?",
            "Skip this song and play the next album.",
        ),
    ),
    "schema": Workload(
        {"schema": {"type": "object", "properties": _ORDER, "required": list(_ORDER)}},
        (
            "Marta Silva ordered 3 desk lamps, to be sent to Porto.",
            "Send 12 notebooks to Ken Ito in Osaka.",
            "Amara Obi from Lagos wants 2 garden chairs.",
            "Please ship 40 paper cups to Leeds for Tom Reed.",
            "An order of 5 wool blankets came from Ingrid Berg, Oslo.",
            "Luis Vega needs 8 bicycle tyres delivered in Quito.",
            "In Pune, Asha Rao is waiting for 6 water filters.",
            "Deliver 25 tomato plants to Claire Petit, who lives in Lyon.",
            "Omar Haddad paid for 4 phone chargers, address in Amman.",
        ),
    ),
    "skeleton": Workload(
        {
            "skeleton": [
                Span.literal('{"department": '),
                Span.enum(["billing", "delivery", "repairs", "accounts"], "department"),
                Span.literal(', "is_urgent": '),
                Span.boolean("is_urgent"),
                Span.literal(', "summary": '),
                Span.string("summary"),
                Span.literal("}"),
            ]
        },
        (
            "I was charged twice for my March invoice.",
            "The parcel should have come on Monday and still is not here.",
            "Smoke is coming out of the toaster you sold me!",
            "How do I change the email address on my profile?",
            "Could you send a receipt for last week's payment?",
            "Your driver left my box at the wrong house.",
            "One hinge of the cabinet came loose, no hurry.",
            "Somebody else has logged in under my name.",
            "My refund is ten euros short.",
        ),
    ),
}

_Timings = dict[str, list[tuple[float, Stats]]]


def run(arguments: Namespace) -> Exit:
    count = arguments.requests
    most = min(len(workload.prompts) for workload in WORKLOADS.values()) - 1
    check_number("--requests", count, 1, most, whole=True)
    runs = []
    for fast in (True, False):  # each loads the model anew, and so has seen none of the requests
        with open_sdk(Namespace(**vars(arguments), kernels=fast, repack=True)) as sdk:
            runs.append(_measure(sdk, count, speculate=fast))
    ours, plain = runs
    every = [stats for timings in ours.values() for _, stats in timings]
    print(f"model    {sdk.model_path.name}")
    print(f"kernels  {', '.join(every[0].kernels) or 'none; `tokentrie doctor` says why'}")
    print(f"threads  {', '.join(map(str, sorted({stats.threads for stats in every})))}")
    print(f"\nMeans of {count} requests:\n")
    print(f"{'':10}{'tokentrie':>24}{'no kernels, no drafts':>27}")
    print(f"{'':10}{'tokens':>8}{'ms':>8}{'passes':>8}{'tokens':>11}{'ms':>8}{'passes':>8}   gain")
    for name in WORKLOADS:
        gain = sum(seconds for seconds, _ in plain[name]) / sum(s for s, _ in ours[name])
        print(f"{name:10}{_means(ours[name])}   {_means(plain[name])}{gain:6.1f}x")
    return Exit.OK


def _measure(sdk: SDK, count: int, *, speculate: bool) -> _Timings:
    timings: _Timings = {name: [] for name in WORKLOADS}
    with tqdm(total=len(WORKLOADS) * (count + 1), disable=None, leave=False) as bar:
        for name, workload in WORKLOADS.items():
            for index, prompt in enumerate(workload.prompts[: count + 1]):
                start = time.perf_counter()
                result = sdk.generate(
                    prompt,
                    max_tokens=64,
                    on_limit="close",
                    thinking="off",
                    speculate=speculate,
                    **workload.constraint,
                )
                if index:
                    timings[name].append((time.perf_counter() - start, result.stats))
                bar.update()
    return timings


def _means(timings: list[tuple[float, Stats]]) -> str:
    rows = [
        (s.forced_tokens + s.sampled_tokens, 1000 * seconds, s.passes) for seconds, s in timings
    ]
    return "".join(f"{statistics.fmean(column):8.1f}" for column in zip(*rows, strict=True))
