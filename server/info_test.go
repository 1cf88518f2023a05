package server_test

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"quorill/server"
)

func TestInfoHasWhatDashboardsShow(t *testing.T) {
	t.Parallel()
	addr := startOne(t, server.Config{})
	u, listener := connect(t, addr), connect(t, addr)
	listener.check("SSUBSCRIBE c", `["ssubscribe", "c", 1]`)
	info := u.do("INFO")
	for name, pattern := range map[string]string{
		"uptime_in_days": "0", "connected_clients": "2", "pubsub_clients": "1", "pubsubshard_channels": "1",
		"pubsub_channels": "0", "maxmemory": "0", "maxmemory_human": "0B", "maxmemory_policy": "noeviction",
		"used_memory_peak_perc": `\d+\.\d\d%`, "used_cpu_user": `\d+\.\d{6}`, "used_cpu_sys": `\d+\.\d{6}`,
	} {
		if value := info.InfoField(name); !regexp.MustCompile("^" + pattern + "$").MatchString(value) {
			t.Errorf("%s is %q, want %s", name, value, pattern)
		}
	}
	sizes := map[string]float64{}
	for _, name := range []string{"used_memory", "used_memory_peak", "used_memory_rss"} {
		size, err := strconv.ParseFloat(info.InfoField(name), 64)
		must(t, err)
		sizes[name] = size
		unit, unitBytes := "M", float64(1<<20)
		if size >= 1<<30 {
			unit, unitBytes = "G", 1<<30
		}
		if got, want := info.InfoField(name+"_human"), fmt.Sprintf("%.2f%s", size/unitBytes, unit); got != want {
			t.Errorf("%s_human is %s, want %s", name, got, want)
		}
	}
	wantRatio := fmt.Sprintf("%.2f", sizes["used_memory_rss"]/sizes["used_memory"])
	if sizes["used_memory_peak"] < sizes["used_memory"] || info.InfoField("mem_fragmentation_ratio") != wantRatio {
		t.Errorf("the figures disagree:\n%s", info.Text)
	}

	listener.check("SUNSUBSCRIBE", `["sunsubscribe", "c", 0]`)
	u.check(`SCRIPT LOAD "return 1"`, `"e0e1f9fabfc9d4800c877a703b823ac0578ff8db"`)
	eventually(t, "the counts have moved", func() bool {
		info := u.do("INFO clients stats memory")
		return info.InfoField("pubsub_clients") == "0" && info.InfoField("instantaneous_ops_per_sec") != "0" &&
			info.InfoField("number_of_cached_scripts") == "1"
	})
}
