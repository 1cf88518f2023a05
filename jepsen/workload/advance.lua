-- Moves one job on: the oldest that is waiting or, if there is none, a random one that is active.
-- Like the scripts of job frameworks, it makes its keys' names from a prefix, and declares none.
local prefix, call = ARGV[1], ARGV[2]
local run = {call = call, number = redis.call('INCR', prefix .. ':begun')}

local time = redis.call('TIME')
run.micros = time[1] .. string.format('%06d', tonumber(time[2]))

local job = redis.call('RPOP', prefix .. ':waiting')
if job then
  redis.call('ZADD', prefix .. ':active', run.micros, job)
  redis.call('SADD', prefix .. ':active-set', job)
  run.job, run.to = job, 'active'
else
  job = redis.call('SPOP', prefix .. ':active-set')
  if job then
    local since = redis.call('ZSCORE', prefix .. ':active', job)
    redis.call('ZREM', prefix .. ':active', job)
    redis.call('HSET', prefix .. ':done', job, cjson.encode({micros = run.micros - since, call = call}))
    run.job, run.to = job, 'done'
  end
end

local record = cjson.encode(run)
redis.call('RPUSH', prefix .. ':journal', record)
return record
