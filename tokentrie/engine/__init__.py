"""Many answers on one context: who shares a pass, and what stays cached."""
