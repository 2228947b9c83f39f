"""Puts words into a model's mouth. All else is real: template, tokenizer, mask and decode loop."""

import numpy as np

from tests.runtime.tokenizers import stock_tokens
from tests.tiny_models import EOS
from tokentrie.options import split_options


class Speaker:
    def __init__(self, sdk):
        self.sdk, self._session = sdk, sdk._session
        self.tokenizer = self._session.tokenizer
        self._names = {token: name.encode() for name, token in self.tokenizer.specials.items()}
        self.events, self.seen = [], ""
        """Of the last answer: what was streamed, and the text of the last pass."""

    def stock(self, text):
        return stock_tokens(self._session.model.pointer, text)

    def spell(self, tokens):
        piece = self.tokenizer.vocabulary.piece
        return b"".join(self._names.get(token) or piece(token) for token in tokens)

    def prompt(self, messages, **options):
        given, settings = split_options(options)
        return self._session.prompts.render(messages, self._session.compile(given), settings).tokens

    def say(self, script, messages="Hi", **options):
        """The result if the model wants to write `script` and stop. Any other way it stops at once.

        A dict gives several scripts, each with its logit.
        """
        scripts = script if isinstance(script, dict) else {script: 0}
        given, settings = split_options({"speculate": False, **options})
        self.events, start = [], len(self.prompt(messages, **options))
        answer = self._session.answer(
            messages, given, settings, on_text=lambda piece: self.events.append(piece[0])
        )
        job, rows = answer.run(), None
        while True:
            try:
                query = job.send(rows)
            except StopIteration as stop:
                return stop.value()
            written = self.spell(query.tokens[start:])
            self.seen = self.spell(query.tokens).decode(errors="replace")
            rows = [self._logits(written, scripts)]

    def _logits(self, written, scripts):
        logits = np.full(self.tokenizer.vocabulary.size, -60, np.float32)
        logits[self.tokenizer.specials[EOS]] = -30
        for script, logit in sorted(scripts.items(), key=lambda each: each[1]):
            if (text := (script + EOS).encode()).startswith(written):
                rest = text[len(written) :]
                named = [token for token, name in self._names.items() if rest.startswith(name)]
                logits[named or self.tokenizer.vocabulary.longest_token(rest)] = logit
        return memoryview(logits)
