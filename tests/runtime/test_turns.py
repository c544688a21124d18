def test_the_owners_message_is_answered_through_the_reply_tool(alpha):
    assert alpha.ask("hello").text == "echo: hello"
