<?php
// What the programs for Laravel and Symfony share. ../README.md describes their roles.

// These versions of the frameworks are older than PHP 8.2.
error_reporting(E_ALL & ~E_DEPRECATED & ~E_USER_DEPRECATED);

class Planned extends RuntimeException
{
}

function nodes(): array
{
    return explode(',', getenv('NODES'));
}

function kindOf(string $id): string
{
    return explode('-', $id)[0];
}

function perform(string $id): void
{
    static $attempts = [];
    $attempts[$id] = ($attempts[$id] ?? 0) + 1;
    if (kindOf($id) === 'failed' || (kindOf($id) === 'retried' && $attempts[$id] === 1)) {
        echo "threw $id\n";
        throw new Planned($id);
    }
    echo "ran $id\n";
}

function serve(callable ...$requests): void
{
    while ($line = fgets(STDIN)) {
        [$request, $id] = explode(' ', trim($line));
        try {
            echo 'ok ' . $requests[$request]($id) . "\n";
        } catch (Throwable $error) {
            echo 'error ' . json_encode($error->getMessage()) . "\n";
        }
    }
}

function expect(mixed $got, mixed $want): void
{
    if ($got !== $want) {
        throw new LogicException('got ' . json_encode($got) . ', want ' . json_encode($want));
    }
}
