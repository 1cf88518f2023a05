package frameworks

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"

	"quorill/internal/rig"
)

var tools = flag.String("tools", "", "the directory of programs that `make framework-tools` has installed")

// timeout bounds every wait. It is reached only by a test that fails.
const timeout = 90 * time.Second

// A framework describes one program in testdata, and what may be expected of it.
type framework struct {
	name    string
	command []string
	// flows, results and sentinel say which of these features it has.
	flows, results, sentinel bool
	// harmless matches the lines that it logs in normal work.
	harmless *regexp.Regexp
	// drops is how many jobs it can have in flight, with no other record of them, when its own node dies.
	drops int
	// droppedState is the state that its client reports for such a job.
	droppedState string
}

var bullMQ = framework{
	name: "BullMQ", command: []string{"node", "node/bullmq.mjs"}, flows: true, results: true, sentinel: true,
}

var frameworks = []framework{
	bullMQ,
	{name: "Bull", command: []string{"node", "node/bull.mjs"}, results: true, sentinel: true},
	{
		name: "Sidekiq", command: []string{"ruby", "ruby/sidekiq_jobs.rb"}, sentinel: true,
		// Each of two threads pops with BRPOP, and the scheduler pops a due job before it pushes it.
		drops: 3, droppedState: "gone",
	},
	{
		name: "Celery", command: []string{"python", "python/celery_jobs.py"}, flows: true, results: true, sentinel: true,
		// The consumer pops with BRPOP, and the one pool process counts a chord's tasks without retrying.
		drops: 2, droppedState: "gone",
	},
	{
		name: "RQ", command: []string{"python", "python/rq_jobs.py"}, flows: true, results: true, sentinel: true,
		// The one worker pops with BLPOP.
		drops: 1, droppedState: "gone",
	},
	{
		name: "asynq", command: []string{"asynq-jobs"}, results: true, sentinel: true,
		harmless: regexp.MustCompile(`WARN: Retry exhausted for task id=failed-`),
		// One goroutine dequeues. Its task stays active, and asynq takes over a minute to recover it.
		drops: 1, droppedState: "active",
	},
	{name: "Laravel", command: []string{"php", "php/laravel.php"}, flows: true, sentinel: true},
	{name: "Symfony", command: []string{"php", "php/symfony.php"}},
}

// quorill is the binary as users build it.
var quorill string

func TestMain(m *testing.M) {
	flag.Parse()
	if *tools != "" {
		dir, err := os.MkdirTemp("", "quorill")
		if err != nil {
			panic(err)
		}
		defer func() { _ = os.RemoveAll(dir) }()
		quorill = filepath.Join(dir, "quorill")
		build := exec.CommandContext(context.Background(), "go", "build", "-o", quorill, "..")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			panic(string(out))
		}
	}
	m.Run()
}

func needTools(t *testing.T) {
	if *tools == "" {
		t.Skip("needs the frameworks: run `make test-frameworks`")
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await polls until check returns nil. After the timeout it fails the test with check's last error.
func await(t *testing.T, what string, check func() error) {
	t.Helper()
	var err error
	passes := func() bool {
		err = check()
		return err == nil
	}
	if !rig.Await(t.Context(), timeout, passes) {
		t.Fatalf("waited in vain until %s: %v", what, err)
	}
}

// forEach runs a subtest for each workload, all at once, and ends the test if one fails.
func forEach(t *testing.T, step string, workloads []*workload, test func(*testing.T, *workload)) {
	var group sync.WaitGroup
	for _, w := range workloads {
		group.Go(func() { t.Run(fmt.Sprint(w.name, "/", step), func(t *testing.T) { test(t, w) }) })
	}
	group.Wait()
	if t.Failed() {
		t.FailNow()
	}
}
