"""DeepSeek's own validation, rendering and token counts, from deepseek-recipe."""

import json
from functools import cache

import deepseek_recipe as recipe

from dsh_budget.config.vocabulary import packaged_vocabulary

OPTIONS = recipe.ConversionOptions(
    reasoning_content_behavior=recipe.ReasoningContentBehavior.Reject,
    messages_web_search=recipe.WebSearchBehavior.Drop,
).with_model_versions_by_name(
    {
        "deepseek-flash": recipe.ModelVersion.DeepseekV41Flash,
        "deepseek-v4-flash": recipe.ModelVersion.DeepseekV41Flash,
        "deepseek-v4-pro": recipe.ModelVersion.DeepseekV4Pro,
        "mystery-model": recipe.ModelVersion.DeepseekV41Flash,
    }
)
REQUESTS = {
    "messages": recipe.MessagesRequest,
    "chat": recipe.ChatCompletionRequest,
    "responses": recipe.ResponsesRequest,
}


@cache
def tokenizer():
    """The V4 file, with two placeholders renamed to the special tokens that V4.1 added."""
    text = packaged_vocabulary().read_text("utf-8")
    return recipe.Tokenizer.from_str(
        text.replace("<｜place▁holder▁no▁799｜>", "<｜System｜>").replace("<｜image2｜>", "<｜image｜>")
    )


@cache
def _encoding(is_pro):
    return (recipe.DeepseekV4Encoding if is_pro else recipe.DeepseekV41Encoding)().with_tokenizer(tokenizer())


def convert(dialect, body):
    return REQUESTS[dialect](body if isinstance(body, bytes) else json.dumps(body)).convert(OPTIONS)


def encoding_of(request):
    return _encoding(request.model_version == recipe.ModelVersion.DeepseekV4Pro)


def rendered(dialect, body):
    """The prompt, without the two tokens that open the answer."""
    request = convert(dialect, body)
    return encoding_of(request).render_conversation(request.conversation).prompt.rpartition("<｜Assistant｜>")[0]


def token_ids(dialect, body):
    request = convert(dialect, body)
    return encoding_of(request).encode(request.conversation)
