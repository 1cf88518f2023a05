<?php

require __DIR__ . '/harness.php';
require 'Symfony/Component/EventDispatcher/autoload.php';
require 'Symfony/Component/Messenger/autoload.php';
require 'Symfony/Component/Messenger/Bridge/Redis/autoload.php';

use Symfony\Component\EventDispatcher\EventDispatcher;
use Symfony\Component\Messenger\Bridge\Redis\Transport\{RedisTransport, RedisTransportFactory};
use Symfony\Component\Messenger\{Envelope, MessageBus, Worker};
use Symfony\Component\Messenger\EventListener\SendFailedMessageForRetryListener;
use Symfony\Component\Messenger\EventListener\SendFailedMessageToFailureTransportListener;
use Symfony\Component\Messenger\Handler\HandlersLocator;
use Symfony\Component\Messenger\Middleware\HandleMessageMiddleware;
use Symfony\Component\Messenger\Retry\MultiplierRetryStrategy;
use Symfony\Component\Messenger\Stamp\DelayStamp;
use Symfony\Component\Messenger\Transport\Serialization\PhpSerializer;

// This gives the value of MESSENGER_TRANSPORT_DSN.
function dsn(string $node, string $password, string $stream): string // $node: '127.0.0.1:7001'
{
    return "redis://$password@$node/$stream?delete_after_ack=true";
}

function transport(string $name): RedisTransport
{
    $dsn = dsn(nodes()[0], getenv('PASSWORD'), "symfony-$name");
    return (new RedisTransportFactory())->createTransport($dsn, [], new PhpSerializer());
}

function transports(): array
{
    return ['high' => transport('high'), 'default' => transport('default'), 'low' => transport('low')];
}

class Job
{
    public function __construct(public string $id)
    {
    }
}

// Services stands in for an application's container.
class Services implements Psr\Container\ContainerInterface
{
    public function __construct(private Closure $find)
    {
    }

    public function get($id): mixed
    {
        return ($this->find)($id);
    }

    public function has($id): bool
    {
        return true;
    }
}

function client(): void
{
    $transports = transports();
    $failures = transport('failed');
    $failed = [];
    serve(
        enqueue: function ($id) use ($transports) {
            $stamps = kindOf($id) === 'delayed' ? [new DelayStamp(2000)] : [];
            ($transports[kindOf($id)] ?? $transports['default'])->send(new Envelope(new Job($id), $stamps));
        },
        state: function ($id) use ($failures, &$failed) {
            while ([$envelope] = $failures->get() ?: null) {
                $failed[$envelope->getMessage()->id] = true;
                $failures->ack($envelope);
            }
            return isset($failed[$id]) ? 'failed' : 'unknown';
        },
    );
}

// This is what `messenger:consume high default low` runs.
function worker(): void
{
    $transports = transports();
    $failures = transport('failed');
    $events = new EventDispatcher();
    $events->addSubscriber(new SendFailedMessageForRetryListener(
        new Services(fn ($name) => $transports[$name]),
        new Services(fn () => new MultiplierRetryStrategy(maxRetries: 2, delayMilliseconds: 100)),
    ));
    $events->addSubscriber(new SendFailedMessageToFailureTransportListener(new Services(fn () => $failures)));
    $handlers = new HandlersLocator([Job::class => [fn (Job $job) => perform($job->id)]]);
    (new Worker($transports, new MessageBus([new HandleMessageMiddleware($handlers)]), $events))->run(['sleep' => 100_000]);
}

// No worker reads this transport. A message that one process took and left is given to the next.
function admin(): void
{
    $transport = transport('admin');
    $transport->setup();
    $transport->send(new Envelope(new Job('plain-a')));
    expect($transport->get()[0]->getMessage()->id, 'plain-a');
    $restarted = transport('admin');
    [$envelope] = $restarted->get();
    expect($envelope->getMessage()->id, 'plain-a');
    $restarted->reject($envelope);
    expect(transport('admin')->get(), []);
}

$argv[1]();
