# The jobs and settings that the Sidekiq worker and with_sidekiq.rb share.
require "sidekiq"

Redis.silence_deprecations = true
ENV["REDIS_URL"] = "redis://127.0.0.1:#{ENV.fetch("SHERD_PORT")}/0"
Sidekiq.logger.level = Logger::ERROR
Sidekiq.options[:poll_interval_average] = 0.1

class Record
  include Sidekiq::Worker

  def perform(number)
    Sidekiq.redis { |db| db.rpush("recorded", number) }
  end
end

class Broken
  include Sidekiq::Worker
  sidekiq_options retry: 0

  def perform
    raise "as planned"
  end
end
