"""Tasks whose texts are whole documents. Rankers pick their values, in the place of taggers."""
