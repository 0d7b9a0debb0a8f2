"""Control limits and the judgement of a part against them."""
