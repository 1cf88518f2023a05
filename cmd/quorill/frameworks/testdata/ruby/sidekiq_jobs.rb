# ../README.md describes the roles of this program.
require "set"
require "sidekiq"
require "sidekiq/api"

def plain(host, port, password)
  {host: host, port: port, password: password, network_timeout: 10}
end

def sentinel(nodes, password) # nodes: [{host: "127.0.0.1", port: 7001}, ...]
  {
    url: "redis://quorill", sentinels: nodes.map { |node| node.merge(password: password) }, password: password,
    network_timeout: 10, reconnect_attempts: 20, reconnect_delay: 0.1, reconnect_delay_max: 0.5
  }
end

def connect(options)
  Sidekiq.configure_client { |config| config.redis = options }
  Sidekiq.configure_server { |config| config.redis = options }
end

class Planned < StandardError; end

$stdout.sync = true
Redis.silence_deprecations = true
Sidekiq.logger = Sidekiq::Logger.new($stderr, level: :warn)
Sidekiq.error_handlers.replace([->(error, _) { warn error.full_message unless error.is_a?(Planned) }])
Sidekiq.options[:poll_interval_average] = 0.2

nodes = ENV["NODES"].split(",").map { |addr| addr.split(":") }.map { |host, port| {host: host, port: port.to_i} }
if nodes.size > 1
  connect(sentinel(nodes, ENV["PASSWORD"]))
else
  # Newer versions wait 3 s by default. With no second attempt, a reply that is later than that is an error.
  connect(plain(*nodes[0].values, ENV["PASSWORD"]).merge(network_timeout: 3, reconnect_attempts: 0))
end

def kind_of(id) = id.split("-").first

class Job
  include Sidekiq::Job
  sidekiq_options retry: 2
  sidekiq_retry_in { 1 }

  ATTEMPTED = Set.new

  def perform(id)
    if kind_of(id) == "failed" || (kind_of(id) == "retried" && ATTEMPTED.add?(id))
      $stdout.write("threw #{id}\n")
      raise Planned
    end
    $stdout.write("ran #{id}\n")
  end
end

QUEUES = %w[high default low]

def enqueue(id)
  case kind_of(id)
  when "delayed" then Job.perform_in(2, id)
  when "low", "high" then Job.set(queue: kind_of(id)).perform_async(id)
  else Job.perform_async(id)
  end
  nil
end

def state(id)
  # No setting shortens the up to 18 s that Sidekiq adds to a backoff, so the last retries are brought forward.
  Sidekiq::RetrySet.new.each(&:add_to_queue)
  return "failed" if Sidekiq::DeadSet.new.scan(%("#{id}")).any?
  holders = [Sidekiq::RetrySet.new, Sidekiq::ScheduledSet.new, *QUEUES.map { |name| Sidekiq::Queue.new(name) }]
  holders.find { |holder| holder.any? { |job| job.args == [id] } }&.name || "gone"
end

def client
  $stdin.each_line do |line|
    request, id = line.split
    puts "ok #{request == "enqueue" ? enqueue(id) : state(id)}"
  rescue => error
    puts "error #{error.inspect}"
  end
end

def worker
  exec "sidekiq", "--require", File.expand_path(__FILE__), "--environment", "production", "--concurrency", "2",
    *QUEUES.flat_map { |name| ["--queue", name] }
end

def expect(got, want)
  raise "got #{got.inspect}, want #{want.inspect}" unless want === got
end

def admin
  inspect_workload
  manage_jobs
end

def inspect_workload
  sleep 0.1 until Sidekiq::Stats.new.processed > 0 # The worker writes its counts with its heartbeat.
  stats = Sidekiq::Stats.new
  expect stats.processes_size, 1
  expect stats.queues, QUEUES.to_h { |name| [name, 0] }
  expect stats.dead_size, Sidekiq::DeadSet.new.count { |job| job["error_class"] == "Planned" }
  expect Sidekiq::Stats::History.new(2).processed.values.sum, (1..)
  expect Sidekiq::ProcessSet.new.map { |process| process["queues"] }, [QUEUES]
  expect Sidekiq::Workers.new.to_a, Array
  # The dashboard shows these.
  %w[redis_version uptime_in_days connected_clients used_memory_human used_memory_peak_human].each do |field|
    expect [field, Sidekiq.redis_info.key?(field)], [field, true]
  end
  Sidekiq::DeadSet.new.clear
  expect Sidekiq::Stats.new.dead_size, 0
end

# No worker reads this queue.
def manage_jobs
  queue = Sidekiq::Queue.new("admin")
  first, second = Sidekiq::Client.push_bulk("class" => Job, "queue" => "admin", "args" => [["a"], ["b"], ["c"]])
  expect queue.size, 3
  expect queue.latency, (0..)
  queue.find_job(first).delete
  expect queue.map(&:args), [["c"], ["b"]]
  expect queue.find_job(second).args, ["b"]

  scheduled = Sidekiq::ScheduledSet.new
  later = Job.set(queue: "admin").perform_in(3600, "d")
  scheduled.find_job(later).reschedule(Time.now + 7200)
  expect scheduled.find_job(later).at, (Time.now + 3700..)
  scheduled.find_job(later).kill
  expect [scheduled.size, Sidekiq::DeadSet.new.size], [0, 1]
  Sidekiq::DeadSet.new.retry_all
  expect queue.size, 3
  queue.clear
  expect Sidekiq::Queue.all.map(&:name), QUEUES.sort
end

send(ARGV[0]) if $PROGRAM_NAME == __FILE__
