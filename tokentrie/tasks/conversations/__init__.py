"""Answers that depend on earlier turns, by frames and slots.

`history` finds the earlier calls, and `follow_ups` decides how the last message continues them.
For that, `discourse` finds its cue words, `fragments` reads its values into the slots of `frames`,
and `matching` makes calls of those. `examples` and `vocabulary` serve learning.
"""
