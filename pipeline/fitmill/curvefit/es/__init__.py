"""Method `es`: the evolution strategy of Guo, Xia and Zhou (2010)."""
