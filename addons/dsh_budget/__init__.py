"""A proxy between DeepSeek Harness and the DeepSeek API that measures, trims and limits token use."""

__version__ = "0.2.0"
