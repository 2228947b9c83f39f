import random

from tokentrie.decode.passage import Passage


def test_text_ends_before_the_first_stop_to_be_completed():
    draw = random.Random(0)
    for _ in range(2000):
        text, *stops = ("".join(draw.choices("ab🙂", k=k)) for k in (12, 3, 3))
        data, pieces, fed = text.encode(), [], 0
        passage = Passage(99, stops, pieces.append)
        while fed < len(data) and not passage.stopped:
            size = draw.randint(1, 5)
            passage.add(data[fed : fed + size])
            fed = min(len(data), fed + size)
        passage.flush()
        starts = [text.index(stop) for stop in stops if stop in text]
        assert "".join(pieces) == passage.text == text[: min(starts, default=None)]
        assert passage.stopped == bool(starts)
        assert len(passage.text.encode()) + passage.overrun == fed
