package check_test

import (
	"testing"
	"time"

	"quorill/jepsen/check"
	"quorill/jepsen/history"
)

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func probe(node int, start, end float64, failure string) history.Probe {
	return history.Probe{Node: node, Start: seconds(start), End: seconds(end), Failure: failure}
}

func TestServiceIsBoundedUnderAFaultOnAMinority(t *testing.T) {
	onFirst := history.Fault{Name: "hung-disk", Start: seconds(10), End: seconds(20), Bounded: true, Impact: history.Impact{Nodes: 0b001}}
	onTwo, mixed := onFirst, onFirst
	onTwo.Nodes = 0b011
	mixed.Bounded = false
	for _, c := range []struct {
		name  string
		fault history.Fault
		probe history.Probe
		want  string
	}{
		{"a short pause", onFirst, probe(2, 10, 12.9, ""), ""},
		{"a long pause", onFirst, probe(2, 10, 13, ""), "long pause"},
		{"a long pause of a write already under way", onFirst, probe(2, 9.9, 13.1, ""), "long pause"},
		{"a long pause that outlasts the fault", onFirst, probe(2, 19, 23, ""), "long pause"},
		{"a pause mostly before the fault", onFirst, probe(2, 7, 11, ""), ""},
		{"an error", onFirst, probe(2, 11, 11.1, "UNKNOWN"), "needless error"},
		{"an error beside a majority's fault", onTwo, probe(2, 11, 15, "UNKNOWN"), ""},
		{"an error beside other faults", mixed, probe(2, 11, 15, "UNKNOWN"), ""},
		{"a node that nobody probed", onFirst, probe(2, 21, 22, ""), "unchecked"},
	} {
		h := history.New(3)
		h.AddFault(c.fault)
		// The node that the fault reached is promised nothing.
		h.Probes = []history.Probe{probe(0, 10, 20, "UNKNOWN"), probe(1, 11, 11.1, ""), c.probe}
		check.History(h, time.Minute)
		if got := kinds(h); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestHealthChecksFailWhileNoNodeServes(t *testing.T) {
	resumes := []history.Probe{probe(0, 0, 1, ""), probe(0, 1, 5, "UNKNOWN"), probe(0, 5, 9, "")}
	neverResumes := []history.Probe{probe(0, 0, 1, ""), probe(0, 1, 9, "UNKNOWN")}
	oneServes := append([]history.Probe{probe(1, 3, 3.1, "")}, resumes...)
	for _, c := range []struct {
		name    string
		probes  []history.Probe
		at      float64
		healthy bool
		want    string
	}{
		{"it fails", resumes, 5, false, ""},
		{"it passes", resumes, 5, true, "false health"},
		{"it passes, and service never returns", neverResumes, 5, true, "false health"},
		{"it has had no time to notice", resumes, 3.5, true, ""},
		{"service is about to return", resumes, 8.5, true, ""},
		{"another node has served", oneServes, 5, true, ""},
		{"nothing was probed", nil, 5, true, ""},
	} {
		h := history.New(3)
		h.Probes = c.probes
		h.AddHealth(history.HealthSample{Check: history.Readyz, Start: seconds(c.at), End: seconds(c.at + 0.1), Healthy: c.healthy})
		check.History(h, time.Minute)
		if got := kinds(h); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
