def test_a_file_is_posted_whatever_its_name(alpha):
    names = ['a"b.txt', "日本.txt", "two\nlines.txt"]
    for name in names:
        (alpha.dirs.workspace / name).write_text("x")
    alpha.call("reply", chat_id=alpha.channel, text="here", files=names)
    assert list(alpha.posts()[0].files) == ['a"b.txt', "日本.txt", "two_lines.txt"]
