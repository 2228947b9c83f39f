"""What the words of a request say about a tool call.

Learned tasks and prompted calls share the word lists in `cues` and `references`, the search for
listed `names`, and the `reasons` for withholding a call. A task learns the rest from its examples.
A prompted call has no examples, so `decode.doubts` checks it by rules: `purposes` reads the tool's
definition, `arguments` the call, and `request`, `clauses` and `mentions` the user's text.
"""
