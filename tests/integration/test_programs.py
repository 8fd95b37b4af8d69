"""Unmodified client libraries and job frameworks do real work, with their default settings."""

import sys

import pytest

pytestmark = pytest.mark.config("4-io_uring")

# Debian's Ruby, which is the one that sees Debian's gems.
RUBY = "/usr/bin/ruby"


def test_redis_py(programs):
    programs.require("redis-py", sys.executable, "-c", "import redis")
    programs.run(sys.executable, "python/with_redis_py.py")


def test_celery(programs):
    programs.require("Celery", sys.executable, "-c", "import celery, redis")
    programs.start(sys.executable, "python/with_celery.py", "worker")
    programs.run(sys.executable, "python/with_celery.py")


def test_phpredis(programs):
    programs.require("phpredis", "php", "--ri", "redis")
    programs.run("php", "php/with_phpredis.php")


def test_sidekiq(programs):
    programs.require("Sidekiq", RUBY, "-e", "require 'sidekiq'")
    programs.start(RUBY, "/usr/bin/sidekiq", "-r", "./ruby/jobs.rb", "-q", "urgent", "-q", "default")
    programs.run(RUBY, "ruby/with_sidekiq.rb")


@pytest.mark.parametrize("library", ["ioredis", "node_redis", "bullmq"])
def test_node(programs, library):
    programs.require(library, "node", "-e", "require.resolve('bullmq', {paths: ['node']})")
    programs.run("node", f"node/with_{library}.js")
