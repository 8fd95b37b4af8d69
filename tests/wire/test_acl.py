"""Users, and the places where their permissions are enforced."""

import hashlib

import pytest

from harness import Error
from harness.client import encode

NO_KEY = Error("NOPERM No permissions to access a key")
WRONG_PASSWORD = Error("WRONGPASS invalid username-password pair or user is disabled.")


@pytest.fixture
def log_in(server, client):
    def as_user(*rules):
        assert client("ACL", "SETUSER", "u", "reset", "on", ">p", *rules) == "OK"
        user = server.connect()
        assert user("AUTH", "u", "p") == "OK"
        return user

    yield as_user
    client("ACL", "DELUSER", "u")
    client("ACL", "LOG", "RESET")


def newest_refusal(client):
    entry = client("ACL", "LOG", 1)[0]
    return entry[1:10:2]


def test_requirepass_is_the_default_users_password(start_server):
    server = start_server("--requirepass", "one")
    client = server.connect()
    assert client("GET", "k") == Error("NOAUTH Authentication required.")
    assert client("HELLO", 3).code == "NOAUTH"
    assert client("AUTH", "on") == WRONG_PASSWORD
    assert client.pipeline([("AUTH", "one"), ("CONFIG", "SET", "requirepass", "two"), ("PING",)]) == [
        "OK",
        "OK",
        "PONG",
    ]
    assert client("RESET") == "RESET"
    assert client("PING").code == "NOAUTH"
    assert client("AUTH", "default", "one") == WRONG_PASSWORD
    assert client("HELLO", 2, "AUTH", "default", "two")[:2] == [b"server", b"redis"]


def test_a_password_given_by_acl_closes_the_default_user(start_server):
    server = start_server()
    assert server.connect()("ACL", "SETUSER", "default", ">secret") == "OK"
    assert server.connect()("PING").code == "NOAUTH"


def test_every_key_of_a_command_is_checked(client, log_in):
    user = log_in("+@all", "~mine:*", "%R~shared:*")
    assert user("MSET", "mine:1", 1, "shared:1", 1) == NO_KEY
    assert client("DBSIZE") == 0
    assert user("MGET", "mine:1", "shared:1") == [None, None]
    assert user("SORT", "mine:1", "BY", "shared:*").text.startswith("ERR BY option of SORT denied")
    assert user("SORT", "mine:1", "STORE", "shared:1") == NO_KEY
    assert newest_refusal(client) == [2, b"key", b"toplevel", b"shared:1", b"u"]


def test_rules_that_change_during_multi_hold_at_exec(client, log_in):
    user = log_in("+@all", "~*")
    assert user.pipeline([("MULTI",), ("SET", "a", 1), ("SET", "b", 1)]) == ["OK", "QUEUED", "QUEUED"]
    assert client("ACL", "SETUSER", "u", "resetkeys", "~a") == "OK"
    done, refused = user("EXEC")
    assert done == "OK" and refused.text.startswith("NOPERM ACLs rules changed")
    assert newest_refusal(client) == [1, b"key", b"multi", b"b", b"u"]
    assert user.pipeline([("MULTI",), ("SET", "b", 1)]) == ["OK", NO_KEY]
    assert user("EXEC").code == "EXECABORT"


def test_scripts_have_their_callers_permissions(client, log_in):
    user = log_in("+@all", "-del", "~a")
    assert (
        "ACL failure in script: No permissions to access a key"
        in user("EVAL", "redis.call('set', 'b', 1)", 0).text
    )
    assert newest_refusal(client) == [1, b"key", b"lua", b"b", b"u"]
    check = "return {redis.acl_check_cmd('get', 'a') and 1 or 0, redis.acl_check_cmd('del', 'a') and 1 or 0}"
    assert user("EVAL", check, 0) == [1, 0]


def test_a_pipelined_script_runs_as_the_user_who_sent_it(log_in):
    user = log_in("+@all", "~a")
    script = ("EVAL", "return redis.acl_check_cmd('get', 'b')", 0)
    commands = [script, ("AUTH", "default", ""), script, ("AUTH", "u", "p")]
    assert user.pipeline(commands * 20) == [None, "OK", 1, "OK"] * 20


def test_a_blocked_command_is_checked_again_when_it_wakes(server, client, log_in):
    user = log_in("+@all", "~*")
    user.send("BLPOP", "jobs", 0)
    server.wait_for_blocked(1)
    assert client.pipeline([("ACL", "SETUSER", "u", "resetkeys"), ("RPUSH", "jobs", "j")]) == ["OK", 1]
    assert user.read() == NO_KEY
    assert client("LLEN", "jobs") == 1


def test_losing_a_channel_closes_its_subscribers(client, log_in):
    user = log_in("+@all", "&news.*", "&other")
    assert user("PSUBSCRIBE", "news.a*") == Error("NOPERM No permissions to access a channel")
    assert user("SUBSCRIBE", "news.a") == [b"subscribe", b"news.a", 1]
    assert client("ACL", "SETUSER", "u", "resetchannels", "&news.*") == "OK"
    assert user("PING") == [b"pong", b""]
    assert client("ACL", "SETUSER", "u", "resetchannels") == "OK"
    assert user.hung_up()


def test_deleting_a_user_closes_its_connections(server, log_in):
    user, other = log_in("+@all"), server.connect()
    assert other("AUTH", "u", "p") == "OK"
    assert user("ACL", "DELUSER", "u") == 1
    assert user.hung_up() and other.hung_up()


def test_an_acl_file_is_loaded_whole_or_not_at_all(start_server, tmp_path):
    path = tmp_path / "users.acl"
    path.write_bytes(
        '# Staff\r\nUSER\tann  ON >p"w +GET ~* (+set ~a)\r\nuser bob on nopass +@all'.encode("utf-8-sig")
    )
    server = start_server("--aclfile", path, "--requirepass", "root")
    admin, ann, bob = server.connect(), server.connect(), server.connect()
    assert admin("PING").code == "NOAUTH"
    assert [admin("AUTH", "root"), ann("AUTH", "ann", 'p"w'), bob("AUTH", "bob", "")] == ["OK"] * 3
    assert (ann("SET", "a", 1), ann("SET", "b", 1)) == ("OK", NO_KEY)

    users = admin("ACL", "LIST")
    assert admin("ACL", "SAVE") == "OK"
    assert hashlib.sha256(b'p"w').hexdigest() in path.read_text()
    assert (admin("ACL", "LOAD"), admin("ACL", "LIST")) == ("OK", users)

    path.write_text("user ann on +ping\nuser cy on +nothing\n")
    assert f"{path}:2: " in admin("ACL", "LOAD").text
    assert admin("ACL", "LIST") == users
    path.write_text("user ann on +ping\n")
    assert admin("ACL", "LOAD") == "OK"
    assert (ann("PING"), ann("GET", "a").code) == ("PONG", "NOPERM")
    assert bob.hung_up()


@pytest.mark.parametrize(
    "user", [("u", "(+get ~f(x))"), ("u", "(&a) +select|0)"), ("u", "(+select|0) +get)"), ("", "on")]
)
def test_a_user_that_would_not_load_again_is_not_saved(start_server, tmp_path, user):
    path = tmp_path / "users.acl"
    path.write_text("user ann on\n")
    client = start_server("--aclfile", path).connect()
    assert client("ACL", "SETUSER", *user) == "OK"
    assert client("ACL", "SAVE").text.startswith("ERR The ACLs were not saved: ")
    assert path.read_text() == "user ann on\n"

    client("ACL", "DELUSER", user[0])
    client("ACL", "SETUSER", "u", "~f(x)", "(+get ~g(x[)])")
    users = client("ACL", "LIST")
    assert client.pipeline([("ACL", "SAVE"), ("ACL", "LOAD"), ("ACL", "LIST")]) == ["OK", "OK", users]
    assert client("ACL", "DRYRUN", "u", "GET", "g(x)") == "OK"


def test_a_config_file_that_would_not_load_again_is_not_written(start_server, tmp_path):
    path = tmp_path / "sherd.conf"
    path.write_text("timeout 5\n")
    client = start_server(config_file=path).connect()
    client("ACL", "SETUSER", "u", "(+get ~f(x))")
    assert "ends in ')'" in client("CONFIG", "REWRITE").text
    assert path.read_text() == "timeout 5\n"


def test_a_renamed_command_answers_only_to_its_new_name(start_server):
    renames = [
        "--rename-command",
        "FLUSHALL",
        "",
        "--rename-command",
        "config",
        "Tune",
        "--rename-command",
        "get",
        "g",
    ]
    client = start_server(*renames).connect()
    for command in [("FLUSHALL",), ("CONFIG", "GET", "port"), ("GET", "k"), ("",)]:
        assert client(*command).text.startswith("ERR unknown command")
    assert client("TUNE", "GET", "timeout") == [b"timeout", b"0"]
    assert client("G", "k") is None
    assert "Unknown Redis command" in client("EVAL", "return redis.call('flushall')", 0).text


def test_requirepass_leaves_the_default_user_alone_unless_it_changes(start_server):
    server = start_server()
    admin = server.connect()
    assert admin("ACL", "SETUSER", "default", ">secret") == "OK"
    assert admin("CONFIG", "SET", "requirepass", "") == "OK"
    assert admin("CONFIG", "SET", "requirepass", "other", "shutdown-on-sigint", "never").code == "ERR"
    assert server.connect().pipeline([("PING",), ("AUTH", "other"), ("AUTH", "secret")]) == [
        Error("NOAUTH Authentication required."),
        WRONG_PASSWORD,
        "OK",
    ]


def test_a_user_may_be_deleted_under_its_killed_clients_last_scripts(client, log_in):
    for _ in range(20):
        users = [log_in("+@all", "~a") for _ in range(3)]
        for user in users:
            user.send_raw(encode("EVAL", "return redis.call('get', 'a')", 0) * 300)
        commands = [("MULTI",), ("CLIENT", "KILL", "USER", "u"), ("ACL", "DELUSER", "u"), ("EXEC",)]
        assert client.pipeline(commands)[-1] == [3, 1]


def test_users_that_valkey_saved_are_read_unless_they_limit_databases(start_server, tmp_path):
    path = tmp_path / "users.acl"
    path.write_text("user ann on nopass ~a resetchannels alldbs -@all +get (~b alldbs -@all +set)\n")
    server = start_server("--aclfile", path)
    ann = server.connect()
    commands = [("AUTH", "ann", ""), ("GET", "a"), ("SET", "b", 1), ("GET", "b")]
    assert ann.pipeline(commands) == ["OK", None, "OK", NO_KEY]
    path.write_text("user ann on nopass ~* db=0 +@all\n")
    assert f"{path}:1: Syntax error" in server.connect()("ACL", "LOAD").text
