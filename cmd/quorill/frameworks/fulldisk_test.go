package frameworks

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"quorill/internal/rig"
)

// The workers start only once the disk is nearly full, so all that they write is written then.
func TestWorkersFinishOnAFullDisk(t *testing.T) {
	needTools(t)
	node := startNodes(t, rig.Options{Nodes: 1, Disks: true}).Nodes[0]
	workloads := chooseWorkloads(t, node.Addr)
	forEach(t, "enqueue", workloads, func(t *testing.T, w *workload) {
		kinds := w.kinds()
		if w.name == "Laravel" {
			// A chain's next job is an enqueue, and the program records a failure in Laravel's cache.
			kinds = slices.DeleteFunc(kinds, func(k kind) bool { return k == flow || k == failed })
		}
		for _, k := range kinds {
			must(t, w.enqueue(k))
		}
	})

	must(t, node.Disk.Fill(rig.DiskBytes/16))
	client := connect(t, node.Addr)
	await(t, "new data is refused", func() error {
		if err := client.Set(t.Context(), "probe", 1, 0).Err(); !redis.HasErrorPrefix(err, "OOM") {
			return fmt.Errorf("SET gave %w", err)
		}
		return nil
	})

	forEach(t, "refusal", workloads, func(t *testing.T, w *workload) {
		for _, k := range w.kinds() {
			// A client that stalls can make a new job look like one that has waited, so it has a few tries.
			var err error
			for try := 0; try < 3 && err == nil; try++ {
				err = w.enqueue(k)
			}
			if err == nil || !strings.Contains(err.Error(), "disk is nearly full") {
				t.Errorf("enqueueing a %s job gave %v", k, err)
			}
		}
	})
	for _, w := range workloads {
		w.startWorker(t, node.Addr)
	}
	forEach(t, "jobs", workloads, func(t *testing.T, w *workload) {
		w.awaitJobs(t)
		w.checkUndisturbed(t)
	})
}
