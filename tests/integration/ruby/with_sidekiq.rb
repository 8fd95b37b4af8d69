# Sidekiq: two queues, bulk pushes, scheduled jobs, the dead set and the statistics API.
require_relative "jobs"
require "sidekiq/api"
require "timeout"

def eventually
  Timeout.timeout(60) { sleep 0.02 until yield }
end

def recorded
  Sidekiq.redis { |db| db.lrange("recorded", 0, -1) }.map(&:to_i).sort
end

Sidekiq::Client.push_bulk("class" => Record, "args" => (0...100).map { |number| [number] })
(100...150).each { |number| Record.set(queue: "urgent").perform_async(number) }
Record.perform_in(0.2, 150)
cancelled = Record.perform_in(3600, -1)
Broken.perform_async

eventually { recorded.size >= 151 && Sidekiq::DeadSet.new.size == 1 }
raise "not every job ran once: #{recorded}" unless recorded == (0..150).to_a
raise "wrong dead job" unless Sidekiq::DeadSet.new.first["error_message"] == "as planned"
raise "could not cancel" unless Sidekiq::ScheduledSet.new.find_job(cancelled).delete

stats = Sidekiq::Stats.new
raise "jobs are left" unless stats.enqueued.zero? && stats.scheduled_size.zero?
eventually { Sidekiq::ProcessSet.new.map { |process| process["queues"] } == [%w[urgent default]] }
puts "passed"
