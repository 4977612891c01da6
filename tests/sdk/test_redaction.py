import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deedlog.errors import Misconfigured
from deedlog.events import parse_event
from deedlog.redaction.credentials import find_secrets, may_hold_secret
from deedlog.redaction.redactor import Redactor
from tests.support.harness import data_folder

KEY = "0123456789abcdef"
KINDS = "email,card,iban,phone,phone:DE,secret"
ALL = Redactor(KINDS, {"case": r"case:? (?P<value>C-\d+)"}, KEY)


def shape(value):
    return re.sub(r"\[redacted-(\w+)-\w{16}\]", r"<\1>", ALL.value(value))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Mail ada.l+x@mail.example.org.", "Mail <email>."),
        ("['zoë@example.org', 'b@example.org']", "['<email>', '<email>']"),
        ("/users?to=ada%40example.org&x=1", "/users?to=<email>&x=1"),
        (
            r'{"text": "Hello\nada@example.org, 4111111111111111 and mo',
            r'{"text": "Hello\n<email>, <card> and mo',
        ),
        ("order 17 4111 1111 1111 1111 12 28", "order 17 <card> 12 28"),
        ("3782 822463 10005,5555555555554444", "<card>,<card>"),
        ("卡号4111111111111111。", "卡号<card>。"),
        ("to DE89 3704 0044 0532 0130 00 by Friday", "to <iban> by Friday"),
        ("gb82west12345698765432 NL91ABNA0417164300", "<iban> <iban>"),
        ("call +44 20 7946 0958 12 times", "call <phone> 12 times"),
        ("(415) 555-2671 or 17 415.555.2671, +1-555-123-4567", "<phone> or 17 <phone>, <phone>"),
        ("Tel. 030 901820", "Tel. <phone>"),
        ("key sk-proj-Ab3dEf6hIj9kLm2nOp5q, AKIAIOSFODNN7EXAMPLE", "key <secret>, <secret>"),
        ("Authorization: Bearer abc123def456ghi789", "Authorization: Bearer <secret>"),
        (
            "postgres://app:hunter2@db/x password=hunter2;",
            "postgres://app:<secret>@db/x password=<secret>;",
        ),
        ("-----BEGIN EC PRIVATE KEY-----\nMHcC\n-----END EC PRIVATE KEY-----!", "<secret>!"),
        (
            "mysql --password hunter22x; Pwd=Ado77!; DB_PASS=abcd",
            "mysql --password <secret>; Pwd=<secret>; DB_PASS=<secret>",
        ),
        (
            "<password>abcd</password> my password is tr0ub4dor",
            "<password><secret></password> my password is <secret>",
        ),
        ("curl -u admin:abcd pg://app:p@ssW0rd9@db", "curl -u admin:<secret> pg://app:<secret>@db"),
        ("+919876543210,+919876543211 To=%2B14155550199", "<phone>,<phone> To=<phone>"),
        ("5105.1051.0510.5100 %B4000002500003155^DOE", "<card> %B<card>^DOE"),
        ("hal&#64;shop.io IBANES9121000418450200051332", "<email> IBAN<iban>"),
        (
            '[{"name":"DB_PASSWORD","value":"x"},{"api_keys":["y"]}]',
            '[{"name":"DB_PASSWORD","value":"<secret>"},{"api_keys":["<secret>"]}]',
        ),
        ('{"phone":"4155550123","case":"C-12"}', '{"phone":"<phone>","case":"<case>"}'),
        ("see case C-12, not C-13", "see case <case>, not C-13"),
    ],
)
def test_each_kind_is_found_where_it_stands(text, expected):
    assert shape(text) == expected


@pytest.mark.parametrize(
    "kept",
    [
        "4111 1111 1111 1112, DE89370400440532013001, 0.4111111111111111",
        "at 1780000000000000006, 2026-05-20T09:30:00+02:00, 2026-05-20 12 30, +12.50, 10.0.0.1",
        "ORD-1187 costs 8,400.50; pkg@1.2.3, @ada, 550e8400-e29b-41d4-a716-446655440000",
        "a risk-assessment-of-the-whole-thing, Basic understanding, deedlog_follower_lag_records",
        "am 03.04.2026, 03-04-2026 09:15, +48.137154 +11.576124, logo@2x.png, git@example.org:a/b",
        "password: required; def login(password: str): api_key = os.environ['KEY']",
        {"has_password": "yes", "phone": "unknown", "hotel": "12345678"},
        {"input_tokens": 4000, "max_tokens": 4096, "n": [1.5, True, None], "text": '{"a":  1.50}'},
    ],
)
def test_what_only_looks_alike_is_kept(kept):
    assert ALL.value(kept) == kept


@pytest.mark.parametrize(
    "spellings",
    [
        ("Ada@Example.org", "ada%40example.org"),
        ("4111-1111-1111-1111", 4111111111111111, "4111\u00a01111\u00a01111\u00a01111"),
        ("DE89370400440532013000", "de89 3704 0044 0532 0130 00"),
        ("+49 30 901820", "030/901820", "+49 (0)30 901820"),
    ],
)
def test_one_value_has_one_stand_in_under_one_key(spellings):
    [stand_in] = set(map(ALL.value, spellings))
    assert stand_in.startswith("[redacted-")
    assert Redactor(KINDS, {}, KEY[::-1]).value(spellings[0]) != stand_in


@pytest.mark.parametrize("member", [{"case": "C-12"}, {"password": "a b"}, {"tel": "4155550123"}])
def test_a_value_that_was_known_by_its_context_can_be_found_without_it(member):
    [value], [stand_in] = member.values(), ALL.value(member).values()
    assert stand_in != value and stand_in in ALL.spellings(value)


DEFAULT = Redactor("secret", {}, KEY)
RANDOM = "q7Zr2Lx9Vb4Nc8Kd3Mf6Ws1T"


@pytest.mark.parametrize(
    "holder",
    [
        *(
            f"use {prefix}{RANDOM} now"
            for prefix in ("sk-", "sk-ant-api03-", "ghp_", "hf_", "AIza")
        ),
        f"GET /v1/models?key=sk-{RANDOM}",
        f"İİİ line\nsk-{RANDOM}",
        f"Authorization: Bearer {RANDOM}",
        f"export GITHUB_TOKEN={RANDOM}",
        f"https://x.example/cb?token={RANDOM}&next=1",
        f"AWS_SECRET_ACCESS_KEY={RANDOM}/x",
        f"client = Client(api_key='{RANDOM}')",
        f"-----BEGIN PRIVATE KEY-----\\n{RANDOM}\\n{RANDOM} [cut]",
        json.dumps({"arguments": json.dumps({"password": RANDOM})}),
        '{"p\\u0061ssword": "%s"}' % RANDOM,  # noqa: UP031
        {"http.request.header.x-api-key": [RANDOM]},
        {"token": RANDOM},
        {"Cookie": f"theme=dark; sid={RANDOM}"},
    ],
)
def test_a_secret_goes_by_default(holder):
    event = {"episode": "e", "id": "1", "type": "tool", "data": {"input": holder}}
    done = DEFAULT.event(event)
    assert RANDOM not in json.dumps(done) and done["redacted"] == ["secret"]
    assert DEFAULT.may_change(json.dumps(event)) and DEFAULT.event(done) is done


def assert_only_the_secret_goes(template, secret):
    """`template` has `§` where the secret stands."""

    def event(filling):
        holder = json.loads(json.dumps(template, ensure_ascii=False).replace("§", filling))
        return {"episode": "e", "id": "1", "type": "tool", "data": {"input": holder}}

    done = DEFAULT.event(event(secret))
    stand_in = DEFAULT.value({"password": secret})["password"]
    assert stand_in != secret and done == event(stand_in) | {"redacted": ["secret"]}
    assert DEFAULT.may_change(json.dumps(event(secret))) and DEFAULT.event(done) is done


@pytest.mark.parametrize(
    "template",
    [
        "os.environ['DB_PASSWORD'] = '§'",
        'password: str = "§"',
        'const password: string = "§";',
        'api_key: Optional[str] = "§"',
        'password := "§"',
        '"password" => "§"',
        "define('DB_PASSWORD', '§')",
        "connect(password=§).cursor()",
        "{password: §} [password=§]",
        "$(curl -u bob:§)",
        ["tool", "--password", "§"],
        {"process.command_args": ["tool", "--api-key", "§", "-v"]},
        ["/usr/bin/mysql", "-u", "root", "-p§"],
        ["docker", "login", "-p", "§"],
        ["aws", "configure", "set", "aws_secret_access_key", "§"],
        'run(["tool", "--password", "§"]); run(["sshpass", "-p", "§", "ssh"])',
        "tool --token §",
        {"password_confirmation": "§", "password1": "§", "passwords": ["§"]},
        {"password": {"value": "§"}},
        [["x-api-key", "§"]],
        {"auth": ["bob", "§"]},
        {"selector": "#password", "value": "§"},
        {"selector": "input[name='password']", "text": "§"},
        "- name: DB_PASSWORD\n  value: §",
        '- name: API_KEY\n  value: "§"',
        "ENV DB_PASSWORD §",
        "ENV GITHUB_TOKEN §",
        "**Password:** §",
        "**API key**: `§`",
        "AZURE_OPENAI_KEY=§",
        "SECRET_KEY_BASE=§",
        "AccountName=a;AccountKey=§;",
        "Authorization: Token §",
        {"Authorization": "ApiKey §"},
        "https://§@github.com/a/b",
        'get(url, auth=("bob","§"))',
        "HTTPBasicAuth(user, '§')",
        "CREATE USER bob WITH PASSWORD '§';",
        "CREATE USER bob IDENTIFIED BY '§'",
        "create user bob identified by '§';",
        "mysql -u root -p§ shop",
        "sshpass -p § ssh host",
        "docker login -u bob -p § host",
        "redis-cli -h host -a §",
        "aws configure set aws_secret_access_key §",
    ],
)
def test_a_secret_goes_wherever_its_context_names_it(template):
    assert_only_the_secret_goes(template, RANDOM)


@pytest.mark.parametrize(
    "template",
    [
        {"password": "§"},
        {"secret": "§"},
        ["tool", "--password", "§"],
        "login(password='§')",
        'tool --passphrase "§" -v',
        "{'db_password': '§'}",
    ],
)
def test_a_passphrase_goes_whole(template):
    assert_only_the_secret_goes(template, "correct horse battery staple")


@pytest.mark.parametrize("secret", ["qZrLxVbNcKdMfWsTuvPw", "q7Zr+2Lx9Vb/4Nc8Kd3M+f6Ws1T/aa9Zk3=="])
@pytest.mark.parametrize("template", ["AccountKey=§;", "ENV DB_PASSWORD §", "**Password:** §"])
def test_a_random_value_needs_no_long_run_with_digits(template, secret):
    assert_only_the_secret_goes(template, secret)


@pytest.mark.parametrize("prefix", ["ghp_", "sk-proj-"])
@pytest.mark.parametrize(
    "template",
    ["\x1b[32m§\x1b[0m", r"\u001b[1;32m§", "\x1b[m\x1b[K§", "key%3D§", "k%253D§", r"k\u003d§"],
)
def test_a_known_key_goes_after_an_escape(template, prefix):
    assert_only_the_secret_goes(template, prefix + RANDOM)


@pytest.mark.parametrize(
    "kept",
    [
        "Forgot password: click here. The secret: butter. Your password is required.",
        "client = Client(api_key=api_key, password=read_password(), secret=self.secret)",
        "connect(password=pw) with api_key=OPENAI_API_KEY or api_key='<your key>'",
        "docker run -u 1000:1000 x; date -u +%H:%M:%S; postgres://user:${PASSWORD}@db",
        "https://example.org:8080?to=ada@example.org sk-SK-ViktoriaNeural hf_hub_download_all",
        "Basic Economy2024 fare; Bearer 2024-bond-series; prior authorization: PA-2024-11873",
        'if line == "-----BEGIN RSA PRIVATE KEY-----": return "a private key"',
        {"token": "ETH", "pwd": "/home/ada/project1234567890", "authorization": "A1B2C3"},
        {"boarding_pass": "BP-1187", "cookie": "chocolate"},
        {"next_page_token": RANDOM, "reset_password": "sent", "password": "********"},
        {"password": "must have eight characters", "api_key": {"type": "string"}},
        "connect(password=pw2); connect(password=new_password2, user=u); password = user1.pw",
        "private_key: ed25519.Ed25519PrivateKey, private_key: Ed25519PrivateKey",
        "/etc/passwd:12:root /etc/passwd:root:x:0:0",
        'pw = input("Enter password: ") + str("x"); fields = ("password", "email")',
        "mysql -u root -p shop; docker run -p 8080:80 web; docker login --password-stdin host",
        "Use the --password option. A bird is identified by 'song' alone. **Password:** required",
        f"CACHE_KEY={RANDOM} SSH_PUBLIC_KEY={RANDOM} ssh://git@example.org/a",
        {"password_hint": "the name of my cat", "token": "the next word in the sentence"},
        {"required": ["password", "email"], "columns": ["password1", "password2"]},
        {"password": {"type": "string", "description": "What the user signs in with"}},
        {"passwords": 3, "columns": ["password", "user_id2"]},
        "use mysql with find -print",
        ["psql", "--no-password", "shop", "--password", "--verbose"],
        {"token": "0xdAC17F958D2ee523a2206206994597C13D831ec7"},
    ],
)
def test_what_is_not_surely_a_secret_is_kept(kept):
    assert DEFAULT.value(kept) == kept


def test_secrets_go_beside_other_kinds_and_stay_only_with_none():
    text = f"ada@example.org sk-{RANDOM}"
    assert RANDOM not in Redactor("email", {}, KEY).value(text)
    assert Redactor("none", {}, KEY).value(text) == text
    assert Redactor("none,email", {}, KEY).value(text).endswith(f"] sk-{RANDOM}")


def test_a_name_still_fits_with_its_stand_in():
    event = {"episode": "e", "id": "1", "type": "tool", "agent": "a"}
    name = parse_event(DEFAULT.event(event | {"name": "x" * 240 + " password=abcd"}))[0].name
    assert "abcd" not in name


def test_real_runs_come_out_unchanged():
    folders = ("tau-bench", "who-and-when", "otlp", "frameworks", "silent", "incident", "private")
    files = [file for name in folders for file in sorted(data_folder(name).rglob("*.json"))]
    assert len(files) > 100
    for file in files:
        held = json.loads(file.read_bytes())
        assert DEFAULT.value(held) == held, file


def test_json_within_text_stays_json():
    inner = r'{"ada\u0040example.org": 4111111111111111, "user": {"Password": "a b"}}'
    assert json.loads(json.loads(shape(json.dumps([inner])))[0]) == {
        "<email>": "<card>",
        "user": {"Password": "<secret>"},
    }


def test_a_spans_ids_are_no_cards_and_its_event_names_the_kinds():
    card = "4111111111111111"
    data = {"parent": card, "links": [{"span": card}], "attributes": {"span": card}}
    done = ALL.event({"episode": "t", "id": card, "type": "span", "data": data})
    assert done == {"episode": "t", "id": card, "type": "span", "redacted": ["card"]} | {
        "data": data | {"attributes": {"span": ALL.value(card)}}
    }


PIECES = ["ada@example.org", "4111111111111111", "+14155552671", "password=abcd", *'"\\{}[]: 1a@.']


@given(st.lists(st.sampled_from(PIECES), max_size=8).map(" ".join))
def test_nothing_is_left_and_a_second_pass_changes_nothing(text):
    once = ALL.value({"text": text})
    assert ALL.value(once) == once
    assert not any(each in once["text"] for each in PIECES[:4])


@pytest.mark.parametrize(
    ("kinds", "patterns", "key", "cause"),
    [
        ("emails", {}, KEY, "no kind 'emails'"),
        ("phone:Germany", {}, KEY, "two letters"),
        ("", {"case": "("}, KEY, "no regular expression"),
        ("", {"A b": "x"}, KEY, "small letters"),
        ("email", {}, "short", "at least 16"),
    ],
)
def test_a_mistake_in_the_settings_is_named(kinds, patterns, key, cause):
    with pytest.raises(Misconfigured, match=cause):
        Redactor(kinds, patterns, key)


@pytest.mark.parametrize(
    "text",
    [
        "password: |\n    {}\n",
        'conn.setPassword("{}")',
        '<add key="ApiKey" value="{}"/>',
        "machine a.example login bob password {}",
        "| password | {} |",
        "PASSWORD\t{}",
        "openssl enc -pass pass:{}",
        'echo "root:{}" | chpasswd',
        "jdbc:oracle:thin:scott/{}@db:1521",
    ],
)
def test_a_random_value_beside_a_secrets_name_is_found_in_any_syntax(text):
    secret = "Zq8vT3mKp9Lw2xRb"
    for spelling in (text.format(secret), json.dumps(text.format(secret))):
        assert may_hold_secret(spelling)
        assert [found for *_, found in find_secrets(spelling)] == [secret]


def test_a_keyword_after_a_secrets_name_is_code():
    assert list(find_secrets("const password = await bcrypt.hash(pw, 10);")) == []
