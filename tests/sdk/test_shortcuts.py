"""Drafts, prompt reuse and shared passes change the speed and nothing else."""

import stat

import pytest

from tests.kernels.expected import EXACT, kernels
from tests.sdk.support import ADA, PERSON, REPLY, chat, forget, run_python, written
from tests.tiny_models import ARCHITECTURES
from tokentrie import Request, Skeleton, Span

RULES = "The system answers the user with one short string about the weather in Zürich. " * 4
CLOSE = {"max_tokens": 40, "on_limit": "close"}
REQUESTS = [
    Request(ADA, schema=PERSON, **CLOSE),
    Request(ADA, schema=PERSON, temperature=0.9, seed=1, **CLOSE),
    Request("Say: the cat sat on the mat, the cat sat on the mat.", max_tokens=16),
    Request("Tell a story.", temperature=0.8, top_k=40, top_p=0.9, seed=2, max_tokens=12),
    Request("Send two messages.", skeleton=REPLY, **CLOSE),
    Request("What colour is grass?", choices=["red", "green", "greenish", "blue"]),
    Request("Give a version.", regex=r"v[0-9]{1,2}\.[0-9]{1,3}"),
    Request(
        "Say: the cat sat on the mat, the cat sat on the mat.",
        **{"frequency_penalty": 0.5, "repeat_penalty": 1.2, "logit_bias": {9: 2}, "logprobs": 2},
        max_tokens=12,
    ),
]
needs_kernels = pytest.mark.skipif(not EXACT, reason="this processor lacks one of our kernels")


def check_every_way_agrees(sdk, requests):
    def slowly(request):
        forget(sdk)
        return sdk.generate(request.prompt, speculate=False, **request.options)

    slow = list(map(slowly, requests))
    assert slow[0].stats.kernels == kernels()
    assert not any(result.stats.reused_tokens or result.stats.drafted_tokens for result in slow)
    fast = [sdk.generate(request.prompt, **request.options) for request in requests]
    streamed = [list(sdk.stream(request.prompt, **request.options))[-1] for request in requests]
    expected = [(r.text, r.finish_reason, r.confidence, r.logprobs) for r in slow]
    for results in (fast, streamed, sdk.generate_many(requests)):
        assert [(r.text, r.finish_reason, r.confidence, r.logprobs) for r in results] == expected
    return slow, streamed


@needs_kernels
def test_every_way_to_ask_gives_the_same_answer(sdk):
    slow, fast = check_every_way_agrees(sdk, REQUESTS)
    assert sum(result.stats.accepted_tokens for result in fast) > 0
    assert sum(r.stats.passes for r in fast) < sum(r.stats.passes for r in slow)


@needs_kernels
@pytest.mark.parametrize(
    ("architecture", "tokenizer"), [("llama", "spm"), ("qwen2", "bpe"), ("gemma3", "spm")]
)
def test_so_it_does_on_other_models(load, tiny_path, architecture, tokenizer):
    sdk = load(tiny_path(architecture, tokenizer=tokenizer))
    check_every_way_agrees(sdk, REQUESTS * 2)


def test_stock_kernels(load, model_path):
    result = load(model_path, kernels=False).generate(ADA, schema=PERSON)
    assert result.stats.kernels == ()
    assert (result.value["name"], result.value["age"]) == ("Ada", 36)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_recurring_prefix_is_reused_and_gives_the_same_probabilities(
    load, tiny_path, architecture
):
    sdk, choices = load(tiny_path(architecture)), ["red", "green", "blue"]
    prompts = [chat(f"{n % 2} {RULES}", f"{n} Book a table.") for n in range(6)]
    results = [sdk.generate(prompt, schema=PERSON, **CLOSE) for prompt in prompts]
    assert all(r.stats.reused_tokens > len(sdk.tokenize(RULES)) for r in results[-2:])
    warm = dict(sdk.rank(prompts[0], choices))
    forget(sdk)
    assert warm == pytest.approx(dict(sdk.rank(prompts[0], choices)), abs=0.03)
    assert len(sdk.generate_many(prompts, schema=PERSON, **CLOSE)) == len(prompts)


def test_seven_alternating_prefixes_stay_warm(tiny):
    for lap in range(3):
        for n in range(7):
            stats = tiny.generate(chat(f"{n} {RULES}", f"{lap} Hello"), max_tokens=3).stats
            assert (stats.reused_tokens > len(tiny.tokenize(RULES))) == (lap > 0)


def test_streams_that_take_turns_do_not_start_their_answers_again(tiny, monkeypatch):
    context, sizes = tiny._session.engine.context, []
    evaluate = context.evaluate

    def counting(runs, check):
        sizes.append(sum(len(run.tokens) for run in runs))
        return evaluate(runs, check)

    monkeypatch.setattr(context, "evaluate", counting)
    streams = [tiny.stream(prompt, regex="[a-z]{300}", speculate=False) for prompt in "ab"]
    list(zip(*streams, strict=False))
    assert len(sizes) > 100
    assert max(sizes[2:]) < 32


def test_the_closing_run_costs_no_pass(tiny):
    spans = [
        Span.literal("Answer: "),
        Span.enum(["7", "9"]),
        Span.literal(", and that is all." * 9),
    ]
    stats = tiny.generate(
        [{"role": "user", "content": "x"}], skeleton=Skeleton(spans), thinking="off"
    ).stats
    assert stats.passes == stats.sampled_tokens <= 3
    assert stats.forced_tokens > 30


@pytest.mark.parametrize(
    "options",
    [{"skeleton": Skeleton([Span.literal("{}")])}, {"choices": ["{}"]}, {"schema": {"const": {}}}],
)
def test_a_fixed_answer_costs_no_pass(tiny, options):
    result = tiny.generate("x", **options)
    assert (result.text, result.stats.passes) == ("{}", 0)


def test_stats_add_up(sdk):
    forget(sdk)
    cold, warm = (sdk.generate(ADA, schema=PERSON, speculate=on) for on in (False, True))
    assert written(cold) == written(warm) == pytest.approx(len(sdk.tokenize(cold.text)), abs=2)
    assert cold.stats.passes == cold.stats.sampled_tokens + cold.stats.prompt_tokens // 128
    assert (cold.stats.reused_tokens, warm.stats.reused_tokens) == (0, cold.stats.prompt_tokens)
    assert 0 < warm.stats.accepted_tokens <= warm.stats.drafted_tokens
    for stats in (cold.stats, warm.stats):
        assert 0 < stats.first_token_seconds < stats.total_seconds
        assert 0 < stats.model_seconds < stats.total_seconds
        assert stats.threads >= 1


@pytest.mark.parametrize("architecture", ["llama", "gemma3", "mamba", "lfm2"])
def test_warm_prefixes_outlast_other_requests(load, tiny_path, architecture):
    sdk = load(tiny_path(architecture))
    assert sdk.warm(chat(RULES, "")[:1])
    sdk.generate("Something else.", max_tokens=2)
    stats = sdk.generate(chat(RULES, "Hello"), max_tokens=2).stats
    assert stats.reused_tokens > len(sdk.tokenize(RULES))


def test_warming_the_start_of_a_string_prompt(tiny):
    tiny.warm(RULES, schema=PERSON)
    stats = tiny.generate(RULES + ADA, schema=PERSON, **CLOSE).stats
    assert stats.prompt_tokens - stats.reused_tokens < len(tiny.tokenize(ADA)) + 20


def test_a_persisted_prefix_reaches_a_new_process(load, tiny_path, tmp_path):
    sdk = load(tiny_path(), cache_dir=tmp_path)
    assert sdk.warm(chat(RULES, "")[:1], persist=True)
    expected = sdk.generate(chat(RULES, "Hello"), max_tokens=5, speculate=False)
    folder = tmp_path / "prefixes"
    assert {stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.iterdir()]} == {
        0o700,
        0o600,
    }
    code = f"""
        import sys, tokentrie
        sdk = tokentrie.SDK(sys.argv[1], cache_dir=sys.argv[2], threads=1)
        result = sdk.generate({chat(RULES, "Hello")!a}, max_tokens=5, speculate=False)
        print(result.stats.reused_tokens, ascii(result.text))
    """
    assert expected.stats.reused_tokens > 50
    assert (
        run_python(code, tiny_path(), tmp_path)
        == f"{expected.stats.reused_tokens} {expected.text!a}"
    )
    other = load(tiny_path(seed=1), cache_dir=tmp_path)
    assert other.generate(chat(RULES, "Hello"), max_tokens=1).stats.reused_tokens == 0


@pytest.mark.parametrize("damage", ["flipped", "cut", "gone", "not a state"])
def test_a_damaged_prefix_is_a_miss(load, tiny_path, tmp_path, damage):
    first = load(tiny_path(), cache_dir=tmp_path)
    expected = first.generate(chat(RULES, "Hello"), max_tokens=5, speculate=False)
    first.warm(chat(RULES, "")[:1], persist=True)
    path = max((tmp_path / "prefixes").iterdir(), key=lambda path: path.stat().st_size)
    data = path.read_bytes()
    path.unlink()
    if damage == "not a state":
        prefixes = first._session.engine.prefixes
        prefixes.persist(prefixes.known()[-1].tokens, memoryview(bytes(range(200))))
    elif damage != "gone":
        path.write_bytes(data[:-99] if damage == "cut" else data[:-99] + b"?" * 99)
    result = load(tiny_path(), cache_dir=tmp_path).generate(
        chat(RULES, "Hello"), max_tokens=5, speculate=False
    )
    assert (result.text, result.stats.reused_tokens) == (expected.text, 0)


def test_prompts_stay_off_the_disk_otherwise(load, tiny_path, tmp_path):
    sdk = load(tiny_path(), cache_dir=tmp_path)
    sdk.warm(chat(RULES, "")[:1])
    for system in (RULES, RULES.upper(), RULES):
        sdk.generate(chat(system, "My secret."), schema=PERSON, **CLOSE)
    sdk.close()
    assert not (tmp_path / "prefixes").exists()
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"My secret" not in stored
    assert b"one short string" not in stored
