<?php

require __DIR__ . '/harness.php';
require 'Illuminate/autoload.php';
require 'Predis/autoload.php';

use Illuminate\Contracts\Debug\ExceptionHandler;
use Illuminate\Contracts\Queue\ShouldQueue;
use Illuminate\Foundation\Application;
use Illuminate\Queue\WorkerOptions;
use Illuminate\Support\Facades\{Bus, Cache, Facade, Queue};

// Each of these gives the value of 'redis' in config/database.php.
function plain(string $host, int $port, string $password): array
{
    return ['client' => 'phpredis', 'default' => ['host' => $host, 'port' => $port, 'password' => $password]];
}

function sentinel(array $nodes, string $password): array // $nodes: ['127.0.0.1:7001', ...]
{
    // Predis 1 sends a Sentinel no password, unless it is given a finished connection.
    $connect = fn ($node) => (new Predis\Connection\Factory())->create("tcp://$node?timeout=3&password=$password");
    return [
        'client' => 'predis',
        'default' => array_map($connect, $nodes),
        'options' => ['replication' => 'sentinel', 'service' => 'quorill', 'parameters' => ['password' => $password]],
    ];
}

class Job implements ShouldQueue
{
    use Illuminate\Bus\Queueable;
    use Illuminate\Queue\InteractsWithQueue;

    // A delivery whose reply was lost counts as a try, but not as an exception.
    public $tries = 10;
    public $maxExceptions = 3;

    public function __construct(public string $id)
    {
    }

    public function handle(): void
    {
        perform($this->id);
    }

    public function failed(): void
    {
        Cache::forever("failed:$this->id", true);
    }
}

class Reporter extends Illuminate\Foundation\Exceptions\Handler
{
    public function report(Throwable $error): void
    {
        if (!$error instanceof Planned) {
            fwrite(STDERR, "$error\n");
        }
    }
}

// boot sets up the parts of an application that its queue needs.
function boot(): void
{
    $sentinelMode = count(nodes()) > 1;
    [$host, $port] = explode(':', nodes()[0]);
    $password = getenv('PASSWORD');
    $app = new Application(__DIR__);
    $app->instance('config', new Illuminate\Config\Repository([
        'database' => ['redis' => $sentinelMode ? sentinel(nodes(), $password) : plain($host, $port, $password)],
        'logging' => ['default' => 'stderr', 'channels' => ['stderr' => ['driver' => 'errorlog']]],
        'cache' => ['default' => 'redis', 'prefix' => 'laravel', 'stores' => ['redis' => ['driver' => 'redis']]],
        'queue' => ['default' => 'redis', 'connections' => ['redis' => [
            'driver' => 'redis', 'queue' => 'default', 'retry_after' => $sentinelMode ? 4 : 90,
        ]]],
    ]));
    $app->singleton(ExceptionHandler::class, Reporter::class);
    $app->register(Illuminate\Bus\BusServiceProvider::class);
    $app->register(Illuminate\Cache\CacheServiceProvider::class);
    $app->register(Illuminate\Queue\QueueServiceProvider::class);
    $app->register(Illuminate\Redis\RedisServiceProvider::class);
    Facade::setFacadeApplication($app);
}

function enqueue(string $id): void
{
    match (kindOf($id)) {
        'delayed' => Queue::later(2, new Job($id)),
        'low', 'high' => Queue::pushOn(kindOf($id), new Job($id)),
        'flow' => Bus::chain([new Job("{$id}_a"), new Job("{$id}_b"), new Job($id)])->dispatch(),
        default => Queue::push(new Job($id)),
    };
}

function client(): void
{
    serve(enqueue: enqueue(...), state: fn ($id) => Cache::has("failed:$id") ? 'failed' : 'unknown');
}

// This is what `artisan queue:work` runs.
function worker(): void
{
    app('queue.worker')->setCache(Cache::store())->daemon('redis', 'high,default,low', new WorkerOptions(sleep: 0.1));
}

// No worker reads this queue.
function admin(): void
{
    Queue::bulk([new Job('plain-a'), new Job('plain-b')], queue: 'admin');
    Queue::laterOn('admin', 3600, new Job('plain-c'));
    expect(Queue::size('admin'), 3);
    $reserved = Queue::pop('admin');
    expect(unserialize($reserved->payload()['data']['command'])->id, 'plain-a');
    expect(Queue::size('admin'), 3);
    $reserved->delete();
    expect(Queue::clear('admin'), 2);
    expect(Queue::size('admin'), 0);

    // Unique jobs and WithoutOverlapping use these locks.
    $lock = Cache::lock('admin', 3600);
    expect([$lock->get(), Cache::lock('admin', 3600)->get(), $lock->release()], [true, false, true]);
}

boot();
$argv[1]();
