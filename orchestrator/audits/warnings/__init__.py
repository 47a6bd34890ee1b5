"""Which warnings does a compiler give in some of its cells, and not in others?"""
