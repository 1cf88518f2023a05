package frameworks

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"testing"

	"quorill/internal/rig"
)

// jobCounts are by framework and state, as in "RQ waiting". Those that are zero are left out.
type jobCounts map[string]int

var jobSeries = regexp.MustCompile(`(?m)^quorill_job_queue_jobs\{.*framework="(\w+)".*state="(\w+)"\} ([1-9]\d*)$`)

func scrapeJobCounts(t *testing.T, n *rig.Node) jobCounts {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, n.URL("/metrics"), nil)
	must(t, err)
	request.SetBasicAuth("default", password)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	metrics, err := io.ReadAll(response.Body)
	must(t, err)
	counts := jobCounts{}
	for _, series := range jobSeries.FindAllStringSubmatch(string(metrics), -1) {
		jobs, err := strconv.Atoi(series[3])
		must(t, err)
		counts[series[1]+" "+series[2]] += jobs
	}
	return counts
}

// The console finds and counts these queues with the same code.
func TestTheQueuesOfFrameworksAreRecognised(t *testing.T) {
	needTools(t)
	node := startNodes(t, rig.Options{Nodes: 1, HTTP: true}).Nodes[0]
	workloads := chooseWorkloads(t, node.Addr)
	queued, finished := jobCounts{}, jobCounts{}
	for _, w := range workloads {
		switch w.name {
		case "Laravel", "Symfony": // these are shown as the lists and streams that they are
		case "Celery": // its workers hold the delayed tasks, and it keeps no list of failed ones
			queued["Celery waiting"] = 4
		default:
			queued[w.name+" waiting"] = 3
			queued[w.name+" delayed"] = 1
			finished[w.name+" failed"] = 1
		}
	}
	awaitCounts := func(what string, want jobCounts) {
		await(t, what, func() error {
			if got := scrapeJobCounts(t, node); !maps.Equal(got, want) {
				return fmt.Errorf("the metrics have %v, and not %v", got, want)
			}
			return nil
		})
	}

	forEach(t, "enqueue", workloads, func(t *testing.T, w *workload) {
		for _, k := range []kind{low, high, failed, delayed} {
			must(t, w.enqueue(k))
		}
	})
	awaitCounts("the jobs are seen to wait", queued)
	for _, w := range workloads {
		w.startWorker(t, node.Addr)
	}
	awaitCounts("only the failed jobs are left", finished)
}
