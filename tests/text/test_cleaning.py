import json

import pytest

from lextally import Cleaning, InputError
from lextally.text.cleaning import STEPS
from lextally.text.tokenizer import Tokenizer


def clean(text, *steps, **settings):
    return " ".join(Tokenizer.of(Cleaning(*steps, **settings))([text]).document(0))


@pytest.mark.parametrize(
    ("steps", "text", "expected"),
    [
        ("html", "<p>One</p><p>t<b>w</b>o<br>three</p>", "one two three"),
        ("html", '<a href="x">link</a><script>var a</script><style>p {}</style><!-- no -->', "link"),
        ("html", "caf&eacute; &amp; &#233; R&D", "café & é r & d"),
        ("html", "a < b and c > d", "a < b and c > d"),
        ("html", "<i>if</i> a<b and c>d", "if a < b and c > d"),
        ("html", "<me@example.org>", "< me @ example . org >"),
        ("urls", "see https://a.org/b?c=1, (www.b.net) or example.co.uk.", "see <url> , ( <url> ) or <url> ."),
        ("urls", "welcome to the company, I forgot", "welcome to the company , i forgot"),
        ("urls", "sleep.It was 3.5 e.g. node.js", "sleep . it was 3 . 5 e . g . node . js"),
        ("urls", "请看http://a.cn/b谢谢", "请 看 <url> 谢 谢"),
        ("urls,emails,mentions", "a.b+c@mail.example.com @bob", "<email> <mention>"),
        ("hashtags", "#Fun C# #1", "<hashtag> c# # 1"),
        ("no-case", "Paris É", "Paris É"),
        ("stretch", "goooood ahahahah good 10000 VIII www", "good ahah good 10000 viii www"),
        ("contractions", "I’m won't it's John's shouldn't've", "i am will not it is john's should not have"),
        ("numbers", "room 101 mp3 ४२", "room <number> mp3 <number>"),
        ("punctuation,urls,numbers", "Hi, a.com: 5!", "hi <url> <number>"),
        ("stop-words", "This is not the good one", "not good one"),
        ("profanity", "Shit in Scunthorpe", "in scunthorpe"),
        ("stems", "running ponies", "run poni"),
        ("lemmas", "Mice were running", "mouse be run"),
        # The order of steps is fixed, whatever order they are named in.
        ("stems,stop-words", "does doing wills", "will"),
        ("stop-words,contractions", "I don't", "not"),
        ("profanity,stretch", "asssss", ""),
        ("urls,html", '<a href="http://a.com">b.com</a>', "<url>"),
        ("none", "As Is.", "As Is ."),
    ],
)
def test_step(steps, text, expected):
    assert clean(text, steps) == expected


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("de", "Das ist nicht für die Katzen", "nicht katz"),
        ("fr", "Ce sont pas les chats", "pas chat"),
        ("es", "Esto no es para los gatos", "no gat"),
        ("Italian", "Questo non è per i gatti", "non gatt"),
        ("pt-BR", "Isto não é para os gatos", "nã gat"),
        ("nl", "Dit is niet voor de katten", "niet kat"),
        ("ru", "Это не для котов", "не кот"),
    ],
)
def test_other_languages_lose_their_stop_words_but_keep_negation(language, text, expected):
    assert clean(text, "stop-words,stems", language=language) == expected


def test_replacements_match_whole_words_and_the_longest_phrase_first():
    table = {"New York": "nyc", "new york times": "NYT", "u": "you", "e-mail": "email", "um": "", "brb": "be back"}
    text = "um NEW YORK Times, new york, new yorker, u up? E-Mail brb"
    assert clean(text, "punctuation", replace=table) == "nyt nyc new yorker you up email be back"


def test_a_phrase_does_not_span_two_texts():
    tokens = Tokenizer.of(Cleaning(replace={"a b": "c"}))(["x a", "b a b"])
    assert [tokens.document(0), tokens.document(1)] == [["x", "a"], ["b", "c"]]


@pytest.mark.parametrize("content", ["foo\nbar\n", "\ufeffFoo \r\n\r\nBAR", "foo, bar\n"])
def test_a_word_list_comes_from_a_file_as_people_type_it(tmp_path, content):
    (path := tmp_path / "words.txt").write_bytes(content.encode())
    assert clean("the foo bar baz", stop_words=path) == "the baz"
    assert clean("the foo bar baz", stop_words=f"english+{path}") == "baz"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("r.csv", "u,you\nnew york,nyc\n"),
        ("r.csv", "From;To\r\nu;you\r\nnew york;nyc"),
        ("r.txt", "u\tyou\nnew york\tnyc"),
    ],
)
def test_replacements_come_from_a_table(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert clean("u from New York", replace=tmp_path / name) == "you from nyc"


def test_a_saved_tokenizer_needs_none_of_its_files(tmp_path):
    (path := tmp_path / "stop.txt").write_text("foo")
    tokenizer = Tokenizer.of(Cleaning("stems,urls", "de", path, {"a": "b"}, "english"))
    path.unlink()
    assert Tokenizer.from_meta(json.loads(json.dumps(tokenizer.to_meta()))) == tokenizer


@pytest.mark.parametrize("piece", ["a", "a.", "a@", "a'd", "<", "<b ", "&", "#", "ab", "http://", "a-", "\u0301"])
def test_a_long_run_of_one_thing_gets_through_every_step(piece):
    tokenizer = Tokenizer.of(Cleaning(set(STEPS) - {"lemmas"}))
    tokens = tokenizer([piece * 50_000 + ".com end", "cats"])
    assert (tokens.document(0)[-1], tokens.document(1)) == ("end", ["cat"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"steps": "htm"}, "no cleaning step 'htm'. Choose from: html"),
        ({"steps": "stems", "language": "xx"}, "no stemmer"),
        ({"steps": "lemmas", "language": "xx"}, "no lemmas"),
        ({"steps": "stop-words", "language": "fi"}, "no stop-words list for 'fi'.*german"),
        ({"steps": "profanity", "language": "de"}, "no profanity list"),
        ({"stop_words": "absent.txt"}, "absent.txt"),
        ({"tokens": "spacy"}, "Choose from: words"),
    ],
)
def test_a_mistake_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        clean("a text", **settings)


def test_accents_are_dropped_only_where_people_type_without_them():
    tokens = Tokenizer.of("accents")(["Crème BRÛLÉE Straße smørrebrød Łódź καφές", "हिन्दी がぎ чай 한국어"])
    assert tokens.document(0) == ["creme", "brulee", "strasse", "smorrebrod", "lodz", "καφες"]
    assert tokens.document(1) == Tokenizer()(["हिन्दी がぎ чай 한국어"]).document(0)


def test_stems_that_nobody_asked_for_need_no_stemmer():
    assert Tokenizer.of(Cleaning(language="zh"), ("case", "stems")).steps == ("case",)
    with pytest.raises(InputError, match="no stemmer"):
        Tokenizer.of(Cleaning("stems", language="zh"), ("case", "stems"))(["书"])
