<?php
// phpredis: PHP's session handler with locking, serialised values, transactions, scans and a script.

function expect($actual, $expected)
{
    if ($actual !== $expected) {
        throw new Exception(var_export($actual, true) . " is not " . var_export($expected, true));
    }
}

$port = (int) getenv("SHERD_PORT");
$db = new Redis();
$db->connect("127.0.0.1", $port);

ini_set("session.save_handler", "redis");
ini_set("session.save_path", "tcp://127.0.0.1:$port");
ini_set("redis.session.locking_enabled", "1");
for ($visit = 0; $visit < 3; $visit++) {
    session_id("visitor");
    session_start();
    expect($db->exists("PHPREDIS_SESSION:visitor_LOCK"), 1);
    $_SESSION["visits"] = ($_SESSION["visits"] ?? 0) + 1;
    session_write_close();
}
expect($db->get("PHPREDIS_SESSION:visitor"), "visits|i:3;");
expect($db->exists("PHPREDIS_SESSION:visitor_LOCK"), 0);

$db->pipeline();
for ($i = 0; $i < 200; $i++) {
    $db->hMSet("user:$i", ["name" => "user $i", "age" => $i])->zAdd("rank", $i / 4, "user:$i");
}
expect(count($db->exec()), 400);
expect($db->hGetAll("user:7"), ["name" => "user 7", "age" => "7"]);
expect($db->zRevRange("rank", 0, 1, true), ["user:199" => 49.75, "user:198" => 49.5]);

$db->setOption(Redis::OPT_SCAN, Redis::SCAN_RETRY);
$found = [];
$cursor = null;
while ($keys = $db->scan($cursor, "user:*")) {
    $found += array_flip($keys);
}
expect(count($found), 200);

$other = new Redis();
$other->connect("127.0.0.1", $port);
$db->watch("stock");
$other->set("stock", 5);
expect($db->multi()->decr("stock")->exec(), false);
expect($db->multi()->decr("stock")->rPush("orders", "a")->exec(), [4, 1]);
expect($other->brPop(["urgent", "orders"], 1), ["orders", "a"]);

$sha = $db->script("load", "return redis.call('INCRBY', KEYS[1], ARGV[1])");
expect($other->evalSha($sha, ["stock", 10], 1), 14);

$db->setOption(Redis::OPT_SERIALIZER, Redis::SERIALIZER_PHP);
$cart = ["items" => [1, 2.5, "\0\r\n"]];
$db->setex("cart", 60, $cart);
expect($db->get("cart"), $cart);

echo "passed\n";
