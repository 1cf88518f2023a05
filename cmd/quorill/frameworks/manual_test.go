package frameworks

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestTheSnippetsInTheManualAreTheTestedOnes(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/frameworks.md")
	must(t, err)
	paths, err := filepath.Glob("testdata/*/*.*")
	must(t, err)
	var sources []byte
	for _, path := range paths {
		source, err := os.ReadFile(path)
		must(t, err)
		sources = append(sources, source...)
	}
	snippets := regexp.MustCompile("(?s)```(?:go|js|php|python|ruby)\n(.*?)```").FindAllSubmatch(manual, -1)
	// BullMQ and Bull share a snippet.
	if len(snippets) != len(frameworks)-1 {
		t.Fatalf("found %d snippets for %d frameworks", len(snippets), len(frameworks))
	}
	for _, snippet := range snippets {
		if !bytes.Contains(sources, snippet[1]) {
			t.Errorf("no program in testdata has\n%s", snippet[1])
		}
	}
}
