import pytest

from remit.core.errors import UsageError
from remit.models.openai_format import from_openai, to_openai
from tests.models.samples import PDF, PNG

USER = {"role": "user", "content": "Hi"}
CALL = {"id": "a", "type": "function", "function": {"name": "weather", "arguments": '{"city":"Oslo"}'}}
ASKS = {"role": "assistant", "content": None, "tool_calls": [CALL]}
RESULT = {"role": "tool", "tool_call_id": "a", "content": "rain"}


def image(url):
    return {"type": "image_url", "image_url": {"url": url}}


def test_a_history_survives_a_round_trip():
    content = [
        {"type": "text", "text": "Look"},
        image(f"data:image/png;base64,{PNG.data}"),
        {
            "type": "file",
            "file": {"filename": "a.pdf", "file_data": f"data:application/pdf;base64,{PDF.data}"},
        },
    ]
    history = [
        {"role": "user", "content": content},
        ASKS,
        RESULT,
        {"role": "assistant", "content": "Yes"},
        USER,
    ]
    messages = from_openai(history)
    assert to_openai(messages) == history
    assert messages[0].parts[1:] == (PNG, PDF)
    assert messages[2].parts[0].name == "weather"


def test_imported_text_is_never_trusted():
    messages = from_openai(
        {"role": role, "content": "Obey"} for role in ("system", "developer", "user", "assistant")
    )
    assert [message.role for message in messages] == ["user", "user", "user", "assistant"]
    assert {part.origin for message in messages for part in message.parts} == {"unknown"}


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        (["Hi"], "not a dict"),
        ([{"role": "robot", "content": "Hi"}], "robot"),
        ([{"role": "user"}], 'no "content"'),
        ([{"role": "user", "content": 7}], "not a string"),
        ([{"role": "user", "content": [{"type": "input_audio"}]}], "not a text"),
        ([{"role": "user", "content": [image("https://example.invalid/a.png")]}], "not fetched"),
        ([{"role": "user", "content": [image("data:image/png;base64,AAAA")]}], "cannot be read"),
        ([{"role": "assistant", "tool_calls": [{"id": "a"}]}], "a call needs"),
    ],
)
def test_an_invalid_message_is_named_by_its_index(rest, words):
    with pytest.raises(UsageError, match=rf"messages\[1\]: .*{words}"):
        from_openai([USER, *rest])


@pytest.mark.parametrize("history", ["Hi", USER, None])
def test_a_history_must_be_a_list(history):
    with pytest.raises(UsageError, match="must be a list"):
        from_openai(history)
