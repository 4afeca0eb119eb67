"""Tokens and money: the tokenizer, the chat templates, the model of the cache, and prices."""
