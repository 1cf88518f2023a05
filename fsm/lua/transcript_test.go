package lua_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var rewrite = flag.Bool("rewrite", false, "record the transcripts again from -redis")

// In a transcript, a line that starts with "> " is a snippet, in which "⏎" is a line break. The next line is what Redis
// makes of it.
func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	must(t, err)
	evaluate := ourEvaluator(t)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		lines := strings.Split(strings.TrimSpace(string(text)), "\n")
		if *rewrite {
			lines = record(lines, redisEvaluator(t))
			must(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
		}
		for i, line := range lines {
			if snippet, ok := snippetOf(line); ok {
				if got := evaluate(snippet); got != lines[i+1] {
					t.Errorf("%s:%d: %s\n got %s\nwant %s", path, i+1, line, got, lines[i+1])
				}
			}
		}
	}
}

func snippetOf(line string) (string, bool) {
	return strings.CutPrefix(strings.ReplaceAll(line, "⏎", "\n"), "> ")
}

func record(lines []string, evaluate evaluator) (recorded []string) {
	for _, line := range lines {
		if snippet, ok := snippetOf(line); ok {
			recorded = append(recorded, line, evaluate(snippet))
		} else if line == "" || line[0] == '#' {
			recorded = append(recorded, line)
		}
	}
	return recorded
}
