package server_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"quorill/internal/client"
)

// flat gives a reply as the manual shows it.
func flat(v client.Value) string {
	words := []string{v.Text}
	if v.Kind == client.Integer {
		words[0] = v.String()
	}
	for _, item := range v.Items {
		words = append(words, flat(item))
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func TestTheManualsJobQueueWorksAsShown(t *testing.T) { followPage(t, "../docs/jobs.md") }

func TestTheManualsRecipesWorkAsShown(t *testing.T) { followPage(t, "../docs/recipes.md") }

// followPage sends each command that a page shows after a prompt, and expects the reply on the next line.
func followPage(t *testing.T, path string) {
	t.Parallel()
	page, err := os.ReadFile(path)
	must(t, err)
	c := startThree(t)
	_, follower, _ := c.Roles()
	u, id := connect(t, c.addrs[follower]), regexp.MustCompile(`\d{13}[-:]\d+`)
	steps := regexp.MustCompile(`(?m)^> (.*)\n(.*)$`).FindAllStringSubmatch(string(page), -1)
	if len(steps) < 10 {
		t.Fatalf("found only %d steps", len(steps))
	}
	// Each ID of the manual stands for the one that first came in its place.
	actual := map[string]string{}
	for _, step := range steps {
		line := id.ReplaceAllStringFunc(step[1], func(shown string) string { return actual[shown] })
		if strings.HasPrefix(line, "XLEN") { // retention takes less time than typing
			eventually(t, line+" gives "+step[2], func() bool { return flat(u.do(line)) == step[2] })
		}
		got := flat(u.do(line))
		ids := id.FindAllString(got, -1)
		want, partial := strings.CutPrefix(id.ReplaceAllStringFunc(step[2], func(shown string) string {
			if len(ids) > 0 && actual[shown] == "" {
				actual[shown] = ids[0]
			}
			ids = ids[min(1, len(ids)):]
			return actual[shown]
		}), "…")
		if got != want && (!partial || !strings.Contains(got, strings.TrimSuffix(want, "…"))) {
			t.Fatalf("%s\ngot  %s\nwant %s", line, got, want)
		}
	}
	c.Agree()
}
