package main

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"go.yaml.in/yaml/v3"

	"quorill/internal/ports"
)

// `make test-alerts` tests what the rules compute, from made-up series. These tests tie them to a real node's.

type alertRule struct {
	Alert, Expr string
	Annotations struct{ Description string }
}

func readAlertRules(t *testing.T) (rules []alertRule) {
	var file struct{ Groups []struct{ Rules []alertRule } }
	must(t, yaml.Unmarshal([]byte(readDeployFile(t, "alerts.yaml")), &file))
	for _, group := range file.Groups {
		rules = append(rules, group.Rules...)
	}
	if len(rules) == 0 {
		t.Fatal("alerts.yaml has no rules")
	}
	return rules
}

// scrapeSamples returns one sample of each of a node's metrics, as its line of text.
func (d dev) scrapeSamples(node int) map[string]string {
	url := fmt.Sprintf("http://%s/metrics", ports.Addr(d.port+devHTTPOffset+node))
	request, err := http.NewRequestWithContext(d.t.Context(), http.MethodGet, url, nil)
	must(d.t, err)
	response, err := http.DefaultClient.Do(request)
	must(d.t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	must(d.t, err)
	samples := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^(\w+).*$`).FindAllStringSubmatch(string(text), -1) {
		samples[match[1]] = match[0]
	}
	return samples
}

// groupingLabels returns the labels by which an expression aggregates, but for the one that Prometheus adds.
func groupingLabels(expr string) []string {
	match := regexp.MustCompile(`by \(job, ([^)]+)\)`).FindStringSubmatch(expr)
	if match == nil {
		return nil
	}
	return strings.Split(match[1], ", ")
}

func TestAlertsNameOnlyMetricsAndLabelsThatExist(t *testing.T) {
	t.Parallel()
	d := startDev(t)
	var samples map[string]string
	eventually(t, "the leader has measured its followers and its disk", func() bool {
		leader := d.leader()
		connect(t, redis.Options{Addr: d.addr(leader)}).do("DEL jobs", "XGROUP CREATE jobs workers 0 MKSTREAM",
			"SADD rq:queues rq:queue:mail", "RPUSH rq:queue:mail job")
		samples = d.scrapeSamples(leader)
		return samples["quorill_raft_follower_lag_entries"] != "" && samples["quorill_member_slow"] != ""
	})
	metricName := regexp.MustCompile(`quorill_\w+`)
	for _, rule := range readAlertRules(t) {
		for _, name := range metricName.FindAllString(rule.Expr+" "+rule.Annotations.Description, -1) {
			if samples[name] == "" {
				t.Errorf("%s names %s, which the leader does not have", rule.Alert, name)
			}
		}
		// A rule's first metric is the one that it aggregates. Any others only filter it.
		sample := samples[metricName.FindString(rule.Expr)]
		for _, label := range groupingLabels(rule.Expr) {
			if !regexp.MustCompile(`[{,]` + label + `=`).MatchString(sample) {
				t.Errorf("%s groups by %s, which is not in %s", rule.Alert, label, sample)
			}
		}
	}
}

func TestEveryAlertFiresInATest(t *testing.T) {
	tests := readDeployFile(t, "alerts_test.yaml")
	for _, rule := range readAlertRules(t) {
		if !strings.Contains(tests, fmt.Sprintf("alertname=%q", rule.Alert)) {
			t.Errorf("alerts_test.yaml never expects %s", rule.Alert)
		}
	}
}
