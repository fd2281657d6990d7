"""The mathematics: pure functions of numbers, one module a model.

Each raises ValueError outside the range in which its model holds. Those marked `elementwise` also
take arrays. The names in a module's `__all__` are public. Windows and transfers are counted in
segments, and queues in packets.
"""
